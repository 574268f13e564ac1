"""What `watch` and `journal` share: logging in to a mailbox, and the watcher's log."""

import logging
import sys
import time
from typing import TYPE_CHECKING, Any

import click

from nbstore.cli import options
from nbstore.cli.output import printable

if TYPE_CHECKING:
    from nbstore.storage import Store
    from nbstore.watching.accounts import Account
    from nbstore.watching.watcher import Watcher


def login_options(command: options.F) -> options.F:
    for option in (
        click.option("--ca-file", metavar="FILE", help="Trust this CA instead of the system's."),
        click.option("--oauth", is_flag=True, help="The password is an XOAUTH2 token."),
        click.option("--password-file", metavar="FILE", help="A file that has the password."),
        click.option(
            "--password-command",
            metavar="COMMAND",
            help="A command that prints the password.  [default: $NBSTORE_IMAP_PASSWORD]",
        ),
    ):
        command = option(command)
    return command


def accounts_for(mailbox: str | None, login: dict[str, Any]) -> list["Account"]:
    """The config file's accounts, or the one named, with what that file says about it."""
    from nbstore.watching.accounts import Account, configured

    accounts = configured(options.config_file().get("accounts", []), options.config_path())
    if mailbox is not None:
        named = Account(mailbox)
        accounts = [next((account for account in accounts if account.name == named.name), named)]
    return [account.overridden(**login) for account in accounts]


def watcher_for(store: "Store", account: "Account", **more: Any) -> "Watcher":
    from nbstore.watching.watcher import Watcher

    login: dict[str, Any] = {"oauth": account.oauth, "ca_file": account.ca_file}
    return Watcher(store, account.mailbox, password=account.secret(), **login, **more)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # systemd and cron add a time of their own.
        moment = time.strftime("%H:%M:%S ") if sys.stderr.isatty() else ""
        try:
            sys.stderr.write(f"{moment}{printable(record.getMessage())}\n")
            sys.stderr.flush()
        except OSError:
            return  # a log that has gone is no reason to stop sorting


def log_to_stderr(level: int) -> None:
    log, handler = logging.getLogger("nbstore.watch"), _Lines()
    log.setLevel(level)
    log.addHandler(handler)
    click.get_current_context().call_on_close(lambda: log.removeHandler(handler))
