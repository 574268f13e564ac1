"""What the user asks of a watcher. It goes on the agenda, for whoever has the mailbox."""

import time
from datetime import datetime

from nbstore.storage import Store, access_to
from nbstore.watching import journal, tracking
from nbstore.watching.journal import Action, Decision, State
from nbstore.watching.mailbox import MailboxUnavailableError
from nbstore.watching.tracking import ACCEPT, DISCARD, HELD, UNDO, Tracker
from nbstore.watching.watched import Message

_PATIENCE_SECONDS = 60


def decisions(store: Store, since: datetime | None = None) -> list[Decision]:
    """The journal, oldest first."""
    with access_to(store).reading() as session:
        return journal.since(session, int(since.timestamp()) if since else 0)


def undo(
    store: Store, since: datetime, mailbox: str | None = None, *, dry_run: bool = False
) -> list[Decision]:
    """Ask for the moves since then to be undone, and return those that still can be."""
    moves = [line for line in decisions(store, since) if line.action == Action.MOVE]
    asked = []
    with access_to(store).reading() if dry_run else access_to(store).writing() as session:
        for name, state in tracking.all_mailboxes(session).items():
            lines = [line for line in moves if line.mailbox == name and mailbox in (None, name)]
            tracker = Tracker(session, state.number)
            messages = tracker.messages(line.id for line in lines)
            lines = [line for line in lines if _stands(line, messages.get(line.id))]
            if not dry_run:
                tracker.schedule((UNDO, line.id) for line in lines)
            asked += lines
    return asked


def _stands(line: Decision, message: Message | None) -> bool:
    if message is None:
        return False
    if message.move and message.move.line == line.number:
        return True
    return message.filed_by == line.number and any(c.folder == line.target for c in message.live)


def undone(store: Store, asked: list[Decision]) -> int:
    numbers = {line.number for line in asked}
    return sum(line.number in numbers and line.state == State.UNDONE for line in decisions(store))


def settle_held(store: Store, *, accept: bool) -> int:
    """Ask for every held move to be accepted or discarded, and return how many there are."""
    count = 0
    with access_to(store).writing() as session:
        for state in tracking.all_mailboxes(session).values():
            tracker = Tracker(session, state.number)
            while held := tracker.due(HELD, since=HELD):
                tracker.unschedule(held)
                tracker.schedule((ACCEPT if accept else DISCARD, id) for _, id in held)
                count += len(held)
    return count


def held(store: Store) -> dict[str, int]:
    """How many moves are held, for each mailbox that has any."""
    return _on_agendas(store, HELD, HELD)


def waiting(store: Store) -> dict[str, int]:
    """How many requests are still to be carried out, for each mailbox that has any."""
    return _on_agendas(store, UNDO, DISCARD)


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


def _on_agendas(store: Store, since: int, until: int) -> dict[str, int]:
    with access_to(store).reading() as session:
        return {
            name: count
            for name, state in tracking.all_mailboxes(session).items()
            if (count := Tracker(session, state.number).count_due(until, since))
        }
