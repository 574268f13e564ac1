"""Writing and deleting one row of any table. Each takes its parameters by column name."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table, bindparam

from nbstore.storage.dialects import Dialect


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
