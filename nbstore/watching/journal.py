"""The journal of the watcher's decisions."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import bindparam, literal_column, select

from nbstore.schema import journal
from nbstore.storage import Dialect, Session, in_model

LINES = 20_000


class Action(StrEnum):
    MOVE = "move"
    LEAVE = "leave"
    LEARN = "learn"
    HOLD = "hold"
    RESTORE = "restore"


class State(StrEnum):
    PLANNED = "planned"
    DONE = "done"
    FAILED = "failed"
    UNDONE = "undone"


class Decision(NamedTuple):
    """A line of the journal. `time` is in Unix seconds, and `target` is the folder of a move."""

    number: int
    time: int
    mailbox: str
    id: str
    action: str
    state: str
    folder: str
    target: str | None
    category: str | None
    score: float | None
    reason: str
    sender: str
    subject: str


def _last_number(_: Dialect) -> Any:
    newest_first = select(journal.c.number).order_by(journal.c.number.desc())
    return newest_first.where(in_model(journal)).limit(literal_column("1"))


def _drop_lines(_: Dialect) -> Any:
    span = journal.c.number.between(bindparam("first"), bindparam("last"))
    return journal.delete().where(in_model(journal), span)


def _set_state(_: Dialect) -> Any:
    line = journal.c.number == bindparam("line")
    return journal.update().where(in_model(journal), line).values(state=bindparam("new_state"))


def _lines_since(_: Dialect) -> Any:
    recent = in_model(journal), journal.c.time >= bindparam("since")
    return select(*journal.c[Decision._fields]).where(*recent).order_by(journal.c.number)


def append(session: Session, lines: Sequence[Decision]) -> list[Decision]:
    """Number these lines and write them, in the place of as many of the oldest once it is full."""
    if not lines:
        return []
    last = session.value(_last_number) or 0
    numbered = [line._replace(number=number) for number, line in enumerate(lines, last + 1)]
    session.put(journal, numbered)
    session.run(_drop_lines, first=last - LINES, last=last + len(lines) - LINES)
    return numbered


def set_states(session: Session, states: Iterable[tuple[int, State]]) -> None:
    for line, state in states:
        session.run(_set_state, line=line, new_state=str(state))


def since(session: Session, time: int) -> list[Decision]:
    return [Decision(*row) for row in session.run(_lines_since, since=time)]
