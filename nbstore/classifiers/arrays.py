"""The counts as NumPy arrays, on which a formula gives what its query would."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import cycle, pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from nbstore.batching import batched
from nbstore.classifiers.census import Line
from nbstore.classifiers.formulas import Columns, Counts, Number, OfFeature
from nbstore.classifiers.method import Method, Sums

Array = np.ndarray[Any, Any]


def ranges(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """Each number of each range, beside the position of its range."""
    position = np.repeat(np.arange(len(sizes)), sizes)
    offsets = starts - (np.cumsum(sizes) - sizes)
    return position, np.arange(len(position)) + offsets[position]


@dataclass(frozen=True)
class Rows:
    """Counts, in the order of `feature` and `category`, which are numbers."""

    feature: Array
    category: Array
    documents: Array
    occurrences: Array
    weight: Array

    @classmethod
    def of(
        cls, stored: Iterable[Any], features: Mapping[str, int], categories: Mapping[int, int]
    ) -> "Rows":
        """Rows from the store, given the numbers for their features and categories."""
        pages = [np.empty((5, 0), np.int64)]
        for page in batched(stored, 10_000):
            names, ids, *counts = zip(*page, strict=True)
            keys = [features[name] for name in names], [categories[id] for id in ids]
            pages.append(np.array([*keys, *counts], np.int64))
        table = np.concatenate(pages, axis=1)
        feature, category = table[:2]
        rows = cls(feature, category, *table[2:].astype(float))
        return rows[np.lexsort((category, feature))]

    def __getitem__(self, chosen: Array) -> "Rows":
        return Rows(*(column[chosen] for column in vars(self).values()))

    def total(self, values: Array, features: int = 0) -> Array:
        """For each feature, the sum of the values on its rows."""
        return np.bincount(self.feature, values, features)

    def firsts(self) -> Array:
        """The position of each feature's first row."""
        return np.flatnonzero(np.diff(self.feature, prepend=-1))

    def in_vocabulary(self, min_count: int) -> "Rows":
        kept = self.documents > 0
        if min_count > 1:
            kept &= self.total(self.occurrences)[self.feature] >= min_count
        return self if kept.all() else self[np.flatnonzero(kept)]

    def starts(self, features: int) -> Array:
        """Where the rows of each of so many features start, and where the last end."""
        return np.searchsorted(self.feature, np.arange(features + 1))

    def looked_up(self, features: Array, starts: Array) -> "Rows":
        """The rows of each of these features in turn, with its position for its number."""
        position, rows = ranges(starts[features], starts[features + 1] - starts[features])
        return replace(self[rows], feature=position)

    def census_lines(self, group: Array, groups: int, sign: int = 1) -> list[list[Line]]:
        """A census of the rows in each group. `group` has a number for each row, in order."""
        is_first = np.zeros(len(group))
        is_first[self.firsts()] = 1
        keys = group, self.category, self.documents.astype(np.int64)
        shape = [column.max(initial=0) + 1 for column in keys]
        distinct, line = np.unique(np.ravel_multi_index(keys, shape), return_inverse=True)
        group, *key = np.unravel_index(distinct, shape)
        sums = (sign * np.bincount(line, values) for values in (None, self.occurrences, is_first))
        lines = np.stack([*key, *sums], axis=1).astype(np.int64).tolist()
        return [lines[a:b] for a, b in pairwise(np.searchsorted(group, np.arange(groups + 1)))]


class Tags:
    """The part of each feature before its colon."""

    def __init__(self, features: Sequence[str]) -> None:
        self._features = features
        self.among = cache(self._among)

    @cached_property
    def _tags(self) -> list[str]:
        # A feature that starts with a colon has a tag, though no formula can name it.
        return [name.partition(":")[0] or ":" if ":" in name else "" for name in self._features]

    def _among(self, tags: tuple[str, ...]) -> Array:
        return np.fromiter(map(frozenset(tags).__contains__, self._tags), bool, len(self._tags))


@dataclass(frozen=True)
class ArrayCounts(Counts):
    """The counts that some documents are scored by.

    Each document may have counts and a method of its own, so `table.feature` numbers the *pairs*
    of a document and a feature. There is one method for each document, or one for all.
    """

    table: Rows
    owner: Array  # of each pair: its document
    feature: Array  # of each pair: its feature's number in `tags`
    tags: Tags
    methods: Sequence[Method]
    categories: int

    def rows(self) -> Columns:
        return SimpleNamespace(**vars(self.table))

    def with_totals(self) -> Columns:
        totals = [[(0, 0)] * self.categories for _ in self.methods]
        for row, method in zip(totals, self.methods, strict=True):
            for category in method.model.categories:
                row[category.id] = category.documents, category.weight
        cell = self._method_of_row * self.categories + self.table.category
        documents, weight = (column[cell] for column in np.array(totals, float).reshape(-1, 2).T)
        return SimpleNamespace(
            **vars(self.table), category_documents=documents, category_weight=weight
        )

    def with_feature(self, values: OfFeature) -> Columns:
        row = self.with_totals()
        return SimpleNamespace(**vars(row), **values(row, self._total_on_each_row))

    def by_feature(self, values: OfFeature) -> Columns:
        named = values(self.rows(), self._total_on_each_row) | {"feature": self.table.feature}
        firsts = self.table.firsts()
        return SimpleNamespace(**{name: column[firsts] for name, column in named.items()})

    def parameter(self, name: str) -> Number:
        values = np.array([method.parameters.get(name, np.nan) for method in self.methods], float)
        return values[0] if (values == values[0]).all() else values[self._method_of_row]

    def has_tag(self, row: Columns, *tags: str) -> Number:
        return self.tags.among(tags)[self.feature[row.feature]]

    def _total_on_each_row(self, values: Array) -> Array:
        return self.table.total(values)[self.table.feature]

    @cached_property
    def _method_of_row(self) -> Array:
        return self.owner[self.table.feature] * (len(self.methods) > 1)

    def sums(self, sizes: Array, occurrences: Array) -> Iterator[Sums]:
        """Each document's sums, given how many pairs it has and how often each pair occurs."""
        documents, kind = len(sizes), self.methods[0]
        times = occurrences if kind.counts_repeats else np.ones(len(occurrences))
        width, firsts = self.categories + kind.private_sums, self.table.firsts()

        def by_document(pairs: Array, values: Number) -> list[float]:
            found = np.bincount(self.owner[pairs], values * times[pairs], documents)
            return list(found.tolist())

        known = by_document(self.table.feature[firsts], 1)
        shared, own = [0.0] * documents, np.zeros(documents * width)
        # A formula that only some of the methods have may find no parameters in the others.
        with np.errstate(invalid="ignore"):
            for formula in dict.fromkeys(each for m in self.methods for each in m.formulas):
                weights = formula(self)
                pairs = weights.row.feature
                cell = self.owner[pairs] * width + weights.sum % width
                own += np.bincount(cell, weights.own * times[pairs], len(own))
                if weights.shared is not None:
                    shared = by_document(pairs[firsts], weights.shared[firsts])

        table = own.reshape(documents, width).tolist()
        for method, size, count, common, row in zip(
            cycle(self.methods), sizes.tolist(), known, shared, table
        ):
            of_categories = [row[category.id] for category in method.model.categories]
            yield Sums(size, int(count), common, of_categories, row[self.categories :][::-1])
