"""Questions about the counts."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Integer, Text, bindparam, column, func, or_, select, table

from nbstore.ledger.sums import as_json
from nbstore.schema import categories, feature_counts, models
from nbstore.storage import entries
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.transaction import Row, Transaction

_counts = feature_counts.c


class CategoryStats(NamedTuple):
    documents: int
    occurrences: int


class Stats(NamedTuple):
    model: str
    documents: int
    features: int
    generation: int
    categories: dict[str, CategoryStats]


class Telling(NamedTuple):
    """A feature's documents in a category and outside it, ln of the ratio of the two rates, and
    the `strength` of the view `telling_features`."""

    category: str
    feature: str
    documents: int
    elsewhere: int
    log_ratio: float
    strength: float


class Holder(NamedTuple):
    """A document that has some feature, `occurrences` times."""

    id: str
    category: str
    origin: str
    occurrences: int
    received: datetime
    source: str | None


def stats(model: Model) -> Stats:
    totals = {c.name: CategoryStats(c.documents, c.occurrences) for c in model.categories}
    return Stats(model.name, model.documents, model.vocabulary, model.generation, totals)


_COUNT_ROW = _counts["feature", "category_id", "documents", "occurrences", "weight"]


def _counts_among(dialect: Dialect) -> Any:
    return select(dialect.matching(*_COUNT_ROW))


def _all_counts(_: Dialect) -> Any:
    return select(*_COUNT_ROW).where(in_model(feature_counts))


def count_rows(
    transaction: Transaction, model: Model, features: Collection[str] | None
) -> Iterable[Row]:
    query = _all_counts if features is None else _counts_among
    rows: Iterable[Row] = transaction.run(query, model=model.id, keys=as_json(list(features or ())))
    return rows


def documents_with(
    transaction: Transaction, summed: Iterable[Model], features: Collection[str]
) -> dict[str, dict[str, int]]:
    """The sum over these models."""
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for model in summed:
        names = model.category_names
        for feature, category, count, *_ in count_rows(transaction, model, features):
            found[feature][names[category]] += count
    return {feature: dict(counts) for feature, counts in found.items()}


def _model_sizes(_: Dialect) -> Any:
    return (
        select(models.c.name, func.coalesce(func.sum(categories.c.documents), 0))
        .join_from(models, categories, categories.c.model_id == models.c.id, isouter=True)
        .group_by(models.c.name)
        .order_by(models.c.name)
    )


def model_sizes(transaction: Transaction) -> dict[str, int]:
    return {name: int(documents) for name, documents in transaction.rows(_model_sizes)}


def _most_telling(_: Dialect) -> Any:
    names = "model", "category", "feature", "documents", "elsewhere", "strength"
    view = table("telling_features", *map(column, names)).c
    wanted = bindparam("category", type_=Text)
    place = func.row_number().over(
        partition_by=view.category, order_by=[view.strength.desc(), view.feature]
    )
    ranked = (
        select(*view[1:], place.label("place"))
        .where(view.model == bindparam("name"), or_(wanted == "", view.category == wanted))
        .subquery()
    )
    first = ranked.c.place <= bindparam("limit", type_=Integer)
    return select(*ranked.c[:-1]).where(first).order_by(ranked.c.category, ranked.c.place)


def top(transaction: Transaction, model: Model, limit: int, category: str | None) -> list[Telling]:
    wanted = "" if category is None else model.category(category).name
    rows = transaction.rows(
        _most_telling, name=model.name, category=wanted, limit=min(limit, 2**31 - 1)
    )
    found = []
    for name, feature, inside, outside, strength in rows:
        size = model.category(name).documents
        ratio = (inside + 1) / (size + 2) / ((outside + 1) / (model.documents - size + 2))
        found.append(Telling(name, feature, inside, outside, math.log(ratio), float(strength)))
    return found


def holders(
    transaction: Transaction, model: Model, feature: str, category: str | None
) -> list[Holder]:
    seen_in = documents_with(transaction, [model], [feature]).get(feature, {})
    names = sorted(seen_in) if category is None else [model.category(category).name]
    return [
        Holder(
            e.id,
            name,
            e.origin,
            e.bag()[feature],
            datetime.fromtimestamp(e.received, UTC),
            e.source,
        )
        for name in names
        for e in sorted(
            entries.holding(transaction, model, [feature], name), key=lambda e: e.received
        )
    ]
