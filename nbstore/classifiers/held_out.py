"""Verdicts on learned documents, as if they had not been learned.

The documents and their counts are read into memory once. Taking a document out is then a
subtraction, and the store is never changed.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, count, cycle, repeat
from operator import sub
from typing import NamedTuple

import numpy as np

from nbstore.batching import batched
from nbstore.classifiers.arrays import Array, ArrayCounts, Rows, Tags, ranges
from nbstore.classifiers.census import Census
from nbstore.classifiers.method import Method, Scores, method_for, needs_census
from nbstore.classifiers.verdict import Verdict
from nbstore.ledger.entry import Entry
from nbstore.ledger.sums import weight_of
from nbstore.settings import Settings
from nbstore.storage import Category, Model, Session

Results = list[tuple[Verdict, Scores]]
_ROWS_AT_ONCE = 200_000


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


class HeldOut:
    """Documents are named by their position in `entries`.

    Only with `whole`, which reads every count, can a minimum count or `bernoulli` be used.
    """

    def __init__(self, session: Session, entries: Iterable[Entry], *, whole: bool) -> None:
        stored = session.model.categories
        numbered = tuple(category._replace(id=at) for at, category in enumerate(stored))
        self._model = session.model._replace(categories=numbered)
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._read_documents(entries)
        rows = session.count_rows(None if whole else self._numbers)
        positions = {category.id: at for at, category in enumerate(stored)}
        self._table = Rows.of(rows, self._numbers, positions)
        self._tags = Tags(list(self._numbers))

    def _read_documents(self, entries: Iterable[Entry]) -> None:
        positions = {category.name: category.id for category in self._model.categories}
        features, occurrences, facts = array("I"), array("I"), []
        for entry in entries:
            bag = entry.bag()
            features.fromlist(list(map(self._numbers.__getitem__, bag)))
            occurrences.fromlist(list(bag.values()))
            facts.append((positions[entry.category], len(bag), weight_of(bag, entry.origin)))
        self._features, self._occurrences = np.asarray(features), np.asarray(occurrences)
        self._category, self._size, self._weight = np.array(facts, np.int64).reshape(-1, 3).T
        self._start = np.cumsum(self._size) - self._size

    def __len__(self) -> int:
        return len(self._size)

    def each_alone(
        self, chosen: Sequence[int], candidates: Sequence[Settings]
    ) -> Iterator[list[Results]]:
        """Score each document by the model less that one. For a few documents at a time, it gives
        their results under each of the candidate settings."""
        starts = self._table.starts(len(self._numbers))
        censuses = _censuses(self._model, self._table, candidates)
        for documents in self._slices(chosen):
            before = self._table.looked_up(documents.feature, starts)
            after = _less_own(before, documents)
            gone = after.total(after.documents, len(documents.owner)) == 0
            vanished = np.bincount(documents.owner, gone, len(documents.size)).tolist()
            taken = zip(documents.category.tolist(), documents.totals().tolist(), strict=True)
            models = [
                _less(self._model, {category: totals}, int(features))
                for (category, totals), features in zip(taken, vanished, strict=True)
            ]
            results = []
            for settings, census in zip(candidates, censuses, strict=True):
                own = _own_censuses(census, before, after, documents, settings["min_count"])
                methods = [method_for(m._replace(settings=settings), next(own)) for m in models]
                results.append(self._judged(documents, after, methods))
            yield results

    def together(
        self, held: Sequence[int], candidates: Sequence[Settings]
    ) -> Iterator[list[Results]]:
        """The same by the model less all of these documents."""
        table, model = self._without(held)
        starts = table.starts(len(self._numbers))
        methods = [
            method_for(model._replace(settings=settings), census)
            for settings, census in zip(
                candidates, _censuses(model, table, candidates), strict=True
            )
        ]
        for documents in self._slices(held):
            rows = table.looked_up(documents.feature, starts)
            yield [self._judged(documents, rows, [method]) for method in methods]

    def _without(self, held: Sequence[int]) -> tuple[Rows, Model]:
        table, width = self._table, len(self._model.categories)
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
        return rest, _less(self._model, taken, len(table.firsts()) - len(rest.firsts()))

    def _documents(self, chosen: Sequence[int]) -> _Documents:
        at = np.asarray(chosen, np.int64)
        owner, pairs = ranges(self._start[at], self._size[at])
        features = self._features[pairs].astype(np.int64)
        facts = self._category[at], self._size[at], self._weight[at]
        return _Documents(*facts, owner, features, self._occurrences[pairs].astype(float))

    def _slices(self, chosen: Sequence[int]) -> Iterator[_Documents]:
        rows = ((self._size + 1) * len(self._model.categories)).tolist()
        return map(self._documents, batched(chosen, _ROWS_AT_ONCE, rows.__getitem__))

    def _judged(self, documents: _Documents, rows: Rows, methods: list[Method]) -> Results:
        """There is a method for each document, or one for all."""
        rows = rows.in_vocabulary(methods[0].settings["min_count"])
        width = len(self._model.categories)
        counts = ArrayCounts(rows, documents.owner, documents.feature, self._tags, methods, width)
        sums = counts.sums(documents.size, documents.occurrences)
        return [method.judge(each) for method, each in zip(cycle(methods), sums)]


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


def _censuses(model: Model, table: Rows, candidates: Sequence[Settings]) -> list[Census | None]:
    @cache
    def census(min_count: int) -> Census:
        rows = table.in_vocabulary(min_count)
        return Census().changed(rows.census_lines(np.zeros_like(rows.feature), 1)[0])

    needs = (needs_census(model._replace(settings=settings)) for settings in candidates)
    pairs = zip(candidates, needs, strict=True)
    return [census(settings["min_count"]) if needed else None for settings, needed in pairs]


def _own_censuses(
    whole: Census | None, before: Rows, after: Rows, documents: _Documents, min_count: int
) -> Iterator[Census | None]:
    """The census of the model less each document in turn."""
    if whole is None:
        return repeat(None)
    old, new = (
        rows.census_lines(documents.owner[rows.feature], len(documents.size), sign)
        for rows, sign in (
            (before.in_vocabulary(min_count), -1),
            (after.in_vocabulary(min_count), 1),
        )
    )
    return map(whole.changed, map(chain, old, new))
