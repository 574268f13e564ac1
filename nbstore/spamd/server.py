"""Connections: a thread for each, within limits on their number and their time.

The thread that accepts a connection also answers it, so a request waits for no hand-over. Sockets
block without timeouts of their own; the main thread cuts those that are overdue.
"""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue

from nbstore.errors import NBStoreError
from nbstore.spamd import protocol
from nbstore.spamd.memory import Allowance
from nbstore.spamd.service import Answer, Service

_SPARE_THREADS = 2
_LARGEST_AT_ONCE = 2
_SLOW_SECONDS = 1.0  # after this long, a client that keeps us waiting makes way for another
_GRACE_SECONDS = 5.0
_TICK_SECONDS = 0.25


@dataclass(eq=False, slots=True)
class _Client:
    connection: socket.socket
    since: float
    is_awaited: bool = True  # the next move is the client's, not the store's
    why_cut: str = ""
    reserved: int = 0  # bytes, for a large message

    def receive(self, size: int) -> bytes:
        data = self.connection.recv(size)
        if self.why_cut:  # or the cut would look like the end of the message
            raise ConnectionAbortedError
        return data

    def cut(self, why: str) -> None:
        self.why_cut = self.why_cut or why
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


class Server:
    """Answers on `listener` from `run` until `stop`. `log` is given one line at a time."""

    def __init__(
        self,
        listener: socket.socket,
        service: Service,
        log: Callable[[str], None],
        *,
        max_size: int,
        max_connections: int,
        timeout: float,
    ) -> None:
        self._listener, self._service, self._write_log = listener, service, log
        self._max_size, self._max_connections, self._timeout = max_size, max_connections, timeout
        self._clients: set[_Client] = set()
        self._allowance = Allowance(_LARGEST_AT_ONCE * max_size)
        self._accepting = 0
        self._changed = threading.Condition(threading.Lock())
        self._logging = threading.Lock()
        self._stops: SimpleQueue[None] = SimpleQueue()
        self._is_stopping = False

    def run(self) -> None:
        with self._changed:
            self._add_thread()
        while not self._is_stopping:
            with suppress(Empty):
                self._stops.get(timeout=min(1.0, self._timeout / 4))
            with self._changed:
                overdue = time.monotonic() - self._timeout
                for client in self._clients:
                    if client.since < overdue:
                        client.cut(f"it took over {self._timeout:g} s; raise --timeout")
        self._finish()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._is_stopping = True
        self._stops.put(None)

    def _finish(self) -> None:
        """Refuse new clients, and give those that are here a moment to get their replies."""
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + _GRACE_SECONDS
        with self._changed:
            while self._clients and time.monotonic() < deadline:
                self._changed.wait(_TICK_SECONDS)
        # A thread that was writing to the log as the interpreter exits would crash it.
        self._logging.acquire(timeout=_GRACE_SECONDS)

    def _add_thread(self) -> None:
        threading.Thread(target=self._work, daemon=True).start()
        self._accepting += 1

    def _work(self) -> None:
        while connection := self._accept():
            client = self._admit(connection)
            try:
                self._attend(client)
            finally:
                if client.reserved:
                    self._allowance.give_back(client.reserved)
                with self._changed:
                    self._clients.remove(client)
                    connection.close()
                    self._changed.notify_all()
            with self._changed:
                if self._accepting >= _SPARE_THREADS:
                    return
                self._accepting += 1

    def _accept(self) -> socket.socket | None:
        while True:
            try:
                return self._listener.accept()[0]
            except OSError as error:
                if self._is_stopping:
                    return None
                self._log(f"cannot accept a client: {error.strerror}; lower --max-connections")
                time.sleep(_TICK_SECONDS)

    def _admit(self, connection: socket.socket) -> _Client:
        """Wait for a free place. Meanwhile later clients queue in the kernel."""
        with self._changed:
            while len(self._clients) >= self._max_connections:
                self._cut_slowest()
                self._changed.wait(_TICK_SECONDS)
            client = _Client(connection, time.monotonic())
            self._clients.add(client)
            self._accepting -= 1
            if not self._accepting:
                with suppress(RuntimeError):  # out of threads, so this one will accept again
                    self._add_thread()
        return client

    def _cut_slowest(self) -> None:
        slow = time.monotonic() - _SLOW_SECONDS
        if waiting := [c for c in self._clients if c.is_awaited and c.since < slow]:
            slowest = min(waiting, key=lambda client: client.since)
            slowest.cut("it was slow while others waited; raise --max-connections")

    def _reserve(self, client: _Client, size: int) -> None:
        def give_up_if_cut() -> None:
            if client.why_cut:
                raise ConnectionAbortedError

        if not client.reserved:
            client.is_awaited = False
            self._allowance.take(size, give_up_if_cut)
            client.is_awaited, client.reserved = True, size

    def _attend(self, client: _Client) -> None:
        request, line = None, ""
        try:
            try:
                reserve = partial(self._reserve, client)
                if not (request := protocol.read_request(client.receive, self._max_size, reserve)):
                    return
                client.is_awaited = False
                reply, line = self._service.answer(request)
            except Exception as error:
                if request is None and isinstance(error, OSError):
                    raise
                reply, line = _failure(request, error)
            client.is_awaited = True
            client.connection.sendall(reply)
            client.connection.shutdown(socket.SHUT_WR)
        except OSError:
            why = client.why_cut or "it hung up"
            self._log(f"dropped a client: {why}" + (f" (unsent: {line})" if line else ""))
            return
        if line:
            self._log(line)
        if request is None:
            # Closing with input unread would reset the connection before the error is read.
            with suppress(OSError):
                while client.receive(1 << 16):
                    pass

    def _log(self, line: str) -> None:
        with self._logging, suppress(OSError):
            self._write_log(line)


def _failure(request: protocol.Request | None, error: Exception) -> Answer:
    if isinstance(error, NBStoreError):
        code, cause = error.exit_code, str(error)
    else:  # its text might quote the message
        code, cause = os.EX_SOFTWARE, f"internal error ({type(error).__name__}); please report it"
    return Answer(
        protocol.error_reply(code), f"{request.verb if request else 'request'} failed: {cause}"
    )
