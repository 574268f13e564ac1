"""Learning what the rules have put forward, less the weak ham that may be spam."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from nbstore.bulk import review
from nbstore.classifiers.judge import Judge
from nbstore.classifiers.numbered import NumberedBags
from nbstore.clock import DAY, now
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import CORRECTION, WEAK, Entry, Labelled, Outcome
from nbstore.sources import evidence
from nbstore.sources.evidence import Lesson
from nbstore.sources.home import review_group
from nbstore.storage import Access, Session
from nbstore.watching.corrections import is_wastebasket
from nbstore.watching.letters import Letter
from nbstore.watching.rounds import Round
from nbstore.watching.steps import Do, Step

# The first spam of a new kind looks like good mail. A second look, once the user has junked more of
# it, catches a tenth of the spam that a careless user would otherwise miss.
_SECOND_LOOK = 5 * DAY
_SPAMLIKE = (Outcome.LIKE_SPAM, Outcome.DISPUTED)


class Taught(NamedTuple):
    step: Step
    entry: Entry
    former: Entry | None


class Lessons(NamedTuple):
    """What is to be learned, made ready outside the transaction."""

    steps: list[Step]
    batch: Batch
    like_spam: dict[str, list[str]]  # ids, each with the category that it is not to be given
    screened: list[str]  # the ids of the weak ham that looks good so far


class Teacher:
    """`seeded` counts by category what the first start has learned."""

    def __init__(self, access: Access, *, dry_run: bool) -> None:
        self._access, self._dry_run = access, dry_run
        self._judge = Judge(access, review.JUDGED_BY)
        self.seeded = Counter[str]()

    def lesson(self, round: Round, step: Step) -> Lesson:
        assert step.evidence is not None
        return evidence.lesson(step.evidence, round.layout[step.folder], round.layout.roles)

    def prepare(self, round: Round, steps: list[Step], letters: Mapping[str, Letter]) -> Lessons:
        lessons = Lessons([], Batch(None if self._dry_run else round.settings), {}, [])
        taught = {step.message.id: self.lesson(round, step) for step in steps}
        # The first start is reviewed as a whole, and so is what comes before the model can judge.
        asked = [
            s.message.id for s in steps if s.do is Do.LEARN and taught[s.message.id].may_be_spam
        ]
        looks_bad = self._judged(round, {id: letters[id] for id in asked})
        for step in steps:
            id, folder = step.message.id, step.folder
            category, origin, may_be_spam = taught[id]
            group = review_group(folder, round.layout[folder].purpose)
            if id in looks_bad and self._is_kept_out(round, group, looks_bad[id]):
                lessons.like_spam[id] = [category]
                continue
            if id in looks_bad:
                lessons.screened.append(id)
            review_with = group if may_be_spam and id not in looks_bad else None
            source = f"{round.records.name} {folder}"
            labelled = Labelled(letters[id].document, category, origin, source, id)
            lessons.batch.add(labelled._replace(review_with=review_with), letters[id].bag)
            lessons.steps.append(step)
        lessons.batch.close()
        return lessons

    def _judged(self, round: Round, letters: Mapping[str, Letter]) -> dict[str, bool]:
        """Whether each looks like spam, or nothing if the model cannot tell yet."""
        if not letters or not review.can_judge(self._access.model().with_base()):
            return {}
        bags = NumberedBags([letter.document.bag for letter in letters.values()])
        verdicts = self._judge.verdicts_on_bags(bags, [None] * len(letters), round.settings)
        return dict(zip(letters, map(review.looks_like_spam, verdicts), strict=True))

    def _is_kept_out(self, round: Round, folder: str, looks_bad: bool) -> bool:
        known = round.records.state.folders.get(folder)
        if known is None:
            return looks_bad
        known.spam += looks_bad
        known.good += not looks_bad
        is_spams = review.is_mostly_spam(known.good + known.spam, known.spam)
        return looks_bad or is_spams or is_wastebasket(known, now())

    def learn(self, round: Round, session: Session, lessons: Lessons) -> list[Taught]:
        """Returns what belongs in the journal."""
        steps, batch, like_spam, _ = lessons
        session.withhold(like_spam, WEAK)
        if not steps:
            return []
        outcomes: list[Outcome]
        if self._dry_run:
            with self._access.reading() as real:
                former = real.entries([entry.id for entry in batch.entries], features=False)
                foreseen = real.preview(batch)
            outcomes = [Outcome.LEARNED if o is Outcome.UNCONFIRMED else o for o in foreseen]
        else:
            former = session.entries([entry.id for entry in batch.entries], features=False)
            outcomes = session.learn(batch)
            session.review_later(lessons.screened, now() + _SECOND_LOOK)
        taught = []
        for step, entry, outcome in zip(steps, batch.entries, outcomes, strict=True):
            if known := round.records.state.folders.get(entry.review_with or ""):
                known.spam += outcome in _SPAMLIKE
                known.good += outcome not in _SPAMLIKE
            if step.do is Do.SEED:
                self.seeded[entry.category] += outcome is Outcome.LEARNED
            elif entry.origin == CORRECTION or outcome in (Outcome.LEARNED, Outcome.MOVED):
                taught.append(Taught(step, entry, former.get(entry.id)))
        return taught

    def review(self, round: Round) -> list[str]:
        """Take back what turns out to be spam, and name the folders that mostly hold it."""
        if self._dry_run or not (withdrawn := review.review(self._access)):
            return []
        folders = round.records.state.folders
        touched = Counter(folder for _, folder in withdrawn.values() if folder in folders)
        with round.records.writing():
            for name, count in touched.items():
                folders[name].good = max(folders[name].good - count, 0)
                folders[name].spam += count
        self.seeded -= Counter(entry.category for entry, _ in withdrawn.values())
        return [
            name
            for name in sorted(touched)
            if review.is_mostly_spam(folders[name].good + folders[name].spam, folders[name].spam)
        ]
