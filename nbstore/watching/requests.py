"""What the user asks of a watcher. It is stored, for whoever has the mailbox."""

import time
from collections.abc import Callable, Sized
from datetime import datetime

from nbstore.sources.folder_names import parents_of
from nbstore.storage import Store, access_to
from nbstore.watching import journal, tracking, unlearning
from nbstore.watching.journal import Action, Decision, State
from nbstore.watching.mailbox import MailboxUnavailableError
from nbstore.watching.tracking import Request, Tracker
from nbstore.watching.watched import Message

_PATIENCE_SECONDS = 60


def decisions(store: Store, since: datetime | None = None) -> list[Decision]:
    """The journal, oldest first."""
    with access_to(store).reading() as session:
        return journal.since(session, int(since.timestamp()) if since else 0)


def undo(
    store: Store,
    since: datetime,
    mailbox: str | None = None,
    folder: str | None = None,
    *,
    dry_run: bool = False,
) -> list[Decision]:
    """Take back what was learned since then, and ask for the moves to be undone.

    Returns the lines of both kinds that still stood.
    """
    recent = [line for line in decisions(store, since) if _is_within(line, folder)]
    standing = []
    with access_to(store).reading() if dry_run else access_to(store).writing() as session:
        for name, state in tracking.all_mailboxes(session).items():
            lines = [line for line in recent if line.mailbox == name and mailbox in (None, name)]
            tracker = Tracker(session, state.number)
            moves = [line for line in lines if line.action == Action.MOVE]
            messages = tracker.messages(line.id for line in moves)
            moves = [line for line in moves if _stands(line, messages.get(line.id))]
            lessons = unlearning.standing(session, lines)
            if not dry_run:
                unlearning.take_back(tracker, lessons)
                tracker.ask((line.id, Request.UNDO) for line in moves)
            standing += moves + lessons
    return sorted(standing)


def _is_within(line: Decision, folder: str | None) -> bool:
    own = line.target or line.folder
    return folder in (None, own, *parents_of(own))


def _stands(line: Decision, message: Message | None) -> bool:
    if message is None:
        return False
    if message.move and message.move.line == line.number:
        return True
    return message.filed_by == line.number and any(c.folder == line.target for c in message.live)


def undone(store: Store, asked: list[Decision]) -> int:
    """How many of the moves among these lines have been undone."""
    numbers = {line.number for line in asked if line.action == Action.MOVE}
    return sum(line.number in numbers and line.state == State.UNDONE for line in decisions(store))


def settle_held(store: Store, *, accept: bool) -> int:
    """Ask for every held move to be accepted or discarded, and return how many there are."""
    count = 0
    with access_to(store).writing() as session:
        for state in tracking.all_mailboxes(session).values():
            tracker = Tracker(session, state.number)
            ids = tracker.held()
            tracker.ask((id, Request.ACCEPT if accept else Request.DISCARD) for id in ids)
            count += len(ids)
    return count


def held(store: Store) -> dict[str, int]:
    """How many moves are held, for each mailbox that has any."""
    return _counted(store, Tracker.held)


def waiting(store: Store) -> dict[str, int]:
    """How many requests are still to be carried out, for each mailbox that has any."""
    return _counted(store, Tracker.requests)


def wait_for_watchers(store: Store) -> None:
    """Return once every request has been carried out. Raise if there is no progress."""
    before, deadline = dict[str, int](), 0.0
    while left := waiting(store):
        if left != before:
            before, deadline = left, time.monotonic() + _PATIENCE_SECONDS
        if time.monotonic() > deadline:
            raise MailboxUnavailableError(
                f"the watcher of {min(left)} has the request but has not got to it; see its log"
            )
        time.sleep(0.1)


def _counted(store: Store, things: Callable[[Tracker], Sized]) -> dict[str, int]:
    with access_to(store).reading() as session:
        return {
            name: count
            for name, state in tracking.all_mailboxes(session).items()
            if (count := len(things(Tracker(session, state.number))))
        }
