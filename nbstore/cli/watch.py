"""watch and journal."""

import logging
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from nbstore.cli import options
from nbstore.cli.durations import Moment
from nbstore.cli.output import complain, printable, say, say_json, say_table
from nbstore.errors import NBStoreError

if TYPE_CHECKING:
    from nbstore.filtering.accounts import Account
    from nbstore.filtering.watcher import Watcher
    from nbstore.storage.journal import Decision
    from nbstore.storage.store import Store


def _login_options(command: options.F) -> options.F:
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


def _accounts(mailbox: str | None, login: dict[str, Any]) -> list["Account"]:
    """The config file's accounts, or the one named, with what that file says about it."""
    from nbstore.filtering.accounts import Account, configured

    accounts = configured(options.config_file().get("accounts", []), options.config_path())
    if mailbox is not None:
        named = Account(mailbox)
        accounts = [next((account for account in accounts if account.name == named.name), named)]
    return [account.overridden(**login) for account in accounts]


def _watcher(store: "Store", account: "Account", **more: Any) -> "Watcher":
    from nbstore.filtering.watcher import Watcher

    login: dict[str, Any] = {"oauth": account.oauth, "ca_file": account.ca_file}
    return Watcher(store, account.mailbox, password=account.secret(), **login, **more)


def _store_for(account: "Account", *, dry_run: bool, once: bool) -> "Store":
    from nbstore.storage.store import Store

    context = click.get_current_context()
    given = context.meta.get("nbstore.model")
    if given is None and account.model:
        context.meta["nbstore.model"] = account.model
    try:
        if dry_run:
            return options.open_store_or_empty()
        # One that keeps running tries again anyway, and a long wait would hold up its stop.
        target, timeout = options.store_target(create=True), 60 if once else 10
        return context.with_resource(Store(target, options.model_name(), timeout=timeout))
    finally:
        context.meta["nbstore.model"] = given


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # systemd and cron add a time of their own.
        moment = time.strftime("%H:%M:%S ") if sys.stderr.isatty() else ""
        try:
            sys.stderr.write(f"{moment}{printable(record.getMessage())}\n")
            sys.stderr.flush()
        except OSError:
            return  # a log that has gone is no reason to stop sorting


def _log_to_stderr(level: int) -> None:
    log, handler = logging.getLogger("nbstore.watch"), _Lines()
    log.setLevel(level)
    log.addHandler(handler)
    click.get_current_context().call_on_close(lambda: log.removeHandler(handler))


def _print_decision(line: "Decision") -> None:
    say_json(line)
    sys.stdout.flush()


@click.command("watch")
@click.argument("mailbox", required=False, metavar="[MAILDIR | imaps://USER@HOST]")
@click.option("--once", is_flag=True, help="Catch up, and stop.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option(
    "--kept-after",
    type=Moment(),
    default="1d",
    metavar="AGE",
    help="Learn read mail once it has been kept this long.  [default: 1d]",
)
@click.option(
    "--max-moves",
    type=click.IntRange(1),
    default=50,
    metavar="N",
    help="Hold corrections when there are more in a minute.  [default: 50]",
)
@_login_options
@options.json_option
@options.store_options
def watch_command(
    mailbox: str | None,
    once: bool,
    dry_run: bool,
    kept_after: datetime,
    max_moves: int,
    as_json: bool,
    **login: Any,
) -> None:
    """Sort new mail as it arrives, and learn from the moves that you make in your mail client.

    Spam goes to Junk, and any other category to its folder; unsure mail stays. Without a mailbox,
    it watches every one of the config file's [[accounts]].

    \b
    Example:
      nbstore watch ~/Maildir
      nbstore watch imaps://me@mail.example.org --password-command "pass show mail"
    """
    age = timedelta(seconds=int(time.time() - kept_after.timestamp()))
    accounts = _accounts(mailbox, login)
    if not accounts:
        raise click.UsageError(f"give a mailbox, or list [[accounts]] in {options.config_path()}")
    for account in accounts:
        account.check()  # a slip must not leave a store behind
    _log_to_stderr(logging.WARNING if as_json else logging.INFO)
    more = {"kept_after": age, "max_moves": max_moves, "dry_run": dry_run}
    more["on_decision"] = _print_decision if as_json else None
    # All are taken before any learns, so that each of them finds a shared model still empty.
    take = click.get_current_context().with_resource
    watchers = [
        take(_watcher(_store_for(account, dry_run=dry_run, once=once), account, **more))
        for account in accounts
    ]

    def stop(*_: object) -> None:
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)  # a second one does not wait for a slow server
        for watcher in watchers:
            watcher.stop()

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, stop)
    _side_by_side([watcher.run_once if once else watcher.run for watcher in watchers], stop)


