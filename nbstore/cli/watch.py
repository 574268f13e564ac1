"""watch."""

import logging
import signal
import sys
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from nbstore.cli import options
from nbstore.cli.durations import Moment
from nbstore.cli.mailboxes import accounts_for, log_to_stderr, login_options, watcher_for
from nbstore.cli.output import complain, say_json
from nbstore.errors import NBStoreError

if TYPE_CHECKING:
    from nbstore.storage import Store
    from nbstore.watching.accounts import Account
    from nbstore.watching.journal import Decision


def _store_for(account: "Account", *, dry_run: bool, once: bool) -> "Store":
    from nbstore.storage import Store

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
@login_options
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

    Sure spam goes to Junk, and the rest stays, unless you have mapped a folder to its category.
    Without a mailbox, it watches every one of the config file's [[accounts]].

    \b
    Example:
      nbstore watch ~/Maildir
      nbstore watch imaps://me@mail.example.org --password-command "pass show mail"
    """
    age = timedelta(seconds=int(time.time() - kept_after.timestamp()))
    accounts = accounts_for(mailbox, login)
    if not accounts:
        raise click.UsageError(f"give a mailbox, or list [[accounts]] in {options.config_path()}")
    for account in accounts:
        account.check()  # a slip must not leave a store behind
    log_to_stderr(logging.WARNING if as_json else logging.INFO)
    more = {"kept_after": age, "max_moves": max_moves, "dry_run": dry_run}
    more["on_decision"] = _print_decision if as_json else None
    # All are taken before any learns, so that each of them finds a shared model still empty.
    take = click.get_current_context().with_resource
    watchers = [
        take(watcher_for(_store_for(account, dry_run=dry_run, once=once), account, **more))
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
