"""Labels that a document must not be given, because someone knows better.

Each is withheld from an origin and from the weaker ones. A correction is never refused.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, select

from nbstore.ledger.entry import Entry, strength
from nbstore.ledger.sums import as_json
from nbstore.schema import withheld
from nbstore.storage import rows
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.transaction import Row, Transaction

_EVERY_CATEGORY = ""
_KEY = withheld.c["id", "category", "origin"]


def _among(dialect: Dialect) -> Any:
    return select(dialect.matching(*_KEY))


def _of_category(_: Dialect) -> Any:
    return select(*_KEY).where(in_model(withheld), withheld.c.category == bindparam("name"))


def _stored(transaction: Transaction, model: Model, ids: Collection[str]) -> list[Row]:
    return transaction.rows(_among, model=model.id, keys=as_json(list(ids))) if ids else []


def among(
    transaction: Transaction, model: Model, entries: Sequence[Entry]
) -> dict[tuple[str, str], str]:
    """For the id and category of each entry whose label is withheld: from which origin."""
    by_id = {entry.id: entry for entry in entries}
    return {
        (id, by_id[id].category): origin
        for id, category, origin in _stored(transaction, model, by_id)
        if category in (by_id[id].category, _EVERY_CATEGORY)
        and strength(by_id[id].origin) <= strength(origin)
    }


def replace(
    transaction: Transaction, model: Model, labels: Mapping[str, Collection[str]], origin: str
) -> None:
    stored = {row for row in _stored(transaction, model, labels) if row[2] == origin}
    wanted = {(id, name, origin) for id, categories in labels.items() for name in categories}
    rows.delete(transaction, withheld, model.id, stored - wanted)
    rows.put(transaction, withheld, model.id, wanted - stored)


def follow_category(transaction: Transaction, model: Model, old: str, new: str) -> None:
    found = transaction.rows(_of_category, model=model.id, name=old)
    rows.delete(transaction, withheld, model.id, found)
    rows.put(transaction, withheld, model.id, ((id, new, origin) for id, _, origin in found))
