"""Verdicts on learned documents, as if they had not been learned.

The documents and their counts are read into memory once. Taking a document out is then a
subtraction, and the store is never changed.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, count, cycle, repeat
from operator import sub
from typing import NamedTuple

import numpy as np

from nbstore.batching import batched
from nbstore.classifiers.arrays import Array, ArrayCounts, Pairs, Rows, Tags, ranges
from nbstore.classifiers.census import Census
from nbstore.classifiers.method import Method, Scores, method_for, needs_census
from nbstore.classifiers.verdict import Verdict
from nbstore.ledger.entry import Entry
from nbstore.ledger.sums import weight_of
from nbstore.settings import Settings
from nbstore.storage import Category, Model, Session

Results = list[tuple[Verdict, Scores]]
_ROWS_AT_ONCE = 60_000


class _Documents(NamedTuple):
    """Some documents, and a *pair* for each feature of each. Categories go by their position."""

    category: Array
    size: Array  # how many pairs
    weight: Array
    owner: Array  # of each pair: the position of its document
    feature: Array
    occurrences: Array

    def totals(self) -> Array:
        """What each adds to its category's documents, occurrences, presences and weight."""
        occurrences = np.bincount(self.owner, self.occurrences, len(self.size))
        columns = np.ones(len(self.size)), occurrences, self.size, self.size * self.weight
        return np.stack(columns, axis=1).astype(np.int64)

    def with_none(self, rows: Rows, values: Array) -> Array:
        """For each document, how many of its pairs have none of these values on their rows."""
        has_none = rows.total(values, len(self.owner)) == 0
        return np.bincount(self.owner, has_none, len(self.size)).astype(np.int64)


class _Counted:
    """A model with its counts."""

    def __init__(self, model: Model, table: Rows, features: int) -> None:
        self.model, self.table, self.starts = model, table, table.starts(features)
        self._censuses: dict[int, Census] = {}

    def census_for(self, settings: Settings) -> Census | None:
        if not needs_census(self.model._replace(settings=settings)):
            return None
        if (least := settings["min_count"]) not in self._censuses:
            rows = self.table.in_vocabulary(least)
            (lines,) = rows.census_lines(np.zeros_like(rows.feature), 1)
            self._censuses[least] = Census(len(rows.firsts), lines)
        return self._censuses[least]


