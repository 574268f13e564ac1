"""What the watcher remembers of a mailbox and of each message. Times are Unix microseconds."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

import orjson

SEEN, VALUED, DELETED = 1, 2, 4  # VALUED is answered or flagged


class Copy(NamedTuple):
    """A message in one folder. `key` is its file name or UID there."""

    folder: str
    key: str
    flags: int


class Move(NamedTuple):
    """A move of ours that is in the journal, and that the mailbox has not shown done yet."""

    copies: list[Copy]
    target: str
    line: int
    planned: int


class Stage(StrEnum):
    NEW = "new"  # just delivered
    AGAIN = "again"  # just delivered, and not for the first time
    OLD = "old"  # found at the first start
    FILED = "filed"  # lies where a program put it
    CONFIRMED = "confirmed"  # lies where the user wants it
    IGNORED = "ignored"  # lies where a discarded move put it


@dataclass
class Message:
    id: str
    stage: Stage
    # Where it was delivered or last settled. To turn up anywhere else, it has to be moved.
    homes: list[str] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    deliveries: list[int] = field(default_factory=list)  # a checksum of each one's trace
    found: int = 0
    changed: int = 0
    read_since: int = 0
    move: Move | None = None
    attempts: int = 0
    filed_by: int = 0  # the journal's line, while it lies where we put it
    noticed_in: str = ""  # where the user has moved it, until that is learned
    noticed_at: int = 0
    held: bool = False

    @property
    def live(self) -> list[Copy]:
        return [copy for copy in self.copies if not copy.flags & DELETED]

    @classmethod
    def parsed(cls, text: str) -> Self:
        message = cls(**orjson.loads(text))
        message.stage = Stage(message.stage)
        message.copies = [Copy(*copy) for copy in message.copies]
        if message.move:
            copies, *rest = message.move
            message.move = Move._make([[Copy(*copy) for copy in copies], *rest])
        return message


@dataclass
class MailboxState:
    number: int
    started: int
    seeding: bool  # the model was empty at the first start, so old mail is learned
    surveyed: bool = False  # the first start has seen every folder
    cursors: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)  # those that the server has marked
    burst_started: int = 0
    burst_moves: int = 0
    paused_until: int = 0
    holder: str = ""
    heartbeat: int = 0

    @classmethod
    def parsed(cls, text: str) -> Self:
        return cls(**orjson.loads(text))


def as_text(record: Message | MailboxState) -> str:
    return orjson.dumps(record, default=list).decode()
