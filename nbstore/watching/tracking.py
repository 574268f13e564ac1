"""The rows in which the watcher follows a mailbox."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from sqlalchemy import Integer, Table, bindparam, literal_column, select

from nbstore.batching import batched
from nbstore.clock import now
from nbstore.ledger.sums import as_json
from nbstore.schema import agenda, held, mailboxes, messages, models, places, requests
from nbstore.storage import Dialect, Session, in_model
from nbstore.watching.watched import Copy, MailboxState, Message, Place, Stage, as_text

_PAGE, _DECIDED_AT_ONCE = 5000, 500
_PLACE = places.c["place", "id", "flags", "modified", "size", "awaited"]


class Request(StrEnum):
    """What a watcher is asked to do about a message, ahead of its agenda."""

    UNDO = "undo"
    ACCEPT = "accept"
    DISCARD = "discard"
    IGNORE = "ignore"  # what it taught has been taken back, and is not to be learned again
    LOOK = "look"  # whether the move back has been made


class Work(NamedTuple):
    requests: list[tuple[str, Request]]
    due: list[tuple[int, str]]

    @property
    def ids(self) -> list[str]:
        return [id for id, _ in self.requests] + [id for _, id in self.due]


@dataclass(frozen=True)
class _All:
    table: Table

    def __call__(self, _: Dialect) -> Any:
        return select(*list(self.table.c)[1:]).where(in_model(self.table))


def _mailbox(_: Dialect) -> Any:
    named = mailboxes.c.name == bindparam("name")
    return select(mailboxes.c.state).where(in_model(mailboxes), named)


def _models_with_mailbox(_: Dialect) -> Any:
    joined = select(models.c.name, mailboxes.c.state).join_from(
        models, mailboxes, models.c.id == mailboxes.c.model_id
    )
    return joined.where(mailboxes.c.name == bindparam("name"))


def _places_among(dialect: Dialect) -> Any:
    return select(dialect.matching(*_PLACE))


def _places_between() -> Any:
    span = places.c.place > bindparam("after"), places.c.place < bindparam("before")
    return select(*_PLACE).where(in_model(places), *span)


def _page_of_places(_: Dialect) -> Any:
    return _places_between().order_by(places.c.place).limit(literal_column(str(_PAGE)))


def _newest_awaited(_: Dialect) -> Any:
    awaited = _places_between().where(places.c.awaited.is_not(None))
    return awaited.order_by(places.c.modified.desc()).limit(bindparam("limit", type_=Integer))


def _messages_among(dialect: Dialect) -> Any:
    return select(dialect.matching(*messages.c["id", "mailbox", "state"]))


def _of_mailbox(table: Table, *columns: str) -> Any:
    key = table.c[columns]
    own = in_model(table), table.c.mailbox == bindparam("mailbox")
    return select(*key).where(*own).order_by(*key)


def _due(_: Dialect) -> Any:
    due = _of_mailbox(agenda, "due", "id").where(agenda.c.due <= bindparam("until"))
    return due.limit(literal_column(str(_DECIDED_AT_ONCE)))


def _scheduled(_: Dialect) -> Any:
    return _of_mailbox(agenda, "due", "id")


def _requests(_: Dialect) -> Any:
    return _of_mailbox(requests, "id", "request")


def _held(_: Dialect) -> Any:
    return _of_mailbox(held, "id")


def all_mailboxes(session: Session) -> dict[str, MailboxState]:
    rows = session.rows(_All(mailboxes))
    return {name: MailboxState.parsed(state) for name, state in rows}


def mailbox(session: Session, name: str) -> MailboxState | None:
    state = session.value(_mailbox, name=name)
    return None if state is None else MailboxState.parsed(state)


def renamed_to(session: Session, name: str) -> str | None:
    """The model that last watched this mailbox under the name of the session's, if there is one."""
    rows = session.transaction.rows(_models_with_mailbox, name=name)
    return next(
        (model for model, state in rows if MailboxState.parsed(state).model == session.model.name),
        None,
    )


def put_mailbox(session: Session, name: str, state: MailboxState) -> None:
    session.put(mailboxes, [(name, as_text(state))])


