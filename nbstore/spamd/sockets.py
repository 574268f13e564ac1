"""Where the server listens."""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nbstore.errors import NBStoreError

_BACKLOG = 1024


class ListenError(NBStoreError):
    exit_code = os.EX_UNAVAILABLE


@contextmanager
def on_port(host: str, port: int) -> Iterator[socket.socket]:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise ListenError(
            f"cannot listen on {host} port {port}: {cause}; choose another --host or --port"
        ) from None
    with listener:
        yield listener


@contextmanager
def on_path(path: str, mode: int) -> Iterator[socket.socket]:
    """A Unix socket, whose file is removed afterwards. Call this before any thread starts."""
    with socket.socket(socket.AF_UNIX) as listener:
        # The mode is set by the umask, so that there is no moment at which others can connect.
        umask = os.umask(0o777 & ~mode)
        try:
            _remove_if_stale(path)
            listener.bind(path)
            listener.listen(_BACKLOG)
            ours = os.lstat(path)
        except OSError as error:
            raise ListenError(
                f"cannot listen on {path}: {error.strerror or error}; choose another --socket"
            ) from None
        finally:
            os.umask(umask)
        # While this descriptor is open, no successor's file can be given the same inode.
        try:
            yield listener
        finally:
            with suppress(OSError):
                if os.path.samestat(ours, os.lstat(path)):
                    os.unlink(path)


def _remove_if_stale(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise ListenError(f"{path} exists and is no socket; move it, or choose another --socket")
    with socket.socket(socket.AF_UNIX) as probe, suppress(BlockingIOError):
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
    raise ListenError(f"a server is listening on {path}; stop it, or choose another --socket")


def name_of(listener: socket.socket) -> str:
    address = listener.getsockname()
    return address if isinstance(address, str) else f"{address[0]} port {address[1]}"


def tell_systemd_ready() -> None:
    """For a unit of Type=notify, which holds back the mail server until now."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier:
            notifier.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)
