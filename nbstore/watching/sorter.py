"""Working through the agenda: each step is decided, then written down, and only then done."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress

from nbstore.classifiers.judge import Judge
from nbstore.classifiers.numbered import NumberedBags
from nbstore.clock import SECOND, now
from nbstore.documents.kinds import read_delivered
from nbstore.errors import DocumentError
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import CORRECTION, IMPORT, Labelled, Outcome
from nbstore.sources.folder_names import INBOX
from nbstore.watching import journal
from nbstore.watching.journal import Action, Decision, State
from nbstore.watching.letters import Letter
from nbstore.watching.mailbox import RefusedError
from nbstore.watching.observing import Round
from nbstore.watching.rules import Do, Policy, Rules, Step
from nbstore.watching.tracking import ACCEPT, DISCARD, HELD, UNDO, Tracker
from nbstore.watching.watched import Move

log = logging.getLogger("nbstore.watch")
_UNREAD_RETRY = 3600 * SECOND  # sooner if it was only renamed, since that is a change
_LEARNING = (Do.CORRECT, Do.VOTE, Do.SEED)


class Sorter:
    def __init__(
        self,
        round: Round,
        judge: Judge,
        policy: Policy,
        report: Callable[[Decision], None],
        *,
        dry_run: bool,
    ) -> None:
        self._round, self._judge, self._policy = round, judge, policy
        self._report, self._dry_run = report, dry_run
        self._letters: dict[str, Letter] = {}
        self.seeded = Counter[str]()

    def run(self, *, requests_only: bool = False) -> bool:
        """Take every step that is due. True if there is a move whose outcome has to be seen."""
        round, moment, moved = self._round, now(), False
        state = round.records.state
        rules = Rules(round.layout, state, self._policy, round.mailbox.same_copy, moment)
        while True:
            round.check_stop()
            with round.records.reading() as tracker:
                due = tracker.due(DISCARD if requests_only else moment)
                messages = tracker.messages(id for _, id in due) if due else {}
            if not due:
                return moved
            requests = defaultdict(set)
            for when, id in due:
                requests[id].add(when)
                if when in (ACCEPT, DISCARD):
                    state.paused_until = state.burst_moves = 0
            was_held = [id for id, message in messages.items() if message.held]
            steps = [rules.decide(message, requests[id]) for id, message in messages.items()]
            moves = self._take(rules, steps, due, was_held)
            moved = moved or bool(moves)
            if any(line.action == Action.RESTORE for line in moves):
                return True  # they are due at once, and must not be decided before they are seen

    def _take(
        self, rules: Rules, steps: list[Step], due: list[tuple[int, str]], was_held: list[str]
    ) -> list[Decision]:
        self._read([step for step in steps if step.do not in (Do.NOTHING, Do.DROP)])
        ready = [s for s in steps if s.do in (Do.NOTHING, Do.DROP) or s.message.id in self._letters]
        unread = {step.message.id for step in steps} - {step.message.id for step in ready}
        lines = self._sort([step for step in ready if step.do is Do.SORT])
        for step in ready:
            if step.do is Do.RESTORE:
                lines.append(self._line(step, Action.RESTORE, "undo", target=INBOX))
            elif step.do is Do.HOLD:
                lines.append(self._line(step, Action.HOLD, step.reason, self._category(step)))

        by_id = {step.message.id: step for step in ready}
        with self._round.records.writing() as tracker:
            tracker.session.withhold(
                {s.message.id: () if s.do is Do.DROP else rules.doubted(s.message) for s in ready}
            )
            lines += self._learn(tracker, [step for step in ready if step.do in _LEARNING])
            lines = journal.append(tracker.session, lines)
            journal.set_states(tracker.session, (line for s in ready for line in s.lines))
            moves = [line for line in lines if line.target]
            for line in [] if self._dry_run else moves:
                _plan(by_id[line.id], line)
            tracker.session.withhold({d.id: rules.doubted(by_id[d.id].message) for d in moves})
            tracker.put_messages(step.message for step in ready if step.do is not Do.DROP)
            tracker.delete_messages(step.message.id for step in ready if step.do is Do.DROP)
            tracker.unschedule(due + [(HELD, id) for id in was_held if id in by_id])
            tracker.schedule((HELD, id) for id, step in by_id.items() if step.message.held)
            tracker.schedule((s.again, id) for id, s in by_id.items() if s.again is not None)
            tracker.schedule((now() + _UNREAD_RETRY, id) for id in unread)

        for line in lines:
            if self._dry_run or not line.target:
                self._report(line)
        if not self._dry_run:
            self._move(moves, by_id)
        return moves

    def _read(self, steps: list[Step]) -> None:
        round = self._round
        self._letters = round.spool.get(step.message.id for step in steps)
        wanted: dict[str, dict[str, str]] = defaultdict(dict)
        for step in steps:
            if step.message.id not in self._letters:
                wanted[step.copies[0].folder][step.copies[0].key] = step.message.id
        for folder, ids in wanted.items():
            for key, raw, arrived, _ in round.mailbox.fetch(folder, ids):
                with suppress(DocumentError):
                    if isinstance(raw, bytes):
                        self._letters[ids[key]] = Letter.of(
                            read_delivered(raw), arrived, round.settings
                        )

    def _category(self, step: Step) -> str | None:
        return self._round.layout.category(step.copies[0].folder)

    def _line(
        self,
        step: Step,
        action: Action,
        reason: str,
        category: str | None = None,
        score: float | None = None,
        target: str | None = None,
    ) -> Decision:
        id, letter = step.message.id, self._letters[step.message.id]
        state = State.PLANNED if target or self._dry_run else State.DONE
        what = id, str(action), str(state), step.copies[0].folder, target, category, score, reason
        name = self._round.records.name
        return Decision(0, now() // SECOND, name, *what, letter.sender, letter.subject)

    def _sort(self, steps: list[Step]) -> list[Decision]:
        if not steps:
            return []
        ids = [step.message.id for step in steps]
        bags = [self._letters[id].document.bag for id in ids]
        verdicts = self._judge.verdicts_on_bags(NumberedBags(bags), self._round.settings)
        with self._judge.access.reading() as session:
            learned = session.entries(ids, features=False)
        corrected = {id: e.category for id, e in learned.items() if e.origin == CORRECTION}
        targets = {c: self._round.layout.folder_for(c) for v in verdicts if (c := v.category)}
        lines = []
        for step, verdict in zip(steps, verdicts, strict=True):
            category, target = verdict.category, None
            if category is None:
                reason = f"unsure: {verdict.reason}"
            elif corrected.get(step.message.id, category) != category:
                reason = f"corrected earlier to {corrected[step.message.id]}"
            elif targets[category] is None:
                reason = "no folder can have this category's name; set folder.FOLDER for it"
            else:
                reason = f"sure by {verdict.method}"
                target = None if targets[category] == INBOX else targets[category]
            action = Action.MOVE if target else Action.LEAVE
            score = verdict.score if verdict.best else None
            lines.append(self._line(step, action, reason, verdict.best, score, target))
        return lines

    def _learn(self, tracker: Tracker, steps: list[Step]) -> list[Decision]:
        batch, voters = Batch(None if self._dry_run else self._round.settings), []
        for step in steps:
            if category := self._category(step):
                letter = self._letters[step.message.id]
                origin = CORRECTION if step.do is Do.CORRECT else IMPORT
                source = f"{self._round.records.name} {step.copies[0].folder}"
                batch.add(Labelled(letter.document, category, origin, source), letter.document.bag)
                voters.append(step)
        if not voters:
            return []
        outcomes: list[Outcome]
        if self._dry_run:
            with self._judge.access.reading() as session:
                foreseen = session.preview(batch)
            outcomes = [Outcome.LEARNED if o is Outcome.UNCONFIRMED else o for o in foreseen]
        else:
            outcomes = tracker.session.learn(batch)
        lines = []
        for step, entry, outcome in zip(voters, batch.entries, outcomes, strict=True):
            if step.do is Do.SEED:
                self.seeded[entry.category] += outcome is Outcome.LEARNED
            elif step.do is Do.CORRECT or outcome in (Outcome.LEARNED, Outcome.MOVED):
                lines.append(self._line(step, Action.LEARN, step.reason, entry.category))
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
    step.again = UNDO if line.action == Action.RESTORE else now() + 1
