"""The journal of the watcher's decisions."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import orjson
from sqlalchemy import bindparam, literal_column, select

from nbstore.ledger.sums import as_json
from nbstore.schema import journal
from nbstore.storage import Dialect, Session, in_model

LINES = 20_000
UNSURE = "unsure: "  # how the reason starts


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
    """A line of the journal. `time` is in Unix seconds, and `target` is the folder of a move.

    `clues` are the features that decided a move. The rest says what learning has changed.
    """

    number: int = 0
    time: int = 0
    mailbox: str = ""
    id: str = ""
    action: str = ""
    state: str = ""
    folder: str = ""
    target: str | None = None
    category: str | None = None
    score: float | None = None
    reason: str = ""
    sender: str = ""
    subject: str = ""
    clues: tuple[str, ...] = ()
    origin: str | None = None
    former_category: str | None = None
    former_origin: str | None = None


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


def _lines_with_reason(dialect: Dialect) -> Any:
    return _lines_since(dialect).where(journal.c.reason == bindparam("reason"))


def _as_row(line: Decision) -> tuple[object, ...]:
    return tuple((line._asdict() | {"clues": as_json(line.clues) if line.clues else None}).values())


def _as_line(row: Sequence[Any]) -> Decision:
    line = Decision(*row)
    return line._replace(clues=tuple(orjson.loads(str(line.clues or "[]"))))


def append(session: Session, lines: Sequence[Decision]) -> list[Decision]:
    """Number these lines and write them, in the place of as many of the oldest once it is full."""
    if not lines:
        return []
    last = session.value(_last_number) or 0
    numbered = [line._replace(number=number) for number, line in enumerate(lines, last + 1)]
    session.put(journal, map(_as_row, numbered))
    session.run(_drop_lines, first=last - LINES, last=last + len(lines) - LINES)
    return numbered


def set_states(session: Session, states: Iterable[tuple[int, State]]) -> None:
    for line, state in states:
        session.run(_set_state, line=line, new_state=str(state))


def since(session: Session, time: int) -> list[Decision]:
    return list(map(_as_line, session.run(_lines_since, since=time)))


def with_reason(session: Session, reason: str) -> list[Decision]:
    return list(map(_as_line, session.run(_lines_with_reason, since=0, reason=reason)))
