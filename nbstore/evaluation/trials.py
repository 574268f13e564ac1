"""A model's documents, and what becomes of them when they are held out."""

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

from nbstore.batching import batched
from nbstore.bulk.workers import Workers
from nbstore.classifiers.held_out import HeldOut
from nbstore.classifiers.method import Scores
from nbstore.classifiers.verdict import Verdict
from nbstore.errors import UsageError
from nbstore.ledger.entry import Entry
from nbstore.settings import Settings
from nbstore.storage import Store, access_to

# Called with a stage's name, the work just done in it, and its total if that is known.
Progress = Callable[[str, int, int | None], object]
_RECORD = struct.Struct("3i4d")
_ROWS_OF_A_TASK = 1_000_000


class Example(NamedTuple):
    """A learned document. Those that have the same features share their `twin`, the least id."""

    id: str
    category: str
    twin: str
    received: int
    source: str | None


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
        self._records = bytearray()

    def extend(self, records: bytes) -> None:
        self._records += records

    def __iter__(self) -> Iterator[Judged]:
        names = self._names
        for label, best, called, *numbers in _RECORD.iter_unpack(self._records):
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
    chosen: list[int]  # the documents to score
    labels: list[str]
    held: list[int] | None  # those that are out together; None leaves each out alone
    candidates: Sequence[Settings]
    size: int


def _records(held_out: HeldOut, places: Mapping[str, int], task: _Task) -> list[bytes]:
    """Runs in a worker. For each candidate, the records of the task's documents."""
    if task.held is None:
        slices = held_out.each_alone(task.chosen, task.candidates)
    else:
        slices = held_out.together(task.held, task.candidates, only=task.chosen)
    return [
        b"".join(
            _record(places, label, *result)
            for label, result in zip(task.labels, chain.from_iterable(results), strict=True)
        )
        for results in zip(*slices, strict=True)
    ]


class Bench:
    """A model as one snapshot shows it, on which to try settings. It must be closed."""

    def __init__(self, store: Store, progress: Progress | None, workers: int | None) -> None:
        self._progress = progress or (lambda *_: None)
        self.examples: list[Example] = []
        self._progress("Loading", 0, None)
        with access_to(store).reading() as session:
            self.model = session.model
            if self.model.base:
                raise UsageError(
                    "a model with a base cannot be measured alone; "
                    f"use --model {self.model.base.name}"
                )
            self.names = [category.name for category in self.model.categories]
            if len(self.names) < 2:
                found = f"only the category {self.names[0]!r}" if self.names else "no documents"
                raise UsageError(
                    f"found {found}; measuring needs documents of two categories or more"
                )
            self._held_out = HeldOut(session, self._noted(session.all_entries()), whole=True)
        self._positions = {example.id: at for at, example in enumerate(self.examples)}
        places = {name: place for place, name in enumerate(self.names)}
        self._score = partial(_records, self._held_out, places)
        self._workers = Workers(workers, resident=self._score)

    def close(self) -> None:
        self._workers.close()

    def _noted(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        twins: dict[bytes, str] = {}
        for entry in entries:
            twin = twins.setdefault(blake2b(entry.bag_as_json(), digest_size=12).digest(), entry.id)
            self.examples.append(
                Example(entry.id, entry.category, twin, entry.received, entry.source)
            )
            yield entry

    def left_out(
        self, stage: str, candidates: Sequence[Settings], examples: Sequence[Example]
    ) -> list[Trial]:
        """Score each document as if it alone had been forgotten."""
        tasks = self._tasks(examples, candidates, are_out_together=False)
        return self._trials(stage, len(candidates), len(examples), tasks)

    def held_out(
        self, stage: str, candidates: Sequence[Settings], folds: Sequence[Sequence[Example]]
    ) -> list[Trial]:
        """Score each fold by a model that has forgotten it."""
        tasks = (self._tasks(fold, candidates, are_out_together=True) for fold in folds)
        documents = sum(map(len, folds))
        return self._trials(stage, len(candidates), documents, chain.from_iterable(tasks))

    def _tasks(
        self, examples: Sequence[Example], candidates: Sequence[Settings], *, are_out_together: bool
    ) -> Iterator[_Task]:
        def work(position: int) -> int:
            return self._held_out.work[position] * len(candidates)

        positions = [self._positions[example.id] for example in examples]
        held = positions if are_out_together else None
        for chosen in batched(positions, _ROWS_OF_A_TASK, work):
            labels = [self.examples[position].category for position in chosen]
            yield _Task(chosen, labels, held, candidates, sum(map(work, chosen)))

    def _trials(
        self, stage: str, count: int, documents: int, tasks: Iterable[_Task]
    ) -> list[Trial]:
        trials = [Trial(self.names) for _ in range(count)]
        for task, by_candidate in self._workers.map(self._score, tasks):
            for trial, records in zip(trials, by_candidate, strict=True):
                trial.extend(records)
            self._progress(stage, len(task.chosen) * count, documents * count)
        return trials
