"""The rows in which the watcher follows a mailbox."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from sqlalchemy import Table, bindparam, func, literal_column, select

from nbstore.batching import batched
from nbstore.documents.folders import INBOX, category_of
from nbstore.storage.batch import Entry, as_json
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.rows import DeleteRow, PutRow
from nbstore.storage.schema import agenda, mailboxes, messages, places
from nbstore.storage.transaction import Row, Transaction
from nbstore.storage.watched import Copy, MailboxState, Message, Stage, as_text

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


def _put(transaction: Transaction, model: Model, table: Table, rows: Iterable[Row]) -> None:
    names = table.c.keys()
    transaction.run_many(
        PutRow(table), (dict(zip(names, (model.id, *r), strict=True)) for r in rows)
    )


def _delete(transaction: Transaction, model: Model, table: Table, keys: Iterable[Row]) -> None:
    names = table.primary_key.columns.keys()
    rows = (dict(zip(names, (model.id, *key), strict=True)) for key in keys)
    transaction.run_many(DeleteRow(table), rows)


def all_mailboxes(transaction: Transaction, model: Model) -> dict[str, MailboxState]:
    rows = transaction.rows(_All(mailboxes), model=model.id)
    return {name: MailboxState.parsed(state) for name, state in rows}


def mailbox(transaction: Transaction, model: Model, name: str) -> MailboxState | None:
    state = transaction.value(_mailbox, model=model.id, name=name)
    return None if state is None else MailboxState.parsed(state)


def put_mailbox(transaction: Transaction, model: Model, name: str, state: MailboxState) -> None:
    _put(transaction, model, mailboxes, [(name, as_text(state))])


def copy_all(source: Transaction, model: Model, target: Transaction, into: Model) -> None:
    """Copy what a model's watchers remember to another store."""
    for table in mailboxes, places, messages, agenda:
        for page in batched(source.run(_All(table), model=model.id), _PAGE):
            _put(target, into, table, page)


def unconfirmed(transaction: Transaction, model: Model, entries: Sequence[Entry]) -> set[str]:
    """The ids of those that lie in a folder of their category, but not by the user's choice."""
    if not entries or not (states := all_mailboxes(transaction, model)):
        return set()
    roles = {state.number: state.roles for state in states.values()}
    labels = defaultdict(set)
    for entry in entries:
        labels[entry.id].add(entry.category)
    doubted, vouched = set[str](), set[str]()
    for id, number, state in transaction.rows(
        _messages_among, model=model.id, keys=as_json(list(labels))
    ):
        message = Message.parsed(state)
        confirmed = message.stage is Stage.CONFIRMED
        names = {*message.homes, *(copy.folder for copy in message.live)}
        if message.move:
            names.add(message.move.target)
        if message.filed_by and not confirmed:
            names.add(INBOX)  # an import may have read it there a moment ago
        found = {category_of(n, model.settings.folders, roles[number].get(n)) for n in names}
        if found & labels[id]:
            (vouched if confirmed and len(found) == 1 else doubted).add(id)
    return doubted - vouched


class Tracker:
    """One mailbox's places, messages and agenda, within one transaction."""

    def __init__(self, transaction: Transaction, model: Model, mailbox: int) -> None:
        self.transaction, self.model, self._mailbox = transaction, model, mailbox

    def _prefix(self, folder: str) -> str:
        return f"{self._mailbox}/{quote(folder, safe='')}/"

    def places(self, folder: str, keys: Collection[str]) -> Iterator[tuple[str, str, int]]:
        """The key, the message's id and the flags, for each of these keys that is on record."""
        prefix = self._prefix(folder)
        wanted = as_json([prefix + key for key in keys])
        rows = self.transaction.rows(_places_among, model=self.model.id, keys=wanted)
        return ((place[len(prefix) :], id, flags) for place, id, flags in rows)

    def places_under(self, folder: str, start: str) -> Iterator[tuple[str, str, int]]:
        """The same for every key that starts so, a page in memory at a time. Keys are ASCII."""
        prefix = self._prefix(folder)
        after, before = prefix + start, prefix + start + "\x7f"
        while rows := self.transaction.rows(
            _page_of_places, model=self.model.id, after=after, before=before
        ):
            yield from ((place[len(prefix) :], id, flags) for place, id, flags in rows)
            after = rows[-1][0]

    def put_places(self, found: Iterable[tuple[Copy, str]]) -> None:
        rows = ((self._prefix(copy.folder) + copy.key, id, copy.flags) for copy, id in found)
        _put(self.transaction, self.model, places, rows)

    def delete_places(self, copies: Iterable[Copy]) -> None:
        keys = ((self._prefix(copy.folder) + copy.key,) for copy in copies)
        _delete(self.transaction, self.model, places, keys)

    def messages(self, ids: Iterable[str]) -> dict[str, Message]:
        keys = as_json(list(set(ids)))
        rows = self.transaction.rows(_messages_among, model=self.model.id, keys=keys)
        return {id: Message.parsed(state) for id, number, state in rows if number == self._mailbox}

    def put_messages(self, changed: Iterable[Message]) -> None:
        rows = ((message.id, self._mailbox, as_text(message)) for message in changed)
        _put(self.transaction, self.model, messages, rows)

    def delete_messages(self, ids: Iterable[str]) -> None:
        _delete(self.transaction, self.model, messages, ((id, self._mailbox) for id in ids))

    def due(self, until: int, since: int = UNDO) -> list[tuple[int, str]]:
        """The first few times and ids on the agenda."""
        return self.transaction.rows(
            _due, model=self.model.id, mailbox=self._mailbox, since=since, until=until
        )

    def count_due(self, until: int, since: int = UNDO) -> int:
        count: int = self.transaction.value(
            _count_due, model=self.model.id, mailbox=self._mailbox, since=since, until=until
        )
        return count

    def schedule(self, items: Iterable[tuple[int, str]]) -> None:
        _put(self.transaction, self.model, agenda, ((self._mailbox, *item) for item in items))

    def unschedule(self, items: Iterable[tuple[int, str]]) -> None:
        _delete(self.transaction, self.model, agenda, ((self._mailbox, *item) for item in items))
