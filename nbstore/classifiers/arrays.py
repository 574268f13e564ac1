"""The counts as NumPy arrays, on which a formula gives what its query would."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import count, cycle, pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from nbstore.batching import batched
from nbstore.classifiers.census import Line
from nbstore.classifiers.formulas import Columns, Counts, Number, OfFeature
from nbstore.classifiers.method import Method, Sums
from nbstore.storage import Model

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

    @property
    def columns(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getitem__(self, chosen: Array) -> "Rows":
        return Rows(*(column.take(chosen) for column in self.columns.values()))

    def total(self, values: Array, features: int = 0) -> Array:
        """For each feature, the sum of the values on its rows."""
        return np.bincount(self.feature, values, features)

    @cached_property
    def firsts(self) -> Array:
        """The position of each feature's first row."""
        return np.flatnonzero(np.diff(self.feature, prepend=-1))

    def are_in_vocabulary(self, min_count: int) -> Array:
        kept = self.documents > 0
        if min_count > 1:
            kept &= self.total(self.occurrences)[self.feature] >= min_count
        return kept

    def in_vocabulary(self, min_count: int) -> "Rows":
        kept = self.are_in_vocabulary(min_count)
        return self if kept.all() else self[np.flatnonzero(kept)]

    def starts(self, features: int) -> Array:
        """Where the rows of each of so many features start, and where the last end."""
        return np.searchsorted(self.feature, np.arange(features + 1))

    def looked_up(self, features: Array, starts: Array) -> "Rows":
        """The rows of each of these features in turn, with its position for its number."""
        position, rows = ranges(starts[features], starts[features + 1] - starts[features])
        columns = self.category, self.documents, self.occurrences, self.weight
        return Rows(position, *(column.take(rows) for column in columns))

    def census_lines(self, group: Array, groups: int, sign: int = 1) -> list[list[Line]]:
        """A census of the rows in each group. `group` has a number for each row, in order."""
        keys = group, self.category, self.documents.astype(np.int64)
        shape = [column.max(initial=0) + 1 for column in keys]
        distinct, line = np.unique(np.ravel_multi_index(keys, shape), return_inverse=True)
        group, *key = np.unravel_index(distinct, shape)
        sums = (sign * np.bincount(line, values) for values in (None, self.occurrences))
        lines = np.stack([*key, *sums], axis=1).astype(np.int64).tolist()
        return [lines[a:b] for a, b in pairwise(np.searchsorted(group, np.arange(groups + 1)))]


class Tags:
    """The part of each feature before its colon."""

    def __init__(self, features: Iterable[str]) -> None:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        # A feature that starts with a colon has a tag, though no formula can name it.
        tags = [name.partition(":")[0] or ":" if ":" in name else "" for name in features]
        self._of_feature = np.fromiter(map(numbers.__getitem__, tags), np.int32, len(tags))
        self._names = list(numbers)

    def are_among(self, features: Array, tags: Sequence[str]) -> Array:
        is_named = np.array([name in tags for name in self._names], bool)
        return is_named.take(self._of_feature.take(features))


@dataclass(frozen=True)
class Pairs:
    """Some documents as *pairs* of a document and a feature, with the counts they are scored by.

    Each document may have counts of its own, so `table.feature` numbers the pairs. There is one
    model for each document, or one for all.
    """

    table: Rows
    owner: Array  # of each pair: its document
    feature: Array  # of each pair: its feature's number in `tags`
    occurrences: Array  # of each pair
    sizes: Array  # of each document: how many pairs
    tags: Tags
    models: Sequence[Model]
    categories: int

    @cached_property
    def owner_of_row(self) -> Array:
        return self.owner.take(self.table.feature)

    @cached_property
    def totals(self) -> dict[str, Array]:
        """Those of each row's category."""
        found = [[(0, 0)] * self.categories for _ in self.models]
        for row, model in zip(found, self.models, strict=True):
            for category in model.categories:
                row[category.id] = category.documents, category.weight
        cell = self.table.category
        if len(self.models) > 1:
            cell = cell + self.owner_of_row * self.categories
        documents, weight = np.array(found, float).reshape(-1, 2).T
        return {"category_documents": documents.take(cell), "category_weight": weight.take(cell)}


@dataclass(frozen=True)
class ArrayCounts(Counts):
    """The counts of some pairs, as the methods of their models see them."""

    pairs: Pairs
    methods: Sequence[Method]

    def rows(self) -> Columns:
        return SimpleNamespace(**self.pairs.table.columns)

    def with_totals(self) -> Columns:
        return SimpleNamespace(**self.pairs.table.columns, **self.pairs.totals)

    def with_feature(self, values: OfFeature) -> Columns:
        row = self.with_totals()
        return SimpleNamespace(**vars(row), **values(row, self._total_on_each_row))

    def by_feature(self, values: OfFeature) -> Columns:
        table = self.pairs.table
        named = values(self.rows(), self._total_on_each_row) | {"feature": table.feature}
        return SimpleNamespace(**{name: each.take(table.firsts) for name, each in named.items()})

    def parameter(self, name: str) -> Number:
        values = np.array([method.parameters.get(name, np.nan) for method in self.methods], float)
        return values[0] if (values == values[0]).all() else values.take(self.pairs.owner_of_row)

    def has_tag(self, row: Columns, *tags: str) -> Number:
        return self.pairs.tags.are_among(self.pairs.feature, tags).take(row.feature)

    def _total_on_each_row(self, values: Array) -> Array:
        table = self.pairs.table
        return table.total(values).take(table.feature)

    def sums(self) -> Iterator[Sums]:
        """Each document's sums."""
        pairs, kind = self.pairs, self.methods[0]
        documents, firsts, private = len(pairs.sizes), pairs.table.firsts, kind.private_sums
        width = private + pairs.categories

        def summed(cell: Array, of_pairs: Array, values: Array, cells: int) -> Array:
            if kind.counts_repeats:
                values = values * pairs.occurrences.take(of_pairs)
            return np.bincount(cell, values, cells)

        def by_document(values: Array) -> list[float]:
            known = pairs.table.feature.take(firsts)
            return list(summed(pairs.owner.take(known), known, values, documents).tolist())

        known = by_document(np.ones(len(firsts)))
        shared, own = [0.0] * documents, np.zeros(documents * width)
        # A formula that only some of the methods have may find no parameters in the others.
        with np.errstate(invalid="ignore"):
            for formula in dict.fromkeys(each for m in self.methods for each in m.formulas):
                weights = formula(self)
                cell = (pairs.owner * width + private).take(weights.row.feature) + weights.sum
                own += summed(cell, weights.row.feature, weights.own, len(own))
                if weights.shared is not None:
                    shared = by_document(weights.shared.take(firsts))

        table = own.reshape(documents, width).tolist()
        for method, size, features, common, row in zip(
            cycle(self.methods), pairs.sizes.tolist(), known, shared, table
        ):
            of_categories = [row[private + category.id] for category in method.model.categories]
            yield Sums(size, int(features), common, of_categories, row[:private][::-1])
