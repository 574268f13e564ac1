"""Labels that a document must not be given by an import, because someone knows better."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, select

from nbstore.ledger.entry import CORRECTION, Entry
from nbstore.ledger.sums import as_json
from nbstore.schema import withheld
from nbstore.storage import rows
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

_EVERY_CATEGORY = ""


def _among(dialect: Dialect) -> Any:
    return select(dialect.matching(withheld.c.id, withheld.c.category))


def _of_category(_: Dialect) -> Any:
    return select(withheld.c.id).where(in_model(withheld), withheld.c.category == bindparam("name"))


def _stored(transaction: Transaction, model: Model, ids: Collection[str]) -> set[tuple[str, str]]:
    return set(transaction.rows(_among, model=model.id, keys=as_json(list(ids)))) if ids else set()


def among(transaction: Transaction, model: Model, entries: Sequence[Entry]) -> set[tuple[str, str]]:
    """The id and category of each entry whose label is withheld."""
    labels = {(entry.id, entry.category) for entry in entries if entry.origin != CORRECTION}
    stored = _stored(transaction, model, {id for id, _ in labels})
    return {label for label in labels if label in stored or (label[0], _EVERY_CATEGORY) in stored}


def replace(transaction: Transaction, model: Model, labels: Mapping[str, Collection[str]]) -> None:
    stored = _stored(transaction, model, labels)
    wanted = {(id, category) for id, categories in labels.items() for category in categories}
    rows.delete(transaction, withheld, model.id, stored - wanted)
    rows.put(transaction, withheld, model.id, wanted - stored)


def follow_category(transaction: Transaction, model: Model, old: str, new: str) -> None:
    ids = [id for (id,) in transaction.rows(_of_category, model=model.id, name=old)]
    rows.delete(transaction, withheld, model.id, ((id, old) for id in ids))
    rows.put(transaction, withheld, model.id, ((id, new) for id in ids))
