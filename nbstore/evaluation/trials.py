"""A model's documents, and what becomes of them when they are held out."""

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

from nbstore.classifiers.held_out import HeldOut, Results
from nbstore.classifiers.method import Scores
from nbstore.classifiers.verdict import Verdict
from nbstore.errors import UsageError
from nbstore.ledger.entry import Entry
from nbstore.settings import Settings
from nbstore.storage import Store, access_to

# Called with a stage's name, the work just done in it, and its total if that is known.
Progress = Callable[[str, int, int | None], object]
_RECORD = struct.Struct("3i4d")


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
        self._places = {name: place for place, name in enumerate(names)}
        self._records = bytearray()

    def add(self, label: str, verdict: Verdict, scores: Scores) -> None:
        self._records += _record(self._places, label, verdict, scores)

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


class Bench:
    """A model as one snapshot shows it, on which to try settings."""

    def __init__(self, store: Store, progress: Progress | None) -> None:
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
        results = self._held_out.each_alone(self._chosen(examples), candidates)
        return self._trials(stage, len(candidates), examples, results)

    def held_out(
        self, stage: str, candidates: Sequence[Settings], folds: Sequence[Sequence[Example]]
    ) -> list[Trial]:
        """Score each fold by a model that has forgotten it."""
        results = (self._held_out.together(self._chosen(fold), candidates) for fold in folds)
        examples = list(chain.from_iterable(folds))
        return self._trials(stage, len(candidates), examples, chain.from_iterable(results))

    def _chosen(self, examples: Sequence[Example]) -> list[int]:
        return [self._positions[example.id] for example in examples]

    def _trials(
        self, stage: str, count: int, examples: Sequence[Example], slices: Iterable[list[Results]]
    ) -> list[Trial]:
        trials, done = [Trial(self.names) for _ in range(count)], 0
        for by_candidate in slices:
            some = examples[done : done + len(by_candidate[0])]
            for trial, results in zip(trials, by_candidate, strict=True):
                for example, result in zip(some, results, strict=True):
                    trial.add(example.category, *result)
            done += len(some)
            self._progress(stage, len(some) * count, len(examples) * count)
        return trials
