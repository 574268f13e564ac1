"""Writing and deleting rows of any table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table, bindparam

from nbstore.storage.dialects import Dialect
from nbstore.storage.transaction import Row, Transaction


@dataclass(frozen=True)
class PutRow:
    """Insert a row, or replace the one with its key."""

    table: Table

    def __call__(self, dialect: Dialect) -> Any:
        table = self.table
        insert = dialect.insert(table).values({c: bindparam(c.name) for c in table.c}).inline()
        if rest := {c: insert.excluded[c.name] for c in table.c if not c.primary_key}:
            return insert.on_conflict_do_update(index_elements=table.primary_key, set_=rest)
        return insert.on_conflict_do_nothing()


@dataclass(frozen=True)
class DeleteRow:
    table: Table

    def __call__(self, _: Dialect) -> Any:
        return self.table.delete().where(*(c == bindparam(c.name) for c in self.table.primary_key))


def put(transaction: Transaction, table: Table, model: int, rows: Iterable[Row]) -> None:
    """Insert or replace a model's rows, each given as its other columns in order."""
    names = table.c.keys()
    transaction.run_many(PutRow(table), (dict(zip(names, (model, *r), strict=True)) for r in rows))


def delete(transaction: Transaction, table: Table, model: int, keys: Iterable[Row]) -> None:
    names = table.primary_key.columns.keys()
    rows = (dict(zip(names, (model, *key), strict=True)) for key in keys)
    transaction.run_many(DeleteRow(table), rows)
