"""The rows in which the watcher follows a mailbox."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from sqlalchemy import Table, bindparam, func, literal_column, select

from nbstore.batching import batched
from nbstore.ledger.sums import as_json
from nbstore.schema import agenda, mailboxes, messages, places
from nbstore.storage import Dialect, Session, in_model
from nbstore.watching.watched import Copy, MailboxState, Message, as_text

# Times on the agenda that are none: the user's requests come first, and held moves never do.
UNDO, ACCEPT, DISCARD, HELD = -3, -2, -1, 2**62
_PAGE, _DECIDED_AT_ONCE = 5000, 500


@dataclass(frozen=True)
class _All:
    table: Table

    def __call__(self, _: Dialect) -> Any:
        return select(*list(self.table.c)[1:]).where(in_model(self.table))


def _mailbox(_: Dialect) -> Any:
    named = mailboxes.c.name == bindparam("name")
    return select(mailboxes.c.state).where(in_model(mailboxes), named)


def _places_among(dialect: Dialect) -> Any:
    return select(dialect.matching(*places.c["place", "id", "flags"]))


def _page_of_places(_: Dialect) -> Any:
    place = places.c.place
    return (
        select(place, places.c.id, places.c.flags)
        .where(in_model(places), place > bindparam("after"), place < bindparam("before"))
        .order_by(place)
        .limit(literal_column(str(_PAGE)))
    )


def _messages_among(dialect: Dialect) -> Any:
    return select(dialect.matching(*messages.c["id", "mailbox", "state"]))


def _on_agenda(*columns: Any) -> Any:
    span = agenda.c.due.between(bindparam("since"), bindparam("until"))
    return select(*columns).where(in_model(agenda), agenda.c.mailbox == bindparam("mailbox"), span)


def _due(_: Dialect) -> Any:
    key = agenda.c["due", "id"]
    return _on_agenda(*key).order_by(*key).limit(literal_column(str(_DECIDED_AT_ONCE)))


def _count_due(_: Dialect) -> Any:
    return _on_agenda(func.count())


def all_mailboxes(session: Session) -> dict[str, MailboxState]:
    rows = session.rows(_All(mailboxes))
    return {name: MailboxState.parsed(state) for name, state in rows}


def mailbox(session: Session, name: str) -> MailboxState | None:
    state = session.value(_mailbox, name=name)
    return None if state is None else MailboxState.parsed(state)


def put_mailbox(session: Session, name: str, state: MailboxState) -> None:
    session.put(mailboxes, [(name, as_text(state))])


def copy_all(source: Session, target: Session) -> None:
    """Copy what a model's watchers remember to another store."""
    for table in mailboxes, places, messages, agenda:
        for page in batched(source.run(_All(table)), _PAGE):
            target.put(table, page)


class Tracker:
    """One mailbox's places, messages and agenda, within one session."""

    def __init__(self, session: Session, mailbox: int) -> None:
        self.session, self._mailbox = session, mailbox

    def _prefix(self, folder: str) -> str:
        return f"{self._mailbox}/{quote(folder, safe='')}/"

    def places(self, folder: str, keys: Collection[str]) -> Iterator[tuple[str, str, int]]:
        """The key, the message's id and the flags, for each of these keys that is on record."""
        prefix = self._prefix(folder)
        wanted = as_json([prefix + key for key in keys])
        rows = self.session.rows(_places_among, keys=wanted)
        return ((place[len(prefix) :], id, flags) for place, id, flags in rows)

    def places_under(self, folder: str, start: str) -> Iterator[tuple[str, str, int]]:
        """The same for every key that starts so, a page in memory at a time. Keys are ASCII."""
        prefix = self._prefix(folder)
        after, before = prefix + start, prefix + start + "\x7f"
        while rows := self.session.rows(_page_of_places, after=after, before=before):
            yield from ((place[len(prefix) :], id, flags) for place, id, flags in rows)
            after = rows[-1][0]

    def put_places(self, found: Iterable[tuple[Copy, str]]) -> None:
        rows = ((self._prefix(copy.folder) + copy.key, id, copy.flags) for copy, id in found)
        self.session.put(places, rows)

    def delete_places(self, copies: Iterable[Copy]) -> None:
        keys = ((self._prefix(copy.folder) + copy.key,) for copy in copies)
        self.session.delete(places, keys)

    def messages(self, ids: Iterable[str]) -> dict[str, Message]:
        keys = as_json(list(set(ids)))
        rows = self.session.rows(_messages_among, keys=keys)
        return {id: Message.parsed(state) for id, number, state in rows if number == self._mailbox}

    def put_messages(self, changed: Iterable[Message]) -> None:
        rows = ((message.id, self._mailbox, as_text(message)) for message in changed)
        self.session.put(messages, rows)

    def delete_messages(self, ids: Iterable[str]) -> None:
        self.session.delete(messages, ((id, self._mailbox) for id in ids))

    def due(self, until: int, since: int = UNDO) -> list[tuple[int, str]]:
        """The first few times and ids on the agenda."""
        return self.session.rows(_due, mailbox=self._mailbox, since=since, until=until)

    def count_due(self, until: int, since: int = UNDO) -> int:
        count: int = self.session.value(_count_due, mailbox=self._mailbox, since=since, until=until)
        return count

    def schedule(self, items: Iterable[tuple[int, str]]) -> None:
        self.session.put(agenda, ((self._mailbox, *item) for item in items))

    def unschedule(self, items: Iterable[tuple[int, str]]) -> None:
        self.session.delete(agenda, ((self._mailbox, *item) for item in items))
