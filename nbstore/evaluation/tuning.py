"""Choosing a model's method, parameters and cut-offs from the documents that it has learned.

The newest documents, held out together, nominate a method, as they are the most like those to
come. The others, each left out in turn, have to confirm it. A cut-off must hold on both.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from nbstore.errors import StoreUnavailableError
from nbstore.evaluation import splits
from nbstore.evaluation.cutoffs import Goal, Rates, check_rate, goal_for
from nbstore.evaluation.results import Change, Tuning
from nbstore.evaluation.trials import Bench, Judged, Progress
from nbstore.methods import METHODS
from nbstore.settings import SCORING_DEFAULTS, Settings
from nbstore.storage import Store, access_to

_NEWEST_SHARE, _NEWEST_MOST = 1 / 3, 3000
_LEAST_SAMPLE = 3000
# Without dates nothing shows how documents drift. On 20 Newsgroups, a cut-off with 2.7% wrong
# among left-out posts had 6.6% wrong among later ones.
_UNDATED_SHARE_OF_RATE = 0.5
# A gain is clear if it is this large, and there is one in all but a twentieth of the resamples.
_LEAST_GAIN, _RESAMPLES = 0.01, 100
# A model that is sure of less than this is of no use, however few its false alarms.
_LEAST_CAUGHT = 0.1

_UNDATED = "No dates show how the documents change over time, so the cut-offs aim at half the rate."
_LABELS = "Wrong labels may be the cause: `nbstore evaluate` lists the likely ones."

Caught = Callable[[Sequence[Judged]], float]


def tune(
    store: Store,
    false_alarm_rate: float | None = None,
    *,
    dry_run: bool = False,
    sample: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Store the settings that catch most within a false-alarm rate, if they are clearly better.

    With ham and spam, the rate is the share of ham called spam (0.001 unless given). In any other
    model it is the share of sure verdicts that are wrong (0.03).
    """
    check_rate(false_alarm_rate)
    splits.check_sample(sample)
    bench = Bench(store, progress, workers)
    if not dry_run:
        with access_to(store).writing():
            pass  # a read-only store fails here, not after the work
    goal = goal_for(bench.names, bench.model.roles, false_alarm_rate)
    with closing(bench):
        tuner = _Tuner(bench, goal, sample, seed)
        settings, after, notes = tuner.decide()

    present = bench.model.settings
    changes = {
        key: Change(present.values.get(key), value)
        for key, value in settings.values.items()
        if value != present.values.get(key)
    }
    if stored := bool(changes) and not dry_run:
        if store.settings.stored != present.stored:
            raise StoreUnavailableError("the model's settings changed meanwhile; tune it again")
        store.configure({key: change.after for key, change in changes.items()})
    if not (supported := after.chances >= goal.needed):
        notes.append(
            f"Too few documents to vouch for {goal.rate * 100:g}%: that takes {goal.needed:,} "
            f"{goal.chances}, and {after.chances:,} were tested."
        )
    return Tuning(
        wanted=goal.rate,
        false_alarm=goal.false_alarm,
        caught=goal.caught,
        documents=len(bench.examples),
        tested=len(tuner.tested),
        supported=supported,
        method=Change(present["method"], settings["method"]),
        before=tuner.before,
        after=after,
        changes=changes,
        stored=stored,
        notes=notes,
    )


def _candidates(present: Settings) -> Iterator[Settings]:
    """The present settings first, so that they win a tie."""
    yield present
    for method, listing in METHODS.items():
        if listing.smoothing is None:
            yield present.changed({"method": method, **SCORING_DEFAULTS})
        else:
            for value in 1.0, 0.1, 0.01:
                yield present.changed({"method": method, listing.smoothing: value})


def _variations(best: Settings) -> Iterator[Settings]:
    yield best.changed({"prior": "uniform" if best["prior"] == "learned" else "learned"})
    for count in sorted({1, 2, 4} - {best["min_count"]}):
        yield best.changed({"min_count": count})


