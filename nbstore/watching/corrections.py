"""Telling the user's corrections from deletions, renamed folders and backups."""

from collections.abc import Collection

from nbstore.clock import DAY
from nbstore.ledger.entry import CORRECTION, WEAK
from nbstore.sources import evidence
from nbstore.sources.evidence import Evidence
from nbstore.sources.folder_names import INBOX
from nbstore.sources.home import has_known_purpose
from nbstore.sources.layout import Purpose
from nbstore.watching.steps import Do, Situation, Step
from nbstore.watching.tracking import Request
from nbstore.watching.watched import Copy, Correction, FolderState, Message

# False alarms are rare. More than this many that come back in a minute, by anything but a plain
# move, are taken for a backup. More than this many in a month that go to one folder are deleted.
FEW, _MONTH = 3, 30 * DAY
_GOOD_PER_SPAM = 20  # in a folder that is known to hold good mail
JUNK_WAIT = 3 * DAY  # time for the user to rescue a false alarm
REMEMBERED = 90 * DAY  # longer than Trash usually keeps mail
_MOVES = (Evidence.JUNKED, Evidence.RESCUED, Evidence.REFILED)


def is_wastebasket(folder: FolderState, now: int) -> bool:
    return sum(time > now - _MONTH for time in folder.from_junk.values()) > FEW


def flags_of(copies: list[Copy]) -> int:
    flags = 0
    for copy in copies:
        flags |= copy.flags
    return flags


class Corrections:
    def __init__(self, situation: Situation) -> None:
        self._layout, self._state = situation.layout, situation.state
        self._policy, self._now = situation.policy, situation.now
        self._same_copy = situation.same_copy

    def notice(self, step: Step) -> None:
        """Bring the message's correction up to date with where it lies and how it is marked."""
        message = step.message
        self._follow_out_of_junk(step)
        homes = {self._layout[home].category for home in message.homes}
        away = [copy for copy in step.copies if self._layout[copy.folder].category not in homes]
        if away:
            self._notice_move(step, away)
        elif step.copies:
            if message.correction and message.correction.evidence in _MOVES:
                message.correction = None  # it was moved back
            self._notice_flags(step)
        else:
            message.was_gone = True

    def _is_junk(self, folder: str) -> bool:
        return self._layout[folder].purpose is Purpose.JUNK

    def _follow_out_of_junk(self, step: Step) -> None:
        """Any folder of unknown purpose may be Trash. Spam that goes there counts as deleted."""
        message = step.message
        is_junked = (
            message.correction is not None and message.correction.evidence is Evidence.JUNKED
        )
        if not is_junked and not all(map(self._is_junk, message.homes)):
            return
        for copy in list(step.copies):
            folder = copy.folder
            if folder in message.homes or has_known_purpose(folder, self._layout[folder].purpose):
                continue
            if folder != message.passed_to:
                known = self._state.folders[folder]
                known.from_junk.setdefault(message.id, self._now)
                known.from_junk = dict(list(known.from_junk.items())[-FEW - 1 :])
                if is_wastebasket(known, self._now):
                    step.no_rescues += known.from_junk
                elif not is_junked and known.good >= max(FEW, _GOOD_PER_SPAM * known.spam):
                    continue
                known.spam += 1
                message.passed_to = folder
                if not is_junked:
                    message.correction = None
            step.copies.remove(copy)

    def _notice_move(self, step: Step, away: list[Copy]) -> None:
        message, folder = step.message, away[0].folder
        noticed = message.correction
        if noticed and any(copy.folder == noticed.folder for copy in away):
            folder = noticed.folder
        source, target = self._layout[message.homes[0]].purpose, self._layout[folder].purpose
        is_renamed = not message.passed_to and set(message.homes).isdisjoint(self._layout.names)
        seen = None if is_renamed else evidence.of_a_move(source, target)
        if seen and noticed and noticed.folder == folder:
            noticed.evidence = seen  # the folder's purpose may have changed
        elif seen:
            self._open(message, seen, folder)
            if self._may_be_restored(step, away) and self._state.returns.add(self._now) > FEW:
                self._state.pause(self._now)
        elif away == step.copies:
            message.correction = None
            self._leave(step, folder, weighed_as=None)

    def _may_be_restored(self, step: Step, away: list[Copy]) -> bool:
        message, (folder, key, _) = step.message, away[0]
        if folder == INBOX and message.moved_from and self._same_copy(key, message.moved_from):
            return True
        return not self._is_junk(folder) and (message.was_gone or away != step.copies)

    def _notice_flags(self, step: Step) -> None:
        message, folder = step.message, step.copies[0].folder
        before, message.flags = message.flags, flags_of(step.copies)
        # Keywords are not always carried from one folder to another.
        is_comparable = before is not None and folder in message.homes
        if is_comparable and (seen := evidence.of_new_flags(before or 0, message.flags)):
            self._open(message, seen, folder)

    def _open(self, message: Message, seen: Evidence, folder: str) -> None:
        message.correction = Correction(seen, folder, self._now)
        if self._state.corrections.add(self._now) > self._policy.max_moves:
            self._state.pause(self._now)

    def decide(self, step: Step, requests: Collection[Request]) -> None:
        """What becomes of a correction that has been noticed."""
        correction = step.message.correction
        assert correction is not None
        step.evidence, step.folder = correction.evidence, correction.folder
        step.letter = correction.letter
        settled = correction.noticed + self._policy.settling + 1
        if not correction.letter and not requests:
            step.do, step.again = Do.NOTICE, settled
        elif correction.is_held:
            self._decide_held(step, correction, requests)
        elif correction.noticed <= self._state.paused_until:
            step.do, correction.is_held = Do.HOLD, True
            step.again = correction.noticed + JUNK_WAIT
        elif self._now < settled:
            step.again = settled
        elif not self._is_also_elsewhere(step, correction):
            self._close(step, correction, CORRECTION)

    def _is_also_elsewhere(self, step: Step, correction: Correction) -> bool:
        """A client that copies now and deletes later will show what it meant."""
        category = self._layout[correction.folder].category
        return any(self._layout[copy.folder].category != category for copy in step.copies)

    def _decide_held(
        self, step: Step, correction: Correction, requests: Collection[Request]
    ) -> None:
        is_junked = correction.evidence is Evidence.JUNKED
        deadline = correction.noticed + (JUNK_WAIT if is_junked else REMEMBERED)
        if Request.ACCEPT in requests:
            self._close(step, correction, CORRECTION)
        elif Request.DISCARD not in requests and self._now < deadline:
            step.again = deadline
        elif Request.DISCARD not in requests and is_junked:
            step.evidence = Evidence.IN_JUNK
            self._close(step, correction, WEAK)
        else:
            self._close(step, correction, None)

    def _close(self, step: Step, correction: Correction, origin: str | None) -> None:
        step.message.correction = None
        step.do = Do.LEARN if origin else Do.NOTHING
        if correction.evidence in _MOVES:
            self._leave(step, correction.folder, origin)
        if not step.message.copies:
            step.again = self._now + REMEMBERED

    def _leave(self, step: Step, folder: str, weighed_as: str | None) -> None:
        """It stays where it has been moved, whether or not that has taught anything."""
        message = step.message
        # After a discarded move, a copy that was never deleted is at home too.
        message.homes = sorted({folder, *(copy.folder for copy in step.copies)})
        message.filed_by, message.was_gone = 0, False
        message.start_anew()
        message.flags = flags_of(step.copies)
        message.weighed_as, message.is_ignored = weighed_as or "", weighed_as is None
        if step.copies:
            message.passed_to = ""
