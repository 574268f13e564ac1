"""The counts that a method's query reads: as they are, or as if one document were forgotten."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Double,
    Integer,
    Subquery,
    bindparam,
    case,
    cast,
    func,
    select,
)

from nbstore.classifiers.expressions import Number, over_feature, parameter
from nbstore.documents.features import Bag
from nbstore.storage.batch import Tallies
from nbstore.storage.counts import COUNTS, TOTALS, unpacked_counts
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.schema import categories, feature_counts
from nbstore.storage.transaction import Transaction

# For each category: how many features of the vocabulary have each document count.
Histograms = dict[int, dict[int, int]]
Total = Callable[[Number], Number]
OfFeature = Callable[[Any, Total], dict[str, Number]]


class Scope(IntEnum):
    MODEL = auto()  # every feature
    FEATURES = auto()  # those in :keys
    LEFT_OUT = auto()  # those in :keys, less the document in :pairs, of the category :held


@dataclass(frozen=True)
class Evidence:
    """What a method's query selects from. Every number in it is floating."""

    dialect: Dialect
    scope: Scope
    has_min_count: bool

    def counts(self) -> Subquery:
        """`feature`, `category`, `documents`, `occurrences` and `weight`, with no zero rows."""
        rows = _rows(self.dialect, self.scope, self.has_min_count)
        numbers = (cast(rows.c[name], Double).label(name) for name in COUNTS)
        return select(rows.c.feature, rows.c.category_id.label("category"), *numbers).subquery()

    def with_totals(self) -> Subquery:
        """The same, with the category's `category_documents` and `category_weight`."""
        return self._with_totals(self.counts())

    def with_feature(self, values: OfFeature) -> Subquery:
        """The same again, with values of the feature as a whole.

        `values` gets the columns so far, and a function that sums over the feature's rows.
        """
        rows = self.with_totals()
        if self.dialect.has_fast_windows or self.scope is not Scope.FEATURES or self.has_min_count:
            named = values(rows.c, lambda value: over_feature(value, rows))
            return select(rows, *_labelled(named)).subquery()
        # Reading the rows a second time takes two fifths less than SQLite's window functions.
        named = values(rows.c, func.sum)
        whole = select(rows.c.feature, *_labelled(named)).group_by(rows.c.feature).subquery()
        again = replace(self, scope=Scope.MODEL).counts()
        both = select(again, *whole.c[tuple(named)])
        same = again.c.feature == whole.c.feature
        return self._with_totals(both.outerjoin_from(whole, again, same).subquery())

    def _with_totals(self, rows: Subquery) -> Subquery:
        totals: dict[str, Number] = {name: categories.c[name] for name in ("documents", "weight")}
        if self.scope is Scope.LEFT_OUT:
            is_held = categories.c.id == bindparam("held", type_=Integer)
            for name in totals:
                totals[name] -= case(
                    (is_held, bindparam(f"held_{name}", type_=BigInteger)), else_=0
                )
        numbers = (cast(total, Double).label(f"category_{name}") for name, total in totals.items())
        # As an outer join this keeps its order, whatever the planner believes of the sizes.
        same = (categories.c.id == rows.c.category) & in_model(categories)
        return select(rows, *numbers).outerjoin_from(rows, categories, same).subquery()


def _labelled(named: dict[str, Number]) -> list[Number]:
    return [value.label(name) for name, value in named.items()]


def _rows(dialect: Dialect, scope: Scope, has_min_count: bool) -> Subquery:
    feature, *rest = feature_counts.c[("feature", "category_id", *COUNTS)]
    if scope is Scope.MODEL:
        rows = select(feature, *rest).where(in_model(feature_counts)).subquery()
    else:
        rows = dialect.matching(feature, *rest)
    if scope is Scope.LEFT_OUT:
        rows = _less_document(dialect, rows)
    if has_min_count:
        summed = select(rows, over_feature(rows.c.occurrences, rows).label("total")).subquery()
        rows = select(summed).where(summed.c.total >= parameter("min_count")).subquery()
    return rows


def _less_document(dialect: Dialect, rows: Subquery) -> Subquery:
    # Grouping makes a table that can be indexed, where JSON would be scanned for every row.
    key, value = dialect.pairs().c
    document = select(key, func.max(value).label("value")).group_by(key).subquery()
    is_held = rows.c.category_id == bindparam("held", type_=Integer)
    both = rows.outerjoin(document, is_held & (rows.c.feature == document.c.key))
    taken = zip(COUNTS, unpacked_counts(func.coalesce(document.c.value, 0)), strict=True)
    left = {name: rows.c[name] - count for name, count in taken}
    columns = rows.c.feature, rows.c.category_id, *_labelled(left)
    return select(*columns).select_from(both).where(left["documents"] > 0).subquery()


@dataclass(frozen=True)
class _CensusQuery:
    scope: Scope
    has_min_count: bool

    def __call__(self, dialect: Dialect) -> Any:
        rows = _rows(dialect, self.scope, self.has_min_count)
        first = func.min(rows.c.category_id).over(partition_by=rows.c.feature)
        marked = select(rows, case((rows.c.category_id == first, 1), else_=0).label("is_first"))
        row = marked.subquery().c
        sums = (cast(func.sum(column), BigInteger) for column in (row.occurrences, row.is_first))
        key = row.category_id, row.documents
        return select(*key, func.count(), *sums).group_by(*key)


class Census(Counter[tuple[int, int, str]]):
    """What only a scan can tell: the rows and occurrences for each category and document count,
    within the vocabulary that the minimum count leaves."""

    @classmethod
    def take(cls, transaction: Transaction, model: Model, scope: Scope, **more: Any) -> "Census":
        min_count = model.settings["min_count"]
        query = _CensusQuery(scope, min_count > 1)
        census = cls()
        for category, d, rows, occurrences, features in transaction.rows(
            query, model=model.id, min_count=min_count, **more
        ):
            census[category, d, "rows"] = rows
            census[category, 0, "occurrences"] += occurrences
            census[category, 0, "presences"] += d * rows
            census[0, 0, "features"] += features
        return census

    def histograms(self) -> Histograms:
        histograms: Histograms = {}
        for (category, d, kind), count in self.items():
            if kind == "rows":
                histograms.setdefault(category, {})[d] = count
        return histograms

    def applied_to(self, model: Model) -> Model:
        counted = tuple(
            category._replace(
                occurrences=self[category.id, 0, "occurrences"],
                presences=self[category.id, 0, "presences"],
            )
            for category in model.categories
        )
        return model._replace(vocabulary=self[0, 0, "features"], categories=counted)


class LeftOut(NamedTuple):
    """A model less one learned document, and the parameters that take it out of a query."""

    model: Model
    parameters: dict[str, Any]

    @classmethod
    def of(cls, model: Model, category: str, bag: Bag) -> "LeftOut":
        tallies = Tallies()
        tallies.add(category, bag)
        (tally,) = tallies.take()
        held = model.category(category)
        less = held._replace(
            **{name: getattr(held, name) - getattr(tally, name) for name in TOTALS}
        )
        remaining = (less if other is held else other for other in model.categories)
        parameters = {f"held_{name}": getattr(tally, name) for name in TOTALS}
        return cls(
            model._replace(categories=tuple(other for other in remaining if other.documents)),
            {"held": held.id, "pairs": tally.pairs, **parameters},
        )