class _Tuner:
    def __init__(self, bench: Bench, goal: Goal, sample: int | None, seed: int) -> None:
        self._bench, self._goal, self._seed = bench, goal, seed
        self._present, examples = bench.model.settings, bench.examples
        share = min(_NEWEST_SHARE, _NEWEST_MOST / len(examples))
        self._newest = splits.newest(examples, share, seed)
        self._is_dated = splits.is_dated(examples)
        self.tested = splits.sample(examples, sample or max(_LEAST_SAMPLE, 8 * goal.needed), seed)
        self._as_it_is = self._left_out("Measuring", self._present)
        self.before = goal.rates(self._as_it_is)

    def decide(self) -> tuple[Settings, Rates, list[str]]:
        """The settings to have, their rates, and why."""
        goal, before = self._goal, self.before
        newest, nominee, nominee_newest = self._nominate()
        # With few documents, one that is mislabelled must not be enough to tighten a cut-off.
        too_many = goal.is_missed(before, clearly=before.chances < goal.needed)
        drifts = goal.is_missed(lately := goal.rates(newest), clearly=True)
        must_change = too_many or drifts
        notes = []
        if drifts:
            notes.append(
                f"With the newest documents held out together, the present settings gave "
                f"{lately.false_alarms:,} false alarms among {lately.chances:,} {goal.chances}."
            )

        choice, judged = self._present, self._as_it_is
        if nominee is not choice and self._is_confirmed(
            nominee, challenge := self._left_out("Confirming", nominee)
        ):
            choice, judged, newest = nominee, challenge, nominee_newest
        method = choice["method"]
        bar, is_bare = self._bar(method, judged, newest, may_be_bare=too_many)
        cutoffs = goal.cutoffs(method, bar)
        if method != self._present["method"]:
            cutoffs |= goal.other_cutoffs(method, judged, bar)
        proposal = choice.changed(cutoffs)
        # Only the method knows all its reasons to be unsure, so ask it rather than predict it.
        checked = self._left_out("Checking", proposal)
        after = goal.rates(checked)

        works = after.caught >= _LEAST_CAUGHT and not goal.is_missed(after)
        aim = [] if self._is_dated or is_bare else [_UNDATED]
        if must_change and works:
            notes.append("The present settings give more false alarms than wanted.")
            if is_bare:
                notes.append(f"The new ones keep the rate with no room for chance. {_LABELS}")
            elif after.caught < before.caught / 2:
                notes.append(f"That rate costs a lot. {_LABELS}")
            return proposal, after, notes + aim
        if must_change:
            notes.append(f"No settings reach that rate and stay of use. {_LABELS}")
        elif works and after.chances >= goal.needed and self._gains(checked):
            return proposal, after, ["The new settings catch clearly more within the rate.", *aim]
        else:
            notes.append("No other settings are clearly better than the present ones.")
        return self._present, before, notes

    def _bar(
        self, method: str, judged: list[Judged], newest: list[Judged], *, may_be_bare: bool
    ) -> tuple[float, bool]:
        """The confidence to demand, and whether it has had to do without room for chance."""
        fit = self._goal.fit
        rate = self._goal.rate * (1 if self._is_dated else _UNDATED_SHARE_OF_RATE)
        aim = goal_for(self._goal.names, self._bench.model.roles, rate)
        bar = max(aim.fit(method, judged)[0], fit(method, newest, cautious=False)[0])
        # At a low rate, one wrong label can push a cautious cut-off past nearly every document.
        bare, caught = fit(method, judged, cautious=False)
        if may_be_bare and self._goal.caught_above(method, judged, bar) < caught / 4:
            return bare, True
        return bar, False

    def _left_out(self, stage: str, settings: Settings) -> list[Judged]:
        return list(self._bench.left_out(stage, [settings], self.tested)[0])

    def _fitted(self, settings: Settings) -> Caught:
        """The share that these settings catch, given the best cut-off."""
        return lambda judged: self._goal.fit(settings["method"], judged)[1]

    def _nominate(self) -> tuple[list[Judged], Settings, list[Judged]]:
        """On the newest documents: the present trial, and the best settings with theirs."""
        tried: list[tuple[Settings, list[Judged]]] = []

        def best_with(stage: str, more: Iterator[Settings]) -> tuple[Settings, list[Judged]]:
            candidates = list(more)
            trials = self._bench.held_out(stage, candidates, [self._newest])
            tried.extend(zip(candidates, map(list, trials), strict=True))
            return max(tried, key=lambda pair: self._fitted(pair[0])(pair[1]))

        best, judged = best_with("Comparing methods", _candidates(self._present))
        varied, other = best_with("Comparing parameters", _variations(best))
        # A minimum count makes every new generation scan the model, so it has to earn its place.
        fitted = self._fitted(best)
        if self._is_clear(list(zip(judged, other, strict=True)), fitted, fitted):
            best, judged = varied, other
        return tried[0][1], best, judged

    def _is_confirmed(self, nominee: Settings, challenge: Sequence[Judged]) -> bool:
        """Whether the documents that had no say in the nomination agree with it."""
        voted = {example.id for example in self._newest}
        rows = zip(self.tested, self._as_it_is, challenge, strict=True)
        pairs = [(old, new) for example, old, new in rows if example.id not in voted]
        return self._is_clear(pairs, self._fitted(self._present), self._fitted(nominee))

    def _gains(self, checked: Sequence[Judged]) -> bool:
        def caught(judged: Sequence[Judged]) -> float:
            return self._goal.rates(judged).caught

        return self._is_clear(list(zip(self._as_it_is, checked, strict=True)), caught, caught)

    def _is_clear(self, pairs: list[tuple[Judged, Judged]], old: Caught, new: Caught) -> bool:
        """A paired bootstrap, which also feels how a cut-off hangs on a few documents."""

        def gain(drawn: list[tuple[Judged, Judged]]) -> float:
            return new([pair[1] for pair in drawn]) - old([pair[0] for pair in drawn])

        if not pairs or gain(pairs) < _LEAST_GAIN:
            return False
        chance = random.Random(self._seed)
        losses = sum(gain(chance.choices(pairs, k=len(pairs))) <= 0 for _ in range(_RESAMPLES))
        return losses <= _RESAMPLES // 20
