"""What follows from where a message lies and how it got there. No input or output."""

from collections.abc import Collection

from nbstore.clock import SECOND
from nbstore.ledger.entry import strength
from nbstore.sources import evidence
from nbstore.sources.evidence import Evidence, Flag
from nbstore.sources.folder_names import INBOX
from nbstore.sources.layout import Purpose
from nbstore.watching.corrections import JUNK_WAIT, REMEMBERED, Corrections, flags_of
from nbstore.watching.journal import State
from nbstore.watching.steps import Do, Situation, Step
from nbstore.watching.tracking import Request
from nbstore.watching.watched import Message, Stage

_QUICK_ATTEMPTS = 3


class Rules:
    def __init__(self, situation: Situation) -> None:
        self._layout, self._policy, self._now = situation.layout, situation.policy, situation.now
        self._same_copy = situation.same_copy
        self._corrections = Corrections(situation)

    def decide(self, message: Message, requests: Collection[Request]) -> Step:
        """Bring the message's record up to date, and say what is to be done."""
        step = Step(message, message.live)
        if Request.IGNORE in requests:
            message.is_ignored, message.correction = True, None
        if step.copies and message.move and not self._follow_move(step):
            return step
        if message.stage is Stage.AGAIN and self._sort(step):
            return step

        was_valued = (message.flags or 0) & Flag.VALUED
        self._corrections.notice(step)
        if message.correction and (step.copies or message.correction.letter):
            message.stage = Stage.FILED
            self._corrections.decide(step, requests)
        elif not step.copies:
            self._gone(step)
        elif len({self._layout[copy.folder].category for copy in step.copies}) > 1:
            message.stage = Stage.FILED
        else:
            if flags_of(step.copies) & Flag.VALUED and not was_valued and not requests:
                message.is_ignored = False
            self._at_home(step, requests)
        return step

    def doubted(self, message: Message) -> set[str]:
        """The categories that its folders stand for, and that an import must not give it."""
        folders = {*message.homes, *(copy.folder for copy in message.live)}
        if message.move:
            folders.add(message.move.target)
        categories = {name for folder in folders if (name := self._layout[folder].category)}
        is_weighed = message.weighed_as and not message.is_ignored
        return set() if is_weighed and len(categories) == 1 else categories

    def _gone(self, step: Step) -> None:
        step.message.correction = None
        if not step.message.copies:
            step.again = step.message.changed + REMEMBERED
            if self._now >= step.again:
                step.do, step.again = Do.DROP, None

    def _follow_move(self, step: Step) -> bool:
        """See what became of our own move. False if there is nothing more to decide."""
        message, move = step.message, step.message.move
        assert move is not None
        stayed = [
            copy
            for copy in step.copies
            if any(
                c.folder == copy.folder and self._same_copy(c.key, copy.key) for c in move.copies
            )
        ]
        restoring = move.target == INBOX
        if not stayed:
            step.lines.append((move.line, State.DONE))
            if restoring:
                step.lines.append((message.filed_by, State.UNDONE))
            left = {copy.folder for copy in move.copies}
            message.homes = sorted({*message.homes, move.target} - left)
            message.filed_by = 0 if restoring else move.line
            message.moved_from = "" if restoring else move.copies[0].key
            message.move, message.attempts = None, 0
            message.start_anew()
            return True

        if message.attempts >= _QUICK_ATTEMPTS:
            delay = 60 * SECOND << min(message.attempts - _QUICK_ATTEMPTS, 10)
            if move.planned <= self._now < move.planned + delay:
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
        if not waiting or flags_of(waiting) & (Flag.READ | Flag.VALUED):  # the user was quicker
            return False
        step.do, step.copies = Do.SORT, waiting
        return True

    def _at_home(self, step: Step, requests: Collection[Request]) -> None:
        """It lies in the category in which it was delivered or last settled."""
        message = step.message
        folders = {copy.folder for copy in step.copies}
        if folders.isdisjoint(message.homes) and INBOX not in folders:
            message.is_placed = True  # archived, or filed
        if folders.isdisjoint(message.homes):
            message.filed_by = 0
        message.homes, message.was_gone = sorted(folders & set(message.homes) or folders), False
        if Request.UNDO in requests and message.filed_by:
            step.do = Do.RESTORE
        elif not (message.stage is Stage.NEW and self._sort(step)):
            self._weigh(step)
            message.stage = Stage.FILED

    def _weigh(self, step: Step) -> None:
        """Put forward what it teaches by lying there, once it has lain long enough."""
        message = step.message
        step.evidence, step.folder = self._best_evidence(step)
        if step.evidence is None:
            message.is_placed, message.waiting_since = False, 0
            return
        origin = evidence.origin_of(step.evidence)
        is_news = not message.weighed_as or strength(origin) > strength(message.weighed_as)
        if message.is_ignored or not is_news:
            return
        if not message.is_placed and step.evidence is not Evidence.VALUED:
            # People open spam too, just before they delete it, and they look in Junk only at times.
            wait = JUNK_WAIT if step.evidence is Evidence.IN_JUNK else self._policy.kept_after
            message.waiting_since = min(message.waiting_since or self._now, self._now)
            if self._now < message.waiting_since + wait:
                step.again = message.waiting_since + wait
                return
        step.do = Do.SEED if message.stage is Stage.OLD else Do.LEARN
        message.weighed_as = origin

    def _best_evidence(self, step: Step) -> tuple[Evidence | None, str]:
        found = []
        for folder, _, flags in step.copies:
            purpose = self._layout[folder].purpose
            is_ours = purpose is Purpose.MAPPED and not step.message.is_placed
            if seen := evidence.of_a_look(purpose, flags, is_ours=is_ours):
                found.append((seen, folder))
        return max(
            found, key=lambda pair: strength(evidence.origin_of(pair[0])), default=(None, "")
        )
