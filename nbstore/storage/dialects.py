"""Where the SQL for SQLite and for Postgres differs."""

from abc import ABC, abstractmethod
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Delete,
    FromClause,
    Integer,
    Subquery,
    Table,
    Text,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    true,
)

from nbstore.schema import feature_counts


def in_model(table: FromClause, parameter: str = "model") -> ColumnElement[bool]:
    return table.c.model_id == bindparam(parameter, type_=Integer)


class Dialect(ABC):
    has_fast_windows: bool

    @abstractmethod
    def insert(self, table: Table) -> Any:
        """An INSERT that can take an ON CONFLICT clause."""

    @abstractmethod
    def pairs(self) -> Subquery:
        """The `key` and integer `value` of each member of the JSON object `:pairs`."""

    @abstractmethod
    def matching(self, key: ColumnElement[Any], *columns: Any, model: str = "model") -> Subquery:
        """These columns of the model's rows whose key is in the JSON array `:keys`, by index."""

    @abstractmethod
    def count_present(self) -> Any:
        """How many of the features in `:pairs` the model has."""

    @abstractmethod
    def delete_empty_counts(self) -> Delete:
        """Remove the rows that have dropped to zero, among the features in `:pairs`."""


class SQLite(Dialect):
    has_fast_windows = False

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    def pairs(self) -> Subquery:
        each = func.json_each(bindparam("pairs")).table_valued("key", "value")
        return select(each.c.key, each.c.value).subquery()

    def matching(self, key: ColumnElement[Any], *columns: Any, model: str = "model") -> Subquery:
        wanted = key.in_(select(func.json_each(bindparam("keys")).table_valued("value").c.value))
        return select(key, *columns).where(in_model(key.table, model), wanted).subquery()

    def count_present(self) -> Any:
        keys = self.pairs()
        found = select(1).where(in_model(feature_counts), feature_counts.c.feature == keys.c.key)
        return select(func.count()).select_from(keys).where(found.exists())

    def delete_empty_counts(self) -> Delete:
        counts = feature_counts.c
        wanted = counts.feature.in_(select(self.pairs().c.key))
        return feature_counts.delete().where(
            in_model(feature_counts), wanted, counts.documents <= 0
        )


class Postgres(Dialect):
    has_fast_windows = True

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def _json(self, name: str) -> ColumnElement[Any]:
        from sqlalchemy.dialects.postgresql import JSON

        return cast(bindparam(name, type_=Text), JSON)

    def pairs(self) -> Subquery:
        each = func.json_each_text(self._json("pairs")).table_valued("key", "value")
        return select(each.c.key, cast(each.c.value, BigInteger).label("value")).subquery()

    def _lookup(
        self,
        keys: Any,
        key: ColumnElement[Any],
        *columns: Any,
        one: bool = False,
        model: str = "model",
    ) -> Subquery:
        # With stale statistics a join or IN scans the whole model. LIMIT and OFFSET keep the
        # planner from rewriting this lookup per key into one.
        each = keys.table_valued("wanted").render_derived()
        rows = select(key, *columns).where(in_model(key.table, model), key == each.c.wanted)
        found = (
            rows.limit(literal_column("1")) if one else rows.offset(literal_column("0"))
        ).lateral()
        return select(found).select_from(each.join(found, true())).subquery()

    def matching(self, key: ColumnElement[Any], *columns: Any, model: str = "model") -> Subquery:
        keys = func.json_array_elements_text(self._json("keys"))
        return self._lookup(keys, key, *columns, model=model)

    def count_present(self) -> Any:
        keys = func.json_object_keys(self._json("pairs"))
        return select(func.count()).select_from(
            self._lookup(keys, feature_counts.c.feature, one=True)
        )

    def delete_empty_counts(self) -> Delete:
        counts, keys = feature_counts.c, func.json_object_keys(self._json("pairs"))
        address: ColumnElement[Any] = literal_column("ctid")
        rows = self._lookup(keys, counts.feature, counts.documents, address.label("address"))
        empty = select(rows.c.address).where(rows.c.documents <= 0).correlate(None)
        return feature_counts.delete().where(
            address == func.any(func.array(empty.scalar_subquery()))
        )
