"""The counts as SQL: a formula written on these becomes one aggregate query."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    Double,
    Subquery,
    bindparam,
    case,
    cast,
    func,
    literal_column,
    or_,
    select,
)

from nbstore.classifiers.census import Census
from nbstore.classifiers.formulas import Columns, Counts, Formula, Number, OfFeature
from nbstore.schema import categories, feature_counts
from nbstore.storage import COUNTS, Dialect, Session, in_model

UNIT = 1 << 48  # weights leave SQL as whole multiples of one over this


@dataclass(frozen=True)
class WeightsQuery:
    """Each `Weights` row of the features in `:keys`."""

    formula: Formula
    has_min_count: bool

    def __call__(self, dialect: Dialect) -> Any:
        row, which, own, shared = self.formula(_StoredCounts(dialect, self.has_min_count))
        return select(row.feature, which, _in_units(own), _in_units(shared))


def _in_units(weight: Number | None) -> Number:
    return literal_column("0") if weight is None else cast(weight * float(UNIT), BigInteger)


@dataclass(frozen=True)
class _StoredCounts(Counts):
    dialect: Dialect
    has_min_count: bool

    def rows(self) -> Columns:
        return self._wanted().c

    def with_totals(self) -> Columns:
        return _with_totals(self._wanted()).c

    def with_feature(self, values: OfFeature) -> Columns:
        rows = _with_totals(self._wanted())
        if self.dialect.has_fast_windows:
            named = values(rows.c, lambda value: _over_feature(value, rows))
            return select(rows, *_labelled(named)).subquery().c
        # Reading the rows a second time takes two fifths less than SQLite's window functions.
        whole, again = _grouped(rows, values), _floating(_all_rows())
        both = select(again, *whole.c[1:])
        same = again.c.feature == whole.c.feature
        return _with_totals(both.outerjoin_from(whole, again, same).subquery()).c

    def by_feature(self, values: OfFeature) -> Columns:
        return _grouped(self._wanted(), values).c

    def parameter(self, name: str) -> Number:
        return _parameter(name)

    def has_tag(self, row: Columns, *tags: str) -> Number:
        # LIKE would ignore the case of a tag on SQLite alone.
        name = row.feature
        return or_(
            *((name >= f"{t}:") & (name < f"{t};") if t else ~name.like("%:%") for t in tags)
        )

    def _wanted(self) -> Subquery:
        rows = self.dialect.matching(*feature_counts.c[("feature", "category_id", *COUNTS)])
        return _floating(_common_enough(rows) if self.has_min_count else rows)


def _all_rows() -> Subquery:
    columns = feature_counts.c[("feature", "category_id", *COUNTS)]
    return select(*columns).where(in_model(feature_counts)).subquery()


def _common_enough(rows: Subquery) -> Subquery:
    summed = select(rows, _over_feature(rows.c.occurrences, rows).label("total")).subquery()
    return select(summed).where(summed.c.total >= _parameter("min_count")).subquery()


def _floating(rows: Subquery) -> Subquery:
    numbers = (cast(rows.c[name], Double).label(name) for name in COUNTS)
    return select(rows.c.feature, rows.c.category_id.label("category"), *numbers).subquery()


def _with_totals(rows: Subquery) -> Subquery:
    totals = {f"category_{n}": cast(categories.c[n], Double) for n in ("documents", "weight")}
    # As an outer join this keeps its order, whatever the planner believes of the sizes.
    same = (categories.c.id == rows.c.category) & in_model(categories)
    return select(rows, *_labelled(totals)).outerjoin_from(rows, categories, same).subquery()


def _grouped(rows: Subquery, values: OfFeature) -> Subquery:
    named = _labelled(values(rows.c, func.sum))
    return select(rows.c.feature, *named).group_by(rows.c.feature).subquery()


def _over_feature(value: Number, rows: Subquery) -> Number:
    # In a fixed order, or Postgres rounds a sum differently from one batch to the next.
    order = rows.c.get("category")
    return func.sum(value).over(partition_by=rows.c.feature, order_by=order, rows=(None, None))


def _parameter(name: str) -> Number:
    return cast(bindparam(name, type_=Double), Double)


def _labelled(named: dict[str, Number]) -> list[Number]:
    return [value.label(name) for name, value in named.items()]


@dataclass(frozen=True)
class _CensusQuery:
    has_min_count: bool

    def __call__(self, _: Dialect) -> Any:
        rows = _common_enough(_all_rows()) if self.has_min_count else _all_rows()
        first = func.min(rows.c.category_id).over(partition_by=rows.c.feature)
        marked = select(rows, case((rows.c.category_id == first, 1), else_=0).label("is_first"))
        row = marked.subquery().c
        sums = (cast(func.sum(column), BigInteger) for column in (row.occurrences, row.is_first))
        key = row.category_id, row.documents
        return select(*key, func.count(), *sums).group_by(*key)


def take_census(session: Session, min_count: int) -> Census:
    return Census().changed(session.rows(_CensusQuery(min_count > 1), min_count=min_count))
