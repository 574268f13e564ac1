"""What follows from where a message lies and how it got there. No input or output."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from nbstore.clock import DAY, SECOND
from nbstore.sources.folder_names import INBOX, JUNK
from nbstore.watching.journal import State
from nbstore.watching.layout import Layout
from nbstore.watching.tracking import ACCEPT, DISCARD, UNDO
from nbstore.watching.watched import SEEN, VALUED, Copy, MailboxState, Message, Stage

# A message that has left is remembered for longer than Trash usually keeps it.
REMEMBERED = 90 * DAY
_BURST, _PAUSE = 60 * SECOND, 600 * SECOND
_QUICK_ATTEMPTS = 3


class Do(Enum):
    NOTHING = auto()
    SORT = auto()
    RESTORE = auto()
    CORRECT = auto()  # learn it as the user's correction
    VOTE = auto()  # learn it, unless a correction says otherwise
    SEED = auto()  # a vote at the first start, of which there are too many for the journal
    HOLD = auto()
    DROP = auto()  # its record


@dataclass
class Step:
    message: Message  # as it is to be stored
    do: Do = Do.NOTHING
    copies: list[Copy] = field(default_factory=list)  # to read or move
    reason: str = ""
    again: int | None = None  # when to decide once more
    lines: list[tuple[int, State]] = field(default_factory=list)  # of the journal, to update


@dataclass(frozen=True)
class Policy:
    kept_after: int
    max_moves: int
    settling: int  # a correction waits this long, to show whether it is one of very many


@dataclass(frozen=True)
class Rules:
    layout: Layout
    state: MailboxState
    policy: Policy
    same_copy: Callable[[str, str], bool]
    now: int

    def decide(self, message: Message, requests: Collection[int]) -> Step:
        """Bring the message's record up to date, and say what is to be done."""
        step = Step(message, copies=message.live)
        if not step.copies:
            message.held = False
            if not message.copies:
                step.again = message.changed + REMEMBERED
                if self.now >= step.again:
                    step.do, step.again = Do.DROP, None
            return step
        if message.move and not self._follow_move(step):
            return step
        if message.stage is Stage.AGAIN and self._sort(step):
            return step
        if len({self.layout.category(copy.folder) for copy in step.copies}) > 1:
            # A client that copies now and deletes later will show what it meant.
            message.held = False
            if message.stage in (Stage.NEW, Stage.OLD):
                message.stage = Stage.FILED
            return step

        category = self.layout.category(step.copies[0].folder)
        if category not in map(self.layout.category, message.homes):
            self._moved_by_user(step, requests)
        else:
            self._at_home(step, requests)
        return step

    def doubted(self, message: Message) -> set[str]:
        """The categories that its folders stand for, unless that is by the user's choice."""
        folders = {*message.homes, *(copy.folder for copy in message.live)}
        if message.move:
            folders.add(message.move.target)
        categories = set(filter(None, map(self.layout.category, folders)))
        return set() if message.stage is Stage.CONFIRMED and len(categories) == 1 else categories

    def _follow_move(self, step: Step) -> bool:
        """See what became of our own move. False if there is nothing more to decide."""
        message, move = step.message, step.message.move
        assert move is not None
        stayed = [
            copy
            for copy in step.copies
            if any(c.folder == copy.folder and self.same_copy(c.key, copy.key) for c in move.copies)
        ]
        restoring = move.target == INBOX
        if not stayed:
            step.lines.append((move.line, State.DONE))
            if restoring:
                step.lines.append((message.filed_by, State.UNDONE))
            left = {copy.folder for copy in move.copies}
            message.homes = sorted({*message.homes, move.target} - left)
            message.filed_by = 0 if restoring else move.line
            message.move, message.attempts, message.read_since = None, 0, 0
            return True

        if message.attempts >= _QUICK_ATTEMPTS:
            delay = 60 * SECOND << min(message.attempts - _QUICK_ATTEMPTS, 10)
            if self.now < move.planned + delay:
                step.again = move.planned + delay
                return False
        step.lines.append((move.line, State.FAILED))
        message.move = None
        if restoring:
            step.do, step.copies = Do.RESTORE, stayed
            return False
        # If the server copied it and then failed, a second move would make a second copy.
        half_done = any(copy.folder == move.target for copy in step.copies)
        message.homes = sorted({*message.homes, move.target} if half_done else message.homes)
        message.stage = Stage.FILED if half_done else Stage.NEW
        return True

    def _sort(self, step: Step) -> bool:
        step.message.stage = Stage.FILED
        waiting = [copy for copy in step.copies if copy.folder == INBOX]
        if not waiting or any(copy.flags for copy in waiting):  # the user has got to it first
            return False
        step.do, step.copies = Do.SORT, waiting
        return True

    def _moved_by_user(self, step: Step, requests: Collection[int]) -> None:
        message, folder = step.message, step.copies[0].folder
        if message.noticed_in != folder:
            message.noticed_in, message.noticed_at, message.held = folder, self.now, False
            self._count_move()
            step.again = self.now + self.policy.settling + 1
        elif message.held and DISCARD in requests:
            self._settle(step, Stage.IGNORED)
        elif message.held and ACCEPT not in requests:
            return
        elif not message.held and message.noticed_at <= self.state.paused_until:
            message.held = True
            step.do, step.reason = Do.HOLD, f"moved from {message.homes[0]} among too many others"
        elif not message.held and self.now <= message.noticed_at + self.policy.settling:
            step.again = message.noticed_at + self.policy.settling + 1
        else:
            step.do, step.reason = Do.CORRECT, f"moved from {message.homes[0]}"
            self._settle(step, Stage.CONFIRMED)

    def _count_move(self) -> None:
        state = self.state
        if self.now > state.burst_started + _BURST:
            state.burst_started, state.burst_moves = self.now, 0
        state.burst_moves += 1
        if state.burst_moves > self.policy.max_moves:
            state.paused_until = self.now + _PAUSE

    def _settle(self, step: Step, stage: Stage) -> None:
        message = step.message
        folders = {copy.folder for copy in step.copies}
        unmoved = folders & set(message.homes)
        if not unmoved:
            message.filed_by = 0
        message.homes, message.stage = sorted(unmoved or folders), stage
        message.noticed_in, message.noticed_at, message.held = "", 0, False

    def _at_home(self, step: Step, requests: Collection[int]) -> None:
        """It lies in the category in which it was delivered or last settled."""
        message = step.message
        folders = {copy.folder for copy in step.copies}
        archived = INBOX in message.homes and not folders & set(message.homes)
        self._settle(step, message.stage)
        if message.stage is Stage.OLD:
            self._old(step)
        elif UNDO in requests and message.filed_by:
            step.do = Do.RESTORE
        elif message.stage is Stage.NEW and self._sort(step):
            return
        elif message.stage is Stage.FILED and JUNK not in map(self.layout.role, folders):
            step.reason = "archived" if archived else self._sign_of_approval(step)
            if step.reason:
                step.do, message.stage = Do.VOTE, Stage.CONFIRMED

    def _old(self, step: Step) -> None:
        message, layout = step.message, self.layout
        if all(copy.folder == INBOX and not copy.flags for copy in step.copies):
            message.stage = Stage.FILED
            return
        message.stage = Stage.CONFIRMED
        if self.state.seeding and any(layout.is_mapped(copy.folder) for copy in step.copies):
            step.do = Do.SEED

    def _sign_of_approval(self, step: Step) -> str:
        message = step.message
        if any(copy.flags & VALUED for copy in step.copies):
            return "answered or flagged"
        if not any(copy.flags & SEEN for copy in step.copies):
            message.read_since = 0
            return ""
        # People open spam too, just before they delete it.
        message.read_since = message.read_since or self.now
        if self.now < message.read_since + self.policy.kept_after:
            step.again = message.read_since + self.policy.kept_after
            return ""
        return "read and kept"
