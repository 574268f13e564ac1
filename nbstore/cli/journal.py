"""journal."""

import logging
import time
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from nbstore.cli import options
from nbstore.cli.durations import Moment
from nbstore.cli.mailboxes import accounts_for, log_to_stderr, login_options, watcher_for
from nbstore.cli.output import complain, say, say_json, say_table

if TYPE_CHECKING:
    from nbstore.storage import Store
    from nbstore.watching.journal import Decision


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
    from nbstore.watching import requests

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
            ": ".join(filter(None, [line.reason, ", ".join(line.clues)])),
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
@click.option("--since", type=Moment(), required=True, help="Undo what happened from then on.")
@click.option("--folder", metavar="FOLDER", help="Only what was moved to it or learned from it.")
@click.option("--dry-run", is_flag=True, help="Show what would be put back.")
@login_options
@options.json_option
@options.store_options
def undo_command(
    since: datetime, folder: str | None, dry_run: bool, as_json: bool, **login: Any
) -> None:
    """Put what `watch` has moved back in the inbox, and take back what it has learned.

    \b
    Example:
      nbstore journal undo --since 2h --folder Junk
    """
    from nbstore.watching import requests

    store = options.open_store()
    asked = requests.undo(store, since, folder=folder, dry_run=dry_run)
    if dry_run:
        _show(asked, as_json)
        return
    _carry_out(store, login)
    counts = {"restored": requests.undone(store, asked)}
    if unlearned := {line.id for line in asked if line.action == "learn"}:
        counts["unlearned"] = len(unlearned)
    _say_counts(counts, as_json)


@journal_command.command("accept")
@login_options
@options.json_option
@options.store_options
def accept_command(as_json: bool, **login: Any) -> None:
    """Learn the moves that were held because there were so many at once.

    \b
    Example:
      nbstore journal accept
    """
    _say_counts({"accepted": _settle_held(login, accept=True)}, as_json)


@journal_command.command("discard")
@login_options
@options.json_option
@options.store_options
def discard_command(as_json: bool, **login: Any) -> None:
    """Learn nothing from the moves that are held. The mail stays where it is.

    \b
    Example:
      nbstore journal discard
    """
    _say_counts({"discarded": _settle_held(login, accept=False)}, as_json)


def _settle_held(login: dict[str, Any], *, accept: bool) -> int:
    from nbstore.watching import requests

    store = options.open_store()
    count = requests.settle_held(store, accept=accept)
    _carry_out(store, login)
    return count


def _carry_out(store: "Store", login: dict[str, Any]) -> None:
    """Stand in for each watcher that has requests waiting, or wait for it if it is running."""
    from nbstore.watching import requests
    from nbstore.watching.mailbox import MailboxBusyError

    log_to_stderr(logging.WARNING)
    for name in requests.waiting(store):
        with suppress(MailboxBusyError):
            watcher_for(store, *accounts_for(name, login)).carry_out_requests()
    requests.wait_for_watchers(store)


def _say_counts(counts: dict[str, int], as_json: bool) -> None:
    if as_json:
        say_json(counts)
    else:
        say(", ".join(f"{count} {what}" for what, count in counts.items()))
