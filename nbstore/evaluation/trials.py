"""Verdicts on documents that the model has not learned, on every core."""

import math
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nbstore.batching import batched
from nbstore.bulk.workers import Workers
from nbstore.classifiers.method import Scores
from nbstore.classifiers.scorer import Scorer
from nbstore.classifiers.verdict import Verdict
from nbstore.evaluation.scratch import Example, Progress, Scratch, read_only
from nbstore.settings import Settings
from nbstore.storage import ledger
from nbstore.storage.batch import unpacked
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

# A fold's documents share a query, so larger tasks are faster. Left-out ones have a query each.
_HELD_OUT_AT_ONCE, _LEFT_OUT_AT_ONCE = 1500, 100
_RECORD = struct.Struct("3i4d")


class Judged(NamedTuple):
    """What became of one document. `called` is None when the verdict was unsure."""

    label: str
    best: str
    called: str | None
    score: float  # the leader's
    lead: float  # the leader's log score less the runner-up's
    gap: float  # the label's score less its strongest rival's
    log_gap: float  # the same in log scores, which keep their order where scores saturate


class Trial:
    """One method's `Judged` for each document. Packed, as a million of them must fit in memory."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self.records = bytearray()

    def __iter__(self) -> Iterator[Judged]:
        names = self._names
        for label, best, called, *numbers in _RECORD.iter_unpack(self.records):
            yield Judged(names[label], names[best], None if called < 0 else names[called], *numbers)


def _record(places: Mapping[str, int], label: str, verdict: Verdict, scores: Scores) -> bytes:
    logs = dict(zip(verdict.scores, scores.logs, strict=True))
    ranked = sorted(logs, key=logs.__getitem__, reverse=True)
    lead = logs[ranked[0]] - logs[ranked[1]] if ranked[1:] else 0.0
    if label in logs and ranked[1:]:
        rival = ranked[ranked[0] == label]
        gaps = verdict.scores[label] - verdict.scores[rival], logs[label] - logs[rival]
    else:  # its category was left out with it, or is the only one
        gaps = (1.0, math.inf) if label in logs else (-1.0, -math.inf)
    called = -1 if verdict.category is None else places[verdict.category]
    best = places[verdict.best or ranked[0]]
    return _RECORD.pack(places[label], best, called, verdict.score, lead, *gaps)


class _Task(NamedTuple):
    whole: str  # the store with every document
    rest: str | None  # the store that scores them; None leaves each out of the whole in turn
    trial: int
    settings: dict[str, Any]
    ids: list[str]


# Some methods scan the whole model to start, which a worker must not repeat for each task.
_latest: tuple[object, Scorer] | None = None


def _scorer(transaction: Transaction, model: Model, task: _Task) -> Scorer:
    global _latest
    key, latest = (task.rest or task.whole, task.settings), _latest
    if latest is None or latest[0] != key:
        scorer = Scorer.of(transaction, model._replace(settings=Settings(task.settings)))
        _latest = latest = key, scorer
    return latest[1]


def _judge(task: _Task) -> bytes:
    """Runs in a worker."""
    with read_only(task.whole) as store, store.reading() as (transaction, model):
        found = ledger.find(transaction, model, task.ids)
    places = {category.name: place for place, category in enumerate(model.categories)}
    documents = [(found[id].category, unpacked(found[id])) for id in task.ids]
    with read_only(task.rest or task.whole) as store, store.reading() as (transaction, model):
        scorer = _scorer(transaction, model, task)
        if task.rest is None:
            results = (scorer.left_out(transaction, label, bag) for label, bag in documents)
        else:
            weights = scorer.weights(transaction, set[str]().union(*(bag for _, bag in documents)))
            results = (scorer.scored(scorer.sums(bag, weights)) for _, bag in documents)
        return b"".join(
            _record(places, label, *result)
            for (label, _), result in zip(documents, results, strict=True)
        )


def _size(task: _Task) -> int:
    """Scoring a document takes about as long as reading this many bytes."""
    return 5000 * len(task.ids)


class Bench:
    """Runs trials on a scratch store: one for each of some settings, over the same documents."""

    def __init__(self, scratch: Scratch, workers: Workers, progress: Progress | None) -> None:
        self.scratch, self._workers, self._progress = scratch, workers, progress

    def left_out(
        self, stage: str, candidates: Sequence[Settings], examples: Sequence[Example]
    ) -> list[Trial]:
        """Score each document as if it alone had been forgotten."""
        return self._run(stage, candidates, [(None, examples)], len(examples))

    def held_out(
        self, stage: str, candidates: Sequence[Settings], folds: Sequence[Sequence[Example]]
    ) -> list[Trial]:
        """Score each fold by a model that has forgotten it."""

        def each_fold() -> Iterator[tuple[str, Sequence[Example]]]:
            for fold in folds:
                with self.scratch.without(fold) as rest:
                    yield rest, fold

        return self._run(stage, candidates, each_fold(), sum(map(len, folds)))

    def _run(
        self,
        stage: str,
        candidates: Sequence[Settings],
        rounds: Iterable[tuple[str | None, Sequence[Example]]],
        documents: int,
    ) -> list[Trial]:
        trials = [Trial(self.scratch.names) for _ in candidates]
        for rest, examples in rounds:
            size = _LEFT_OUT_AT_ONCE if rest is None else _HELD_OUT_AT_ONCE
            ids = [example.id for example in examples]
            tasks = (
                _Task(self.scratch.path, rest, trial, settings.stored, some)
                for trial, settings in enumerate(candidates)
                for some in batched(ids, size)
            )
            for task, records in self._workers.map(_judge, tasks, _size):
                trials[task.trial].records += records
                if self._progress:
                    self._progress(stage, len(task.ids), documents * len(candidates))
        return trials
