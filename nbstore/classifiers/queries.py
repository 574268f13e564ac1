"""The counts as SQL: a formula written on these becomes one aggregate query."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    Double,
    Integer,
    Subquery,
    bindparam,
    case,
    cast,
    func,
    literal_column,
    or_,
    select,
    union_all,
)

from nbstore.classifiers.census import Census
from nbstore.classifiers.formulas import Columns, Counts, Formula, Number, OfFeature
from nbstore.schema import categories, feature_counts
from nbstore.storage import COUNTS, Dialect, Model, Session, in_model

UNIT = 1 << 48  # weights leave SQL as whole multiples of one over this
_OWN, _BASE = "model", "base"  # the parameters that have the two ids
_COUNT_ROW = feature_counts.c[("feature", "category_id", *COUNTS)]


@dataclass(frozen=True)
class WeightsQuery:
    """Each `Weights` row of the features in `:keys`."""

    formula: Formula
    has_min_count: bool
    has_base: bool

    def __call__(self, dialect: Dialect) -> Any:
        row, which, own, shared = self.formula(
            _StoredCounts(dialect, self.has_min_count, self.has_base)
        )
        return select(row.feature, which, _in_units(own), _in_units(shared))


def _in_units(weight: Number | None) -> Number:
    return literal_column("0") if weight is None else cast(weight * float(UNIT), BigInteger)


@dataclass(frozen=True)
class _StoredCounts(Counts):
    dialect: Dialect
    has_min_count: bool
    has_base: bool

    def rows(self) -> Columns:
        return self._wanted().c

    def with_totals(self) -> Columns:
        return self._with_totals(self._wanted()).c

    def with_feature(self, values: OfFeature) -> Columns:
        rows = self._with_totals(self._wanted())
        if self.dialect.has_fast_windows or self.has_base:
            named = values(rows.c, lambda value: _over_feature(value, rows))
            return select(rows, *_labelled(named)).subquery().c
        # Reading the rows a second time takes two fifths less than SQLite's window functions.
        whole, again = _grouped(rows, values), _floating(_all_rows(_OWN))
        both = select(again, *whole.c[1:])
        same = again.c.feature == whole.c.feature
        return self._with_totals(both.outerjoin_from(whole, again, same).subquery()).c

    def by_feature(self, values: OfFeature) -> Columns:
        return _grouped(self._wanted(merged=False), values).c

    def parameter(self, name: str) -> Number:
        return _parameter(name)

    def has_tag(self, row: Columns, *tags: str) -> Number:
        # LIKE would ignore the case of a tag on SQLite alone.
        name = row.feature
        return or_(
            *((name >= f"{t}:") & (name < f"{t};") if t else ~name.like("%:%") for t in tags)
        )

    def _wanted(self, *, merged: bool = True) -> Subquery:
        rows = self.dialect.matching(*_COUNT_ROW)
        if self.has_base:
            rows = _on_base(rows, self.dialect.matching(*_COUNT_ROW, model=_BASE))
            rows = _merged(rows, "feature", "category_id") if merged else rows
        return _floating(_common_enough(rows) if self.has_min_count else rows)

    def _with_totals(self, rows: Subquery) -> Subquery:
        known = _category_rows(_OWN)
        if self.has_base:
            known = _merged(_on_base(known, _category_rows(_BASE)), "category_id")
        totals = {f"category_{n}": cast(known.c[n], Double) for n in ("documents", "weight")}
        # As an outer join this keeps its order, whatever the planner believes of the sizes.
        same = known.c.category_id == rows.c.category
        return select(rows, *_labelled(totals)).outerjoin_from(rows, known, same).subquery()


def _all_rows(model: str) -> Subquery:
    return select(*_COUNT_ROW).where(in_model(feature_counts, model)).subquery()


def _category_rows(model: str) -> Subquery:
    columns = categories.c.id.label("category_id"), *categories.c[COUNTS]
    return select(*columns).where(in_model(categories, model)).subquery()


def _on_base(own: Subquery, base: Subquery) -> Subquery:
    """The rows of both. A model's own are scaled, and go by the base's id of their category."""
    ours, theirs = categories.alias(), categories.alias()
    same_name = select(theirs.c.id).where(in_model(theirs, _BASE), theirs.c.name == ours.c.name)
    in_base = same_name.where(ours.c.id == own.c.category_id).correlate(own).scalar_subquery()
    changed = {name: own.c[name] * bindparam("scale", type_=Integer) for name in COUNTS}
    changed["category_id"] = func.coalesce(in_base, own.c.category_id)
    scaled = select(*(changed.get(column.name, column) for column in own.c))
    return union_all(select(base), scaled).subquery()


def _merged(rows: Subquery, *key: str) -> Subquery:
    sums = {name: cast(func.sum(rows.c[name]), BigInteger) for name in COUNTS}
    return select(*rows.c[key], *_labelled(sums)).group_by(*rows.c[key]).subquery()


def _common_enough(rows: Subquery) -> Subquery:
    summed = select(rows, _over_feature(rows.c.occurrences, rows).label("total")).subquery()
    return select(summed).where(summed.c.total >= _parameter("min_count")).subquery()


def _floating(rows: Subquery) -> Subquery:
    numbers = (cast(rows.c[name], Double).label(name) for name in COUNTS)
    return select(rows.c.feature, rows.c.category_id.label("category"), *numbers).subquery()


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
    has_base: bool

    def __call__(self, _: Dialect) -> Any:
        rows = _all_rows(_OWN)
        if self.has_base:
            rows = _merged(_on_base(rows, _all_rows(_BASE)), "feature", "category_id")
        if self.has_min_count:
            rows = _common_enough(rows)
        first = func.min(rows.c.category_id).over(partition_by=rows.c.feature)
        marked = select(rows, case((rows.c.category_id == first, 1), else_=0).label("is_first"))
        row = marked.subquery().c
        sums = (cast(func.sum(column), BigInteger) for column in (row.occurrences, row.is_first))
        key = row.category_id, row.documents
        return select(*key, func.count(), *sums).group_by(*key)


def base_parameters(model: Model) -> dict[str, int]:
    """Nothing, unless verdicts need the counts of a base."""
    return {_BASE: model.base.id, "scale": model.scale} if model.base else {}


def take_census(session: Session, min_count: int) -> Census:
    of_base = base_parameters(session.model)
    query = _CensusQuery(min_count > 1, bool(of_base))
    lines = session.rows(query, min_count=min_count, **of_base)
    return Census(sum(line[-1] for line in lines), (line[:-1] for line in lines))


def _beyond_base(_: Dialect) -> Any:
    own, theirs = feature_counts.c.feature, feature_counts.alias()
    in_base = select(1).where(in_model(theirs, _BASE), theirs.c.feature == own).exists()
    return select(func.count(own.distinct())).where(in_model(feature_counts), ~in_base)


def vocabulary_with_base(session: Session, base: Model) -> int:
    return base.vocabulary + int(session.value(_beyond_base, base=base.id))
