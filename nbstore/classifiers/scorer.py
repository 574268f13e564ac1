"""One method on one generation of a model: its weights, their cache, and a document's sums."""

import struct
from collections.abc import Collection, Iterable, Mapping
from operator import mul
from typing import Any

from nbstore.classifiers.method import Sums, method_class, method_for, needs_census
from nbstore.classifiers.queries import (
    UNIT,
    WeightsQuery,
    base_parameters,
    take_census,
    vocabulary_with_base,
)
from nbstore.documents.kinds import Bag
from nbstore.ledger.sums import as_json
from nbstore.settings import Settings
from nbstore.storage import Session

# A feature's weights are fixed-point lanes of one Python integer, so summing a document is one
# addition a feature for any number of categories. It is also exact: neither the order of the
# features nor the batch that a document came in can change a score.
_LANE_BYTES = 12
_LANE = 8 * _LANE_BYTES
_HALF = 1 << _LANE - 1
_CACHE_BYTES = 48 << 20
_BYTES_OF_AN_ENTRY = 130

Cache = dict[str, int]  # each feature's packed weights, which are 0 for an unknown one


class Scorer:
    """It may be shared between threads."""

    def __init__(self, session: Session, overrides: Mapping[str, Any]) -> None:
        self.stored = session.model
        model = self.stored.with_base()
        settings = Settings({**model.settings.stored, **overrides}) if overrides else model.settings
        model, self._of_base = model._replace(settings=settings), base_parameters(self.stored)
        if model.base and method_class(settings["method"]).needs_exact_vocabulary:
            model = model._replace(vocabulary=vocabulary_with_base(session, model.base))
        census = take_census(session, settings["min_count"]) if needs_census(model) else None
        self.method = method_for(model, census)
        # The first two lanes count the known features and sum the shared weights. The
        # categories come last, so that an integer is short where they go unused.
        private = range(-1, -1 - self.method.private_sums, -1)
        sums = [*private, *(category.id for category in model.categories)]
        self._shifts = {which: _LANE * lane for lane, which in enumerate(sums, 2)}
        self._lanes = struct.Struct(f"{_LANE_BYTES}s" * (2 + len(sums)))
        # Added to a sum, this makes every lane positive, so that none borrows from the next.
        self._offset = int.from_bytes(_HALF.to_bytes(_LANE_BYTES) * (2 + len(sums)))
        self._cache: Cache = {}
        self._capacity = _CACHE_BYTES // (_BYTES_OF_AN_ENTRY + self._lanes.size)

    def weights(self, session: Session, features: Collection[str]) -> Cache:
        """The cache, with at least these features in it."""
        # A cache only grows, or is replaced whole, so other threads cannot take from this one.
        cache = self._cache
        if missing := set(features).difference(cache):
            if len(cache) + len(missing) > self._capacity:
                self._cache = cache = {each: cache[each] for each in features if each in cache}
            cache.update(self._queried(session, missing))
        return cache

    def _queried(self, session: Session, features: Collection[str]) -> Cache:
        weights, shifts = dict.fromkeys(features, 0), self._shifts
        parameters, keys = self.method.parameters | self._of_base, as_json(list(features))
        for formula in self.method.formulas:
            query = WeightsQuery(formula, parameters["min_count"] > 1, bool(self._of_base))
            for feature, which, own, shared in session.rows(query, keys=keys, **parameters):
                so_far = weights[feature] or 1 + (shared << _LANE)
                weights[feature] = so_far + (own << shifts[which])
        return weights

    def sums(self, bag: Bag, weights: Cache) -> Sums:
        return self.summed(map(weights.__getitem__, bag), bag.values())

    def summed(self, terms: Iterable[int], occurrences: Collection[int]) -> Sums:
        """The sum of a document's weights, given beside how often each feature occurs."""
        if self.method.counts_repeats:
            terms = map(mul, terms, occurrences)
        packed = (sum(terms) + self._offset).to_bytes(self._lanes.size)
        lanes = map(int.from_bytes, reversed(self._lanes.unpack(packed)))
        known = next(lanes) - _HALF
        shared, *values = [(lane - _HALF) / UNIT for lane in lanes]
        private = self.method.private_sums
        return Sums(len(occurrences), known, shared, values[private:], values[:private])
