"""What the rules decide about one message, and what they go by."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from nbstore.sources.evidence import Evidence
from nbstore.sources.layout import Layout
from nbstore.watching.journal import State
from nbstore.watching.letters import Letter
from nbstore.watching.watched import Copy, MailboxState, Message


class Do(Enum):
    NOTHING = auto()
    SORT = auto()
    RESTORE = auto()
    NOTICE = auto()  # keep its letter with its correction
    HOLD = auto()
    LEARN = auto()
    SEED = auto()  # learn it at the first start, when there is too much for the journal
    DROP = auto()  # its record


@dataclass
class Step:
    message: Message  # as it is to be stored
    copies: list[Copy]  # to read or move
    do: Do = Do.NOTHING
    evidence: Evidence | None = None  # to learn or hold
    folder: str = ""  # where that evidence lies
    letter: Letter | None = None  # if it need not be read
    again: int | None = None  # when to decide once more
    lines: list[tuple[int, State]] = field(default_factory=list)  # of the journal, to update
    no_rescues: list[str] = field(default_factory=list)  # ids that were taken for rescued


@dataclass(frozen=True)
class Policy:
    kept_after: int
    max_moves: int
    settling: int  # a correction waits this long, to show whether it is one of very many


@dataclass(frozen=True)
class Situation:
    layout: Layout
    state: MailboxState
    policy: Policy
    same_copy: Callable[[str, str], bool]
    now: int
