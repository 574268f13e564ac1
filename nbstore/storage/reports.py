"""Questions about the counts."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import Double, Integer, bindparam, cast, func, select

from nbstore.ledger.sums import as_json
from nbstore.schema import categories, feature_counts, models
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
    """A feature's documents in a category and outside it, and ln of the ratio of the rates."""

    category: str
    feature: str
    documents: int
    elsewhere: int
    log_ratio: float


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
    everywhere = func.sum(_counts.documents).over(partition_by=_counts.feature)
    rows = (
        select(*_counts["feature", "category_id", "documents"], everywhere.label("everywhere"))
        .where(in_model(feature_counts))
        .subquery()
    )
    elsewhere = cast(rows.c.everywhere - rows.c.documents, Integer)
    # Within one category this has the order of the ratio of its rate to the others'.
    ratio = (cast(rows.c.documents, Double) + 1) / (cast(elsewhere, Double) + 1)
    place = func.row_number().over(
        partition_by=rows.c.category_id, order_by=[ratio.desc(), rows.c.feature]
    )
    ranked = select(rows, elsewhere.label("elsewhere"), place.label("place")).subquery()
    return (
        select(*ranked.c["category_id", "feature", "documents", "elsewhere"])
        .where(ranked.c.place <= bindparam("limit", type_=Integer))
        .order_by(ranked.c.place)
    )


def top(transaction: Transaction, model: Model, limit: int) -> list[Telling]:
    """Each category's features with the highest ratio of its document rate to the others' rate."""
    by_id = {category.id: category for category in model.categories}
    found = []
    for id, feature, inside, outside in transaction.rows(
        _most_telling, model=model.id, limit=min(limit, 2**31 - 1)
    ):
        size = by_id[id].documents
        ratio = (inside + 1) / (size + 2) / ((outside + 1) / (model.documents - size + 2))
        found.append(Telling(by_id[id].name, feature, inside, outside, math.log(ratio)))
    return sorted(found, key=lambda telling: telling.category)