class HeldOut:
    """Documents are named by their position in `entries`.

    Only with `whole`, which reads every count, can a minimum count or `bernoulli` be used.
    """

    def __init__(self, session: Session, entries: Iterable[Entry], *, whole: bool) -> None:
        stored = session.model.categories
        numbered = tuple(category._replace(id=at) for at, category in enumerate(stored))
        self._model = session.model._replace(categories=numbered)
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._read_documents(entries, numbers)
        rows = session.count_rows(None if whole else numbers)
        table = Rows.of(rows, numbers, {category.id: at for at, category in enumerate(stored)})
        self._all, self._tags = _Counted(self._model, table, len(numbers)), Tags(numbers)
        self._last_rest: tuple[Sequence[int], _Counted] = (), self._all

    def _read_documents(self, entries: Iterable[Entry], numbers: Mapping[str, int]) -> None:
        positions = {category.name: category.id for category in self._model.categories}
        features, occurrences, facts = array("I"), array("I"), []
        for entry in entries:
            bag = entry.bag()
            features.fromlist(list(map(numbers.__getitem__, bag)))
            occurrences.fromlist(list(bag.values()))
            facts.append((positions[entry.category], len(bag), weight_of(bag, entry.origin)))
        self._features, self._occurrences = np.asarray(features), np.asarray(occurrences)
        self._category, self._size, self._weight = np.array(facts, np.int64).reshape(-1, 3).T
        self._start = np.cumsum(self._size) - self._size
        # For each document, the most rows of counts that scoring it can take.
        self.work: list[int] = ((self._size + 1) * len(positions)).tolist()

    def __len__(self) -> int:
        return len(self._size)

    def each_alone(
        self, chosen: Sequence[int], candidates: Sequence[Settings]
    ) -> Iterator[list[Results]]:
        """Score each document by the model less that one. For a few documents at a time, it gives
        their results under each of the candidate settings."""
        for documents in self._slices(chosen):
            before = self._all.table.looked_up(documents.feature, self._all.starts)
            after = _less_own(before, documents)
            vanished = documents.with_none(after, after.documents).tolist()
            taken = zip(documents.category.tolist(), documents.totals().tolist(), strict=True)
            models = [
                _less(self._model, {category: totals}, features)
                for (category, totals), features in zip(taken, vanished, strict=True)
            ]
            methods = []
            for settings in candidates:
                whole = self._all.census_for(settings)
                own = _own_censuses(whole, before, after, documents, settings["min_count"])
                methods.append(
                    [method_for(m._replace(settings=settings), next(own)) for m in models]
                )
            yield self._judged(documents, after, models, methods)

    def together(
        self, held: Sequence[int], candidates: Sequence[Settings], only: Sequence[int] | None = None
    ) -> Iterator[list[Results]]:
        """The same by the model less all of these documents, for all of them or `only` some."""
        if self._last_rest[0] != held:
            self._last_rest = held, self._without(held)
        rest = self._last_rest[1]
        methods = [
            [method_for(rest.model._replace(settings=settings), rest.census_for(settings))]
            for settings in candidates
        ]
        for documents in self._slices(held if only is None else only):
            rows = rest.table.looked_up(documents.feature, rest.starts)
            yield self._judged(documents, rows, [rest.model], methods)

    def _without(self, held: Sequence[int]) -> _Counted:
        table, width = self._all.table, len(self._model.categories)
        documents = self._documents(held)
        keys = documents.feature * width + documents.category[documents.owner]
        row = np.searchsorted(table.feature * width + table.category, keys)
        size = len(table.feature)
        rest = replace(
            table,
            documents=table.documents - np.bincount(row, minlength=size),
            occurrences=table.occurrences - np.bincount(row, documents.occurrences, size),
            weight=table.weight - np.bincount(row, documents.weight[documents.owner], size),
        ).in_vocabulary(1)
        totals = documents.totals()
        taken = {c: totals[documents.category == c].sum(axis=0).tolist() for c in range(width)}
        model = _less(self._model, taken, len(table.firsts) - len(rest.firsts))
        return _Counted(model, rest, len(self._all.starts) - 1)

    def _documents(self, chosen: Sequence[int]) -> _Documents:
        at = np.asarray(chosen, np.int64)
        owner, pairs = ranges(self._start[at], self._size[at])
        features = self._features[pairs].astype(np.int64)
        facts = self._category[at], self._size[at], self._weight[at]
        return _Documents(*facts, owner, features, self._occurrences[pairs].astype(float))

    def _slices(self, chosen: Sequence[int]) -> Iterator[_Documents]:
        return map(self._documents, batched(chosen, _ROWS_AT_ONCE, self.work.__getitem__))

    def _judged(
        self, documents: _Documents, rows: Rows, models: list[Model], methods: list[list[Method]]
    ) -> list[Results]:
        """There is a model for each document, or one for all. Each candidate has their methods."""

        @cache
        def pairs(min_count: int) -> Pairs:
            each = documents.owner, documents.feature, documents.occurrences, documents.size
            width = len(self._model.categories)
            return Pairs(rows.in_vocabulary(min_count), *each, self._tags, models, width)

        def results(methods: list[Method]) -> Results:
            sums = ArrayCounts(pairs(methods[0].settings["min_count"]), methods).sums()
            return [method.judge(each) for method, each in zip(cycle(methods), sums)]

        return list(map(results, methods))


def _less_own(rows: Rows, documents: _Documents) -> Rows:
    """Each pair's rows without what its own document added to them."""
    owner = documents.owner[rows.feature]
    is_own = rows.category == documents.category[owner]
    return replace(
        rows,
        documents=rows.documents - is_own,
        occurrences=rows.occurrences - is_own * documents.occurrences[rows.feature],
        weight=rows.weight - is_own * documents.weight[owner],
    )


def _less(model: Model, taken: dict[int, list[int]], vanished: int) -> Model:
    """The model less some categories' totals, and less so many features."""
    categories = list(model.categories)
    for at, totals in taken.items():
        id, name, *before = categories[at]
        categories[at] = Category(id, name, *map(sub, before, totals))
    remaining = tuple(category for category in categories if category.documents)
    return model._replace(categories=remaining, vocabulary=model.vocabulary - vanished)


def _own_censuses(
    whole: Census | None, before: Rows, after: Rows, documents: _Documents, min_count: int
) -> Iterator[Census | None]:
    """The census of the model less each document in turn."""
    if whole is None:
        return repeat(None)
    was_in, is_in = before.are_in_vocabulary(min_count), after.are_in_vocabulary(min_count)
    has_changed = (before.documents != after.documents) | (was_in != is_in)
    old, new = (
        rows.census_lines(documents.owner[rows.feature], len(documents.size), sign)
        for rows, sign in (
            (before[np.flatnonzero(has_changed & was_in)], -1),
            (after[np.flatnonzero(has_changed & is_in)], 1),
        )
    )
    lost = documents.with_none(after, is_in) - documents.with_none(before, was_in)
    return map(Census, (-lost).tolist(), map(chain, old, new), repeat(whole))
