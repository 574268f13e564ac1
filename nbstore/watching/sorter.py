"""Working through the agenda: each step is decided, then written down, and only then done."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nbstore.classifiers.judge import Judge
from nbstore.classifiers.numbered import NumberedBags
from nbstore.clock import SECOND, now
from nbstore.documents.kinds import read_delivered
from nbstore.errors import DocumentError
from nbstore.ledger.entry import CORRECTION
from nbstore.sources.evidence import Evidence
from nbstore.sources.folder_names import INBOX
from nbstore.watching import journal, unlearning
from nbstore.watching.filing import folder_for
from nbstore.watching.journal import UNSURE, Action, Decision, State
from nbstore.watching.letters import Letter
from nbstore.watching.mailbox import RefusedError
from nbstore.watching.rounds import Round
from nbstore.watching.rules import Rules
from nbstore.watching.steps import Do, Policy, Situation, Step
from nbstore.watching.teaching import Taught, Teacher
from nbstore.watching.tracking import Request, Tracker, Work
from nbstore.watching.watched import Move

log = logging.getLogger("nbstore.watch")
_UNREAD_RETRY = 300 * SECOND  # sooner if it was only renamed, since that is a change
_CLUES = 5


class Sorter:
    def __init__(
        self,
        round: Round,
        judge: Judge,
        teacher: Teacher,
        report: Callable[[Decision], None],
        *,
        dry_run: bool,
    ) -> None:
        self._round, self._judge, self._teacher = round, judge, teacher
        self._report, self._dry_run = report, dry_run
        self._letters: dict[str, Letter] = {}

    def run(self, policy: Policy, *, requests_only: bool = False) -> bool:
        """Take every step that is due. True if there is a move whose outcome has to be seen."""
        round, moment, moved = self._round, now(), False
        state = round.records.state
        rules = Rules(Situation(round.layout, state, policy, round.mailbox.same_copy, moment))
        while True:
            round.check_stop()
            with round.records.reading() as tracker:
                work = tracker.work(None if requests_only else moment)
                messages = tracker.messages(work.ids) if work.ids else {}
            if not work.ids:
                return moved
            if any(request in (Request.ACCEPT, Request.DISCARD) for _, request in work.requests):
                state.resume()
            requests = defaultdict(set)
            for id, request in work.requests:
                requests[id].add(request)
            steps = [rules.decide(message, requests[id]) for id, message in messages.items()]
            moves = self._take(rules, steps, work)
            moved = moved or bool(moves)
            if any(line.action == Action.RESTORE for line in moves):
                return True  # they are due at once, and must not be decided before they are seen

    def _take(self, rules: Rules, steps: list[Step], work: Work) -> list[Decision]:
        round = self._round
        unread = self._read([step for step in steps if step.do not in (Do.NOTHING, Do.DROP)])
        ready = {step.message.id: step for step in steps if step.message.id not in unread}
        lines = self._sort([step for step in ready.values() if step.do is Do.SORT])
        lines += filter(None, map(self._other_line, ready.values()))
        learning = [step for step in ready.values() if step.do in (Do.LEARN, Do.SEED)]
        lessons = self._teacher.prepare(round, learning, self._letters)

        with round.records.writing() as tracker:
            session = tracker.session
            session.withhold({step.message.id: () for step in learning})
            lines += map(self._lesson_line, self._teacher.learn(round, session, lessons))
            lines = journal.append(session, lines)
            moves = [line for line in lines if line.target]
            for line in [] if self._dry_run else moves:
                _plan(ready[line.id], line)
            _store(tracker, rules, list(ready.values()), work)
            tracker.schedule((now() + _UNREAD_RETRY, id) for id in unread)
            tracker.ask((line.id, Request.LOOK) for line in moves if line.action == Action.RESTORE)
            self._take_back_rescues(tracker, {id for step in steps for id in step.no_rescues})

        for line in lines:
            if self._dry_run or not line.target:
                self._report(line)
        if not self._dry_run:
            self._move(moves, ready)
        return moves

    def _take_back_rescues(self, tracker: Tracker, ids: set[str]) -> None:
        if ids and not self._dry_run:
            lines = journal.with_reason(tracker.session, str(Evidence.RESCUED))
            rescues = [line for line in lines if line.id in ids]
            unlearning.take_back(tracker, unlearning.standing(tracker.session, rescues))

    def _read(self, steps: list[Step]) -> set[str]:
        """Get these steps' letters, and return the ids of those that cannot be had for now."""
        round = self._round
        self._letters = round.spool.get(step.message.id for step in steps)
        wanted: dict[str, dict[str, str]] = defaultdict(dict)
        for step in steps:
            if step.letter:
                self._letters[step.message.id] = step.letter
            elif step.message.id not in self._letters and step.copies:
                wanted[step.copies[0].folder][step.copies[0].key] = step.message.id
        for folder, ids in wanted.items():
            facts = {each.key: each for each in round.mailbox.facts(folder, ids)}
            for key, raw in round.mailbox.fetch(folder, {k: f.size for k, f in facts.items()}):
                with suppress(DocumentError):
                    if isinstance(raw, bytes):
                        mail = read_delivered(raw)
                        self._letters[ids[key]] = Letter.of(
                            mail, facts[key].modified, round.settings
                        )
        for step in steps:
            if step.do is Do.NOTICE and step.message.correction:
                step.message.correction.letter = self._letters.get(step.message.id)
        return {step.message.id for step in steps} - self._letters.keys()

    def _line(self, step: Step, action: Action, reason: str, **more: Any) -> Decision:
        letter, is_planned = self._letters[step.message.id], more.get("target") or self._dry_run
        state = State.PLANNED if is_planned else State.DONE
        line = Decision(
            time=now() // SECOND,
            mailbox=self._round.records.name,
            id=step.message.id,
            action=str(action),
            state=str(state),
            folder=step.folder or step.copies[0].folder,
            reason=reason,
            sender=letter.sender,
            subject=letter.subject,
        )
        return line._replace(**more)

    def _other_line(self, step: Step) -> Decision | None:
        if step.do is Do.RESTORE:
            return self._line(step, Action.RESTORE, "undo", target=INBOX)
        if step.do is Do.HOLD:
            category = self._teacher.lesson(self._round, step).category
            reason = f"{step.evidence} among too many others"
            return self._line(step, Action.HOLD, reason, category=category)
        return None

    def _lesson_line(self, taught: Taught) -> Decision:
        step, entry, former = taught
        line = self._line(
            step, Action.LEARN, str(step.evidence), category=entry.category, origin=entry.origin
        )
        return (
            line._replace(former_category=former.category, former_origin=former.origin)
            if former
            else line
        )

    def _sort(self, steps: list[Step]) -> list[Decision]:
        if not steps:
            return []
        round, ids = self._round, [step.message.id for step in steps]
        documents = [self._letters[id].document for id in ids]
        bags, senders = NumberedBags([d.bag for d in documents]), [d.sender for d in documents]
        verdicts = self._judge.verdicts_on_bags(bags, senders, round.settings)
        with self._judge.access.reading() as session:
            learned = session.entries(ids, features=False)
        corrected = {id: e.category for id, e in learned.items() if e.origin == CORRECTION}
        targets = {c: folder_for(round.layout, c) for c in {v.category for v in verdicts} if c}
        lines = []
        for step, document, verdict in zip(steps, documents, verdicts, strict=True):
            category, action, more = verdict.category, Action.LEAVE, dict[str, Any]()
            if category is None:
                reason = verdict.reason if verdict.spared else f"{UNSURE}{verdict.reason}"
            elif corrected.get(step.message.id, category) != category:
                reason = f"corrected earlier to {corrected[step.message.id]}"
            elif targets[category] is None:
                reason = "no folder is mapped to this category; set folder.FOLDER to file it"
            else:
                reason = f"sure by {verdict.method}"
                if targets[category] != INBOX:
                    clues = self._judge.deciding_features(document.bag, _CLUES)
                    action, more = Action.MOVE, {"target": targets[category], "clues": tuple(clues)}
            score = verdict.score if verdict.best else None
            lines.append(
                self._line(step, action, reason or "", category=verdict.best, score=score, **more)
            )
        return lines

    def _move(self, lines: list[Decision], steps: dict[str, Step]) -> None:
        routes = defaultdict(list)
        for line in lines:
            routes[line.folder, line.target or INBOX].append(line)
        for (folder, target), group in routes.items():
            keys = [c.key for line in group for c in steps[line.id].copies if c.folder == folder]
            try:
                gone = self._round.mailbox.move(folder, keys, target)
            except RefusedError as error:
                log.warning("%s: cannot move mail to %r: %s", group[0].mailbox, target, error)
            else:
                for line in group:
                    if not all(copy.key in gone for copy in steps[line.id].copies):
                        self._report(line._replace(state=str(State.DONE)))


def _plan(step: Step, line: Decision) -> None:
    """A later round sees whether the move was made, whatever happens to this process."""
    message = step.message
    message.move = Move(step.copies, line.target or INBOX, line.number, now())
    message.attempts += 1
    step.again = now() + 1


def _store(tracker: Tracker, rules: Rules, steps: list[Step], work: Work) -> None:
    kept = [step.message for step in steps if step.do is not Do.DROP]
    dropped = [step.message.id for step in steps if step.do is Do.DROP]
    doubts = {message.id: rules.doubted(message) for message in kept}
    tracker.session.withhold(doubts | {id: set() for id in dropped})
    journal.set_states(tracker.session, (line for step in steps for line in step.lines))
    tracker.put_messages(kept)
    tracker.delete_messages(dropped)
    tracker.note_held(kept)
    tracker.finish(work)
    tracker.schedule((step.again, step.message.id) for step in steps if step.again is not None)