def copy_all(source: Session, target: Session) -> None:
    """Copy what a model's watchers remember to another store."""
    for table in mailboxes, places, messages, agenda, requests, held:
        for page in batched(source.run(_All(table)), _PAGE):
            target.put(table, page)


class Tracker:
    """One mailbox's places, messages and agenda, within one session."""

    def __init__(self, session: Session, mailbox: int) -> None:
        self.session, self._mailbox = session, mailbox

    def _prefix(self, folder: str) -> str:
        return f"{self._mailbox}/{quote(folder, safe='')}/"

    def _as_places(self, rows: Iterable[tuple[Any, ...]]) -> Iterator[Place]:
        for place, id, flags, modified, size, awaited in rows:
            _, folder, key = place.split("/", 2)
            copy = Copy(unquote(folder), key, flags)
            yield Place(copy, id, modified, size, Stage(awaited) if awaited else None)

    def places(self, folder: str, keys: Collection[str]) -> Iterator[Place]:
        """Those of these keys that are on record."""
        prefix = self._prefix(folder)
        wanted = as_json([prefix + key for key in keys])
        return self._as_places(self.session.rows(_places_among, keys=wanted))

    def places_under(self, folder: str, start: str) -> Iterator[Place]:
        """The same for every key that starts so, a page in memory at a time. Keys are ASCII."""
        after = self._prefix(folder) + start
        before = after + "\x7f"
        while rows := self.session.rows(_page_of_places, after=after, before=before):
            yield from self._as_places(rows)
            after = rows[-1][0]

    def awaited(self, limit: int) -> list[Place]:
        """The newest of the mail that has yet to be read."""
        span = {"after": f"{self._mailbox}/", "before": f"{self._mailbox}/\x7f"}
        return list(self._as_places(self.session.rows(_newest_awaited, limit=limit, **span)))

    def put_places(self, found: Iterable[Place]) -> None:
        rows = (
            (self._prefix(folder) + key, id, flags, modified, size, awaited and str(awaited))
            for (folder, key, flags), id, modified, size, awaited in found
        )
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

    def put_changed(self, changed: Collection[Message]) -> None:
        """Store messages, and have them decided on."""
        moment = now()
        for message in changed:
            message.changed = moment
        self.put_messages(changed)
        self.schedule((0, message.id) for message in changed)

    def work(self, until: int | None) -> Work:
        """The first few requests or, failing that, of what is due by then."""
        asked = self.requests()
        ids = {id for id, _ in asked[:_DECIDED_AT_ONCE]}
        if ids or until is None:
            return Work([each for each in asked if each[0] in ids], [])
        return Work([], self.session.rows(_due, mailbox=self._mailbox, until=until))

    def finish(self, work: Work) -> None:
        self.session.delete(agenda, ((self._mailbox, *item) for item in work.due))
        self.session.delete(requests, ((self._mailbox, id, str(r)) for id, r in work.requests))

    def schedule(self, items: Iterable[tuple[int, str]]) -> None:
        self.session.put(agenda, ((self._mailbox, *item) for item in items))

    def make_all_due(self) -> None:
        scheduled = self.session.rows(_scheduled, mailbox=self._mailbox)
        self.finish(Work([], scheduled))
        self.schedule((0, id) for _, id in scheduled)

    def requests(self) -> list[tuple[str, Request]]:
        return [(id, Request(r)) for id, r in self.session.rows(_requests, mailbox=self._mailbox)]

    def ask(self, asked: Iterable[tuple[str, Request]]) -> None:
        self.session.put(requests, ((self._mailbox, id, str(request)) for id, request in asked))

    def held(self) -> list[str]:
        """The ids whose corrections await the user's word."""
        return [id for (id,) in self.session.rows(_held, mailbox=self._mailbox)]

    def note_held(self, decided: Collection[Message]) -> None:
        are_held = {m.id for m in decided if m.correction and m.correction.is_held}
        released = {message.id for message in decided}.intersection(self.held()) - are_held
        self.session.delete(held, ((self._mailbox, id) for id in released))
        self.session.put(held, ((self._mailbox, id) for id in are_held))
