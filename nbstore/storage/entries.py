"""The rows of the ledger and of forgotten ids."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import Boolean, Table, bindparam, literal_column, null, or_, select

from nbstore.clock import now
from nbstore.documents.message import MESSAGE_ID
from nbstore.errors import StoreError
from nbstore.ledger.entry import Entry
from nbstore.ledger.sums import as_json
from nbstore.schema import documents, forgotten, unreviewed
from nbstore.storage import rows
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.transaction import Query, Row, Transaction

_LABEL = documents.c["category_id", "origin", "received", "learned", "extractor", "source"]
_PAGE = 500


def _labels(dialect: Dialect) -> Any:
    return select(dialect.matching(documents.c.id, *_LABEL), null())


def _entries(dialect: Dialect) -> Any:
    return select(dialect.matching(documents.c.id, *_LABEL, documents.c.features))


def _page(table: Table, *columns: Any) -> Any:
    return (
        select(table.c.id, *columns)
        .where(in_model(table), table.c.id > bindparam("after"))
        .order_by(table.c.id)
        .limit(literal_column(str(_PAGE)))
    )


def _page_of_entries(_: Dialect) -> Any:
    return _page(documents, *_LABEL, documents.c.features)


def _page_of_category(_: Dialect) -> Any:
    entry = documents.c
    origins = or_(entry.origin == bindparam("origin"), bindparam("any_origin", type_=Boolean))
    return _page_of_entries(_).where(entry.category_id == bindparam("category"), origins)


def _any_mail(_: Dialect) -> Any:
    id = documents.c.id
    is_mail = id > MESSAGE_ID, id < MESSAGE_ID + "g"  # its digits are hexadecimal
    return select(id).where(in_model(documents), *is_mail).limit(literal_column("1"))


def _read_before(_: Dialect) -> Any:
    older = documents.c.extractor.between(
        literal_column("1"), bindparam("version") - literal_column("1")
    )
    return select(documents.c.id, *_LABEL, null()).where(in_model(documents), older)


def _due_for_review(_: Dialect) -> Any:
    return select(unreviewed.c.id, unreviewed.c.review_with).where(
        in_model(unreviewed), unreviewed.c.due <= bindparam("now")
    )


def _page_of_forgotten(_: Dialect) -> Any:
    return _page(forgotten, forgotten.c.received, forgotten.c.forgotten)


def _forgotten_among(dialect: Dialect) -> Any:
    return select(dialect.matching(forgotten.c.id, forgotten.c.forgotten))


def as_entry(row: Row, category: str) -> Entry:
    id, _, *rest = row
    return Entry(id, category, *rest)


def _named(model: Model, found: Iterable[Row]) -> Iterator[Entry]:
    names = model.category_names
    for row in found:
        if row[1] not in names:
            raise StoreError(
                f"the category of document {row[0]} is gone; run `nbstore check --repair`"
            )
        yield as_entry(row, names[row[1]])


def _pages(transaction: Transaction, query: Query, model: Model, **more: Any) -> Iterator[Row]:
    after = ""
    while page := transaction.rows(query, model=model.id, after=after, **more):
        yield from page
        after = page[-1][0]


def find(
    transaction: Transaction, model: Model, ids: Collection[str], *, features: bool = True
) -> dict[str, Entry]:
    """The entries that the ledger has for these ids."""
    if not ids or not model.categories:
        return {}
    query = _entries if features else _labels
    found = transaction.rows(query, model=model.id, keys=as_json(list(set(ids))))
    return {entry.id: entry for entry in _named(model, found)}


def every_row(transaction: Transaction, model: Model) -> Iterator[Row]:
    """The whole ledger in order of id, a page in memory at a time, with categories as ids."""
    return _pages(transaction, _page_of_entries, model)


def every(transaction: Transaction, model: Model) -> Iterator[Entry]:
    return _named(model, every_row(transaction, model))


def has_mail(transaction: Transaction, model: Model) -> bool:
    return bool(transaction.rows(_any_mail, model=model.id))


def read_before(transaction: Transaction, model: Model, version: int) -> Iterator[Entry]:
    """The entries whose features an older extractor made, without those features."""
    return _named(model, transaction.rows(_read_before, model=model.id, version=version))


def holding(
    transaction: Transaction,
    model: Model,
    features: Collection[str],
    category: str,
    origin: str | None = None,
) -> Iterator[Entry]:
    """A category's entries that have one of these features. It reads all of that category."""
    if not features:
        return
    wanted = {
        "category": model.category(category).id,
        "origin": origin or "",
        "any_origin": not origin,
    }
    for entry in _named(model, _pages(transaction, _page_of_category, model, **wanted)):
        if not entry.bag().keys().isdisjoint(features):
            yield entry


def put(transaction: Transaction, model: Model, entries: Iterable[tuple[Entry, int]]) -> None:
    """Write entries, each with its category's id."""
    values = (
        (e.id, category, e.origin, e.received, e.learned, e.extractor, e.source, e.features)
        for e, category in entries
    )
    rows.put(transaction, documents, model.id, values)


def delete(transaction: Transaction, model: Model, ids: Iterable[str]) -> None:
    rows.delete(transaction, documents, model.id, ((id,) for id in ids))


def forgotten_among(transaction: Transaction, model: Model, ids: Collection[str]) -> dict[str, int]:
    """When each of these ids was forgotten, for those that were."""
    if not ids:
        return {}
    return dict(transaction.rows(_forgotten_among, model=model.id, keys=as_json(list(set(ids)))))


def all_forgotten(transaction: Transaction, model: Model) -> Iterator[Row]:
    """Each forgotten id, with when its document was received and when it was forgotten."""
    return _pages(transaction, _page_of_forgotten, model)


def mark_forgotten(transaction: Transaction, model: Model, marks: Iterable[Row]) -> None:
    rows.put(transaction, forgotten, model.id, marks)


def unmark_forgotten(transaction: Transaction, model: Model, ids: Iterable[str]) -> None:
    rows.delete(transaction, forgotten, model.id, ((id,) for id in ids))


def due_for_review(transaction: Transaction, model: Model) -> dict[str, str]:
    return dict(transaction.rows(_due_for_review, model=model.id, now=now()))


def mark_unreviewed(transaction: Transaction, model: Model, entries: Iterable[Entry]) -> None:
    doubtful = (
        (entry.id, entry.review_with, 0) for entry in entries if entry.review_with is not None
    )
    rows.put(transaction, unreviewed, model.id, doubtful)


def mark_reviewed(transaction: Transaction, model: Model, ids: Iterable[str]) -> None:
    rows.delete(transaction, unreviewed, model.id, ((id,) for id in ids))
