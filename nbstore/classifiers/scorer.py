"""One method on one generation of a model: its weights, their cache, and verdicts from them."""

import struct
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from operator import mul
from typing import Any

from sqlalchemy import BigInteger, cast, literal_column, select

from nbstore.classifiers.auto import auto_for
from nbstore.classifiers.evidence import Census, Evidence, LeftOut, Scope
from nbstore.classifiers.fisher import FisherMethod
from nbstore.classifiers.method import Method, Scores, Sums, WeightsQuery
from nbstore.classifiers.naive_bayes import (
    Bernoulli,
    Binary,
    Complement,
    Mixed,
    Multinomial,
    Weighted,
)
from nbstore.classifiers.verdict import Verdict
from nbstore.documents.features import Bag
from nbstore.storage.batch import as_json
from nbstore.storage.dialects import Dialect
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

_METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (Weighted, Multinomial, Mixed, Binary, Bernoulli, Complement, FisherMethod)
}

# A feature's weights are fixed-point lanes of one Python integer, so summing a document is one
# addition a feature for any number of categories. It is also exact: neither the order of the
# features nor the batch that a document came in can change a score.
_UNIT = 1 << 48
_LANE_BYTES = 12
_LANE = 8 * _LANE_BYTES
_HALF = 1 << _LANE - 1
_CACHE_BYTES = 48 << 20
_TIE = 1e-11


@dataclass(frozen=True)
class _FixedPoint:
    query: WeightsQuery
    scope: Scope
    has_min_count: bool

    def __call__(self, dialect: Dialect) -> Any:
        feature, which, *weights = self.query(Evidence(dialect, self.scope, self.has_min_count))
        fixed = (
            literal_column("0") if weight is None else cast(weight * float(_UNIT), BigInteger)
            for weight in weights
        )
        return select(feature, which, *fixed)


class Scorer:
    """Build one with `of`. It may be shared between threads."""

    def __init__(self, model: Model, census: Census | None) -> None:
        self.model, self._census = model, census
        kind = _method_of(model)
        if census is None:
            self.method = kind(model, {})
        else:
            self.method = kind(census.applied_to(model), census.histograms())
        # The first two lanes count the known features and sum the shared weights. The
        # categories come last, so that an integer is short where they go unused.
        sums = [*range(-1, -1 - kind.private_sums, -1), *(c.id for c in model.categories)]
        self._shifts = {which: _LANE * lane for lane, which in enumerate(sums, 2)}
        self._lanes = struct.Struct(f"{_LANE_BYTES}s" * (2 + len(sums)))
        # Added to a sum, this makes every lane positive, so that none borrows from the next.
        self._offset = int.from_bytes(_HALF.to_bytes(_LANE_BYTES) * (2 + len(sums)))
        self.cache: dict[str, int] = {}
        self.capacity = _CACHE_BYTES // (130 + self._lanes.size)

    @classmethod
    def of(cls, transaction: Transaction, model: Model) -> "Scorer":
        scans = _method_of(model).needs_histograms or model.settings["min_count"] > 1
        return cls(model, Census.take(transaction, model, Scope.MODEL) if scans else None)

    def weights(
        self, transaction: Transaction, features: Collection[str], left_out: LeftOut | None = None
    ) -> dict[str, int]:
        """The packed weights of these features, which is 0 for an unknown one."""
        weights = dict.fromkeys(features, 0)
        if not weights or not self.model.categories:
            return weights
        shifts, scope = self._shifts, Scope.LEFT_OUT if left_out else Scope.FEATURES
        parameters = self.method.parameters | (left_out.parameters if left_out else {})
        keys = as_json(list(weights))
        for query in self.method.queries:
            fixed = _FixedPoint(query, scope, parameters["min_count"] > 1)
            for feature, which, own, shared in transaction.rows(
                fixed, model=self.model.id, keys=keys, **parameters
            ):
                weights[feature] = (weights[feature] or 1 + (shared << _LANE)) + (
                    own << shifts[which]
                )
        return weights

    def sums(self, bag: Bag, weights: dict[str, int]) -> Sums:
        """`weights` must have every feature of the bag."""
        return self.summed(map(weights.__getitem__, bag), bag.values())

    def summed(self, terms: Iterable[int], occurrences: Collection[int]) -> Sums:
        """The sum of a document's weights, given beside how often each feature occurs."""
        if self.method.counts_repeats:
            terms = map(mul, terms, occurrences)
        packed = (sum(terms) + self._offset).to_bytes(self._lanes.size)
        lanes = map(int.from_bytes, reversed(self._lanes.unpack(packed)))
        known = next(lanes) - _HALF
        values = [(lane - _HALF) / _UNIT for lane in lanes]
        own = 1 + self.method.private_sums
        return Sums(len(occurrences), known, values[0], values[own:], values[1:own])

    def verdict(self, sums: Sums) -> Verdict:
        return self.scored(sums)[0]

    def scored(self, sums: Sums) -> tuple[Verdict, Scores]:
        method, names = self.method, self.method.names
        if not names:
            reason = "the model has learned nothing yet"
            return Verdict(None, None, {}, method.name, reason), Scores([], [])
        scores = method.combine(sums)
        ranked = sorted(scores.logs, reverse=True)
        # The first of equals leads, so that rounding cannot make two databases differ.
        least = ranked[0] - _TIE
        leader = next(i for i, value in enumerate(scores.logs) if value >= least)
        decision: int | str
        if len(names) == 1:
            decision = "the model has learned only one category"
        elif not sums.known:
            decision = "the model knows none of the document's features"
        elif ranked[1] >= least:
            decision = "the leading categories are tied"
        else:
            decision = method.decide(scores, leader)
        category, why = (None, decision) if isinstance(decision, str) else (names[decision], None)
        values = dict(zip(names, scores.values, strict=True))
        return Verdict(category, names[leader], values, method.name, why), scores

    def left_out(self, transaction: Transaction, category: str, bag: Bag) -> tuple[Verdict, Scores]:
        """The verdict that a learned document would get once it was forgotten."""
        left_out = LeftOut.of(self.model, category, bag)
        census = None
        if self._census is not None:
            keys = {"keys": as_json(list(bag)), **left_out.parameters}
            census = Census(self._census)
            census.subtract(Census.take(transaction, self.model, Scope.FEATURES, **keys))
            census.update(Census.take(transaction, self.model, Scope.LEFT_OUT, **keys))
        scorer = Scorer(left_out.model, census)
        weights = scorer.weights(transaction, bag, left_out)
        if census is None:
            vanished = sum(not weight for weight in weights.values())
            scorer = Scorer(
                left_out.model._replace(vocabulary=self.model.vocabulary - vanished), None
            )
        return scorer.scored(scorer.sums(bag, weights))


def _method_of(model: Model) -> type[Method]:
    name = model.settings["method"]
    return auto_for(model) if name == "auto" else _METHODS[name]
