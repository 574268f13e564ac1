"""What the watcher remembers of a mailbox and of each message. Times are Unix microseconds."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

import orjson

from nbstore.clock import SECOND
from nbstore.documents.kinds import Features
from nbstore.sources.evidence import Evidence, Flag
from nbstore.watching.letters import Letter

_BURST = 60 * SECOND
_PAUSE = 600 * SECOND


class Stage(StrEnum):
    NEW = "new"  # just delivered
    AGAIN = "again"  # just delivered, and not for the first time
    OLD = "old"  # found at the first start
    FILED = "filed"  # any other, and each of these once it has been decided on


class Copy(NamedTuple):
    """A message in one folder. `key` is its file name or UID there."""

    folder: str
    key: str
    flags: int


class Place(NamedTuple):
    """What lies under a key. `id` is "" unless the message has been read."""

    copy: Copy
    id: str = ""
    modified: int = 0  # in Unix seconds; a move keeps this and the size
    size: int = 0
    awaited: Stage | None = None  # if it has yet to be read: the stage at which it was found


class Move(NamedTuple):
    """A move of ours that is in the journal, and that the mailbox has not shown done yet."""

    copies: list[Copy]
    target: str
    line: int
    planned: int


@dataclass
class Correction:
    """One that has been noticed and not learned yet. Its letter outlasts the mail."""

    evidence: Evidence
    folder: str
    noticed: int
    letter: Letter | None = None
    is_held: bool = False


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

    # Our own moves.
    move: Move | None = None
    attempts: int = 0
    filed_by: int = 0  # the journal's line, while it lies where we put it
    moved_from: str = ""  # its key in the inbox, under which only a backup brings it back

    # The user's.
    correction: Correction | None = None
    flags: int | None = None  # at the last decision
    was_gone: bool = False
    passed_to: str = ""  # a folder of unknown purpose, where it counts as deleted from Junk

    # What it teaches by lying at home.
    is_placed: bool = False  # by the user, so there is nothing to wait for
    waiting_since: int = 0
    weighed_as: str = ""  # the strongest origin for which it has been put forward
    is_ignored: bool = False

    @property
    def live(self) -> list[Copy]:
        return [copy for copy in self.copies if not copy.flags & Flag.DELETED]

    def start_anew(self) -> None:
        """Where it lies has come to mean something else."""
        self.is_placed = self.is_ignored = False
        self.waiting_since, self.weighed_as, self.flags = 0, "", None

    @classmethod
    def parsed(cls, text: str) -> Self:
        stored = orjson.loads(text)
        message = cls(**stored)
        message.stage = Stage(message.stage)
        message.copies = [Copy(*copy) for copy in message.copies]
        if message.move:
            copies, *rest = message.move
            message.move = Move._make([[Copy(*copy) for copy in copies], *rest])
        if message.correction:
            correction = message.correction = Correction(**stored["correction"])
            correction.evidence = Evidence(correction.evidence)
            if correction.letter:
                document, *rest = correction.letter
                correction.letter = Letter._make([Features(*document), *rest])
        return message


@dataclass
class FolderState:
    cursor: str = ""
    size: int = 0
    purpose: str = ""  # at the last round
    is_awaited: bool = False  # it was there at the first start, and has not been listed yet
    # How much of its mail has looked good, and how much like spam.
    good: int = 0
    spam: int = 0
    from_junk: dict[str, int] = field(default_factory=dict)  # the last few ids, and when they came


@dataclass
class Burst:
    """How often something has happened within a minute."""

    started: int = 0
    count: int = 0

    def add(self, now: int) -> int:
        if not self.started <= now <= self.started + _BURST:
            self.started, self.count = now, 0
        self.count += 1
        return self.count


@dataclass
class MailboxState:
    number: int
    model: str  # its name when it was last watching
    started: int
    was_trained: bool  # at the first start, so that mail that has just come can be sorted
    is_surveyed: bool = False  # the first start has asked for every folder's listing
    newest: int = 0  # when the inbox's newest mail had arrived at the first start
    folders: dict[str, FolderState] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)  # those that the server has marked
    corrections: Burst = field(default_factory=Burst)
    returns: Burst = field(default_factory=Burst)  # of mail that may have come from a backup
    paused_until: int = 0  # a correction that is noticed up to then is held
    holder: str = ""
    heartbeat: int = 0

    def pause(self, now: int) -> None:
        self.paused_until = now + _PAUSE

    def resume(self) -> None:
        self.paused_until, self.corrections, self.returns = 0, Burst(), Burst()

    @classmethod
    def parsed(cls, text: str) -> Self:
        stored = orjson.loads(text)
        stored["folders"] = {name: FolderState(**each) for name, each in stored["folders"].items()}
        bursts = {name: Burst(**stored.get(name, {})) for name in ("corrections", "returns")}
        return cls(**stored | bursts)


def as_text(record: Message | MailboxState) -> str:
    return orjson.dumps(record, default=list).decode()