def _side_by_side(jobs: list[Callable[[], None]], stop: Callable[[], None]) -> None:
    """An account that cannot go on says why, and leaves the others running."""
    from concurrent.futures import ThreadPoolExecutor, as_completed

    code = 0
    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            for job in as_completed(map(pool.submit, jobs)):
                try:
                    job.result()
                except NBStoreError as error:
                    complain(str(error))
                    code = error.exit_code
        finally:
            stop()
    if code:
        raise click.exceptions.Exit(code)


@click.group("journal", invoke_without_command=True)
@click.option("--since", type=Moment(), help="Show decisions from then on.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="[default: 50 without --since]")
@click.option("--all", "everything", is_flag=True, help="Also show the mail that was left alone.")
@options.json_option
@options.store_options
def journal_command(
    since: datetime | None, limit: int | None, everything: bool, as_json: bool
) -> None:
    """Show what `watch` has moved and learned, and why.

    \b
    Example:
      nbstore journal --since 2d
    """
    if click.get_current_context().invoked_subcommand:
        return
    from nbstore.filtering import requests

    store = options.open_store()
    lines = [d for d in requests.decisions(store, since) if everything or d.action != "leave"]
    _show(lines[-(limit or (len(lines) if since else 50)) :], as_json)
    for name, count in requests.held(store).items():
        complain(f"{count} moves in {name} are held; run `nbstore journal accept` or `discard`")


def _show(lines: list["Decision"], as_json: bool) -> None:
    if as_json:
        say_json(lines)
        return
    several = len({line.mailbox for line in lines}) > 1
    names = ["time", "mailbox", "action", "folder", "category", "score", "why", "from", "subject"]
    rows: list[list[Any]] = [
        [
            time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(line.time)),
            line.mailbox,
            line.action if line.state == "done" else f"{line.action} ({line.state})",
            line.target or line.folder,
            line.category,
            line.score and round(line.score, 4),
            line.reason,
            line.sender[:40],
            line.subject[:80],
        ]
        for line in lines
    ]
    if not several:
        for row in names, *rows:
            del row[1]
    say_table(names, rows)


@journal_command.command("undo")
@click.option("--since", type=Moment(), required=True, help="Undo the moves from then on.")
@click.option("--dry-run", is_flag=True, help="Show what would be put back.")
@_login_options
@options.json_option
@options.store_options
def undo_command(since: datetime, dry_run: bool, as_json: bool, **login: Any) -> None:
    """Put what `watch` has moved back in the inbox. This teaches nothing.

    \b
    Example:
      nbstore journal undo --since 2h
    """
    from nbstore.filtering import requests

    store = options.open_store()
    asked = requests.undo(store, since, dry_run=dry_run)
    if dry_run:
        _show(asked, as_json)
        return
    _carry_out(store, login)
    _say_count("restored", requests.undone(store, asked), as_json)


@journal_command.command("accept")
@_login_options
@options.json_option
@options.store_options
def accept_command(as_json: bool, **login: Any) -> None:
    """Learn the moves that were held because there were so many at once.

    \b
    Example:
      nbstore journal accept
    """
    _say_count("accepted", _settle_held(login, accept=True), as_json)


@journal_command.command("discard")
@_login_options
@options.json_option
@options.store_options
def discard_command(as_json: bool, **login: Any) -> None:
    """Learn nothing from the moves that are held. The mail stays where it is.

    \b
    Example:
      nbstore journal discard
    """
    _say_count("discarded", _settle_held(login, accept=False), as_json)


def _settle_held(login: dict[str, Any], *, accept: bool) -> int:
    from nbstore.filtering import requests

    store = options.open_store()
    count = requests.settle_held(store, accept=accept)
    _carry_out(store, login)
    return count


def _carry_out(store: "Store", login: dict[str, Any]) -> None:
    """Stand in for each watcher that has requests waiting, or wait for it if it is running."""
    from nbstore.filtering import requests
    from nbstore.filtering.mailbox import MailboxBusyError

    _log_to_stderr(logging.WARNING)
    for name in requests.waiting(store):
        with suppress(MailboxBusyError):
            _watcher(store, *_accounts(name, login)).carry_out_requests()
    requests.wait_for_watchers(store)


def _say_count(what: str, count: int, as_json: bool) -> None:
    if as_json:
        say_json({what: count})
    else:
        say(f"{count} {what}")
