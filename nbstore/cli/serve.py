"""serve."""

import os
import signal
import socket
from contextlib import AbstractContextManager

import click

from nbstore.cli import options
from nbstore.cli.output import complain
from nbstore.documents import limits
from nbstore.errors import UsageError
from nbstore.spamd import sockets


@click.command("serve")
@click.option(
    "--socket",
    "path",
    metavar="PATH",
    help="Listen on this Unix socket.  [default: spamd.sock in the user's data folder]",
)
@click.option(
    "--socket-mode",
    type=click.Choice(["600", "660", "666"]),
    help="Open the socket to its owner, its group too, or everybody.  [default: 600]",
)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Listen on a TCP port.")
@click.option("--host", metavar="ADDRESS", help="The port's address.  [default: 127.0.0.1]")
@click.option("--per-user", is_flag=True, help="Use the model that a request's User names.")
@click.option(
    "--max-models",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Let TELL make a user's model while the store has fewer than N.",
)
@click.option(
    "--local-domain",
    "local_domains",
    multiple=True,
    metavar="DOMAIN",
    help="Let USER@DOMAIN name the same model as USER. May be repeated.",
)
@click.option("--no-tell", is_flag=True, help="Refuse to learn and to forget.")
@click.option(
    "--spam-headers", is_flag=True, help="Also write the X-Spam fields that milters read."
)
@click.option(
    "--max-size",
    type=click.IntRange(1, limits.MESSAGE_BYTES),
    default=50_000_000,
    show_default=True,
    metavar="BYTES",
    help="Refuse larger messages.",
)
@click.option(
    "--max-connections",
    type=click.IntRange(2, 10_000),
    default=256,
    show_default=True,
    metavar="N",
    help="Let further clients wait.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0.1, 86_400),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="Cut a connection that lasts longer.",
)
@options.method_option
@options.store_options
def serve_command(
    path: str | None,
    socket_mode: str | None,
    port: int | None,
    host: str | None,
    per_user: bool,
    max_models: int,
    local_domains: tuple[str, ...],
    no_tell: bool,
    spam_headers: bool,
    max_size: int,
    max_connections: int,
    timeout: float,
    method: str | None,
) -> None:
    """Answer spamc and mail servers in spamd's protocol.

    It runs until SIGTERM or Ctrl-C, and logs one line for each decision to standard error.

    \b
    Example:
      nbstore serve --socket ~/nbstore.sock &
      spamc -U ~/nbstore.sock < message.eml
      spamc -U ~/nbstore.sock -L spam < message.eml
    """
    from nbstore.spamd.models import Models
    from nbstore.spamd.server import Server
    from nbstore.spamd.service import Service
    from nbstore.storage import Store, access_to

    if port is not None and (path is not None or socket_mode):
        raise UsageError("give either --port or --socket and its mode, not both")
    if host is not None and port is None:
        raise UsageError("--host needs a port; add --port")
    if (max_models or local_domains) and not per_user:
        option = "--max-models" if max_models else "--local-domain"
        raise UsageError(f"{option} is for users' own models; add --per-user")

    # The store gives up first, so that the client is still there to be told why.
    target, model = options.store_target(), options.model_name()
    with Store(target, model, create=False, timeout=timeout / 2) as store:
        if per_user and model == "default" and model not in store.models():
            complain("there is no model 'default', so users without their own will get unsure")
        elif (
            served := access_to(store).model().with_base()
        ).roles.spam not in served.category_names.values():
            complain(
                f"the model {model!r} has no category {served.roles.spam!r}, so nothing is spam yet"
            )
        service = Service(
            Models(
                store, method, per_user=per_user, max_models=max_models, local_domains=local_domains
            ),
            max_tells=max_connections // 2,
            spam_headers=spam_headers,
            learns=not no_tell,
        )
        service.warm_up()
        with _listening(path, socket_mode, port, host) as listener:
            server = Server(
                listener,
                service,
                complain,
                max_size=max_size,
                max_connections=max_connections,
                timeout=timeout,
            )
            for number in signal.SIGTERM, signal.SIGINT:
                signal.signal(number, lambda *_: server.stop())
            complain(f"listening on {sockets.name_of(listener)}")
            sockets.tell_systemd_ready()
            server.run()


def _listening(
    path: str | None, mode: str | None, port: int | None, host: str | None
) -> AbstractContextManager[socket.socket]:
    if port is not None:
        return sockets.on_port(host or "127.0.0.1", port)
    if path is None:
        # Unlike the runtime folder, this is known to a delivery agent with no environment.
        path = options.data_path("spamd.sock", create=True)
    return sockets.on_path(os.path.abspath(os.path.expanduser(path)), int(mode or "600", 8))
