"""Forgetting the oldest documents, and keeping the list of forgotten ids bounded."""

from typing import Any

from sqlalchemy import BigInteger, Integer, bindparam, func, literal_column, or_, select

from nbstore.schema import documents, forgotten
from nbstore.storage import model as models
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

FORGOTTEN_IDS = 100_000


def _due(_: Dialect) -> Any:
    entry = documents.c
    newest_first = [entry.received.desc(), entry.id.desc()]
    place = (
        func.row_number().over(partition_by=entry.category_id, order_by=newest_first).label("place")
    )
    ranked = select(entry.id, entry.category_id, entry.received, place).where(in_model(documents))
    row = ranked.subquery().c
    too_old = row.received < bindparam("before", type_=BigInteger)
    too_many = row.place > bindparam("keep", type_=BigInteger)
    return (
        select(row.id, row.category_id).where(or_(too_old, too_many)).order_by(row.received, row.id)
    )


def due(
    transaction: Transaction, model: Model, before: int | None, keep: int | None
) -> dict[str, str]:
    """The category of each document that was received before a time or is not among the newest."""
    names = model.category_names
    limit = 2**62
    before, keep = -limit if before is None else before, limit if keep is None else min(keep, limit)
    rows = transaction.run(_due, model=model.id, before=before, keep=keep)
    return {id: names[category] for id, category in rows}


def _newest_surplus(_: Dialect) -> Any:
    return (
        select(forgotten.c.received)
        .where(in_model(forgotten))
        .order_by(forgotten.c.received.desc())
        .limit(literal_column("1"))
        .offset(bindparam("kept", type_=Integer))
    )


def _drop_forgotten(_: Dialect) -> Any:
    return forgotten.delete().where(
        in_model(forgotten), forgotten.c.received <= bindparam("horizon")
    )


def bound_forgotten(transaction: Transaction, model: Model) -> None:
    """Trade the ids of the oldest forgotten documents for a date that imports do not go behind."""
    horizon = transaction.value(_newest_surplus, model=model.id, kept=FORGOTTEN_IDS)
    if horizon is not None:
        transaction.run(_drop_forgotten, model=model.id, horizon=horizon)
        models.save(transaction, model._replace(horizon=max(horizon, model.horizon)))
