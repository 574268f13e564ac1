"""Running named queries on one connection."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sqlalchemy import ClauseElement
from sqlalchemy.engine import Dialect as Compiler

from nbstore.storage.dialects import Dialect

# A query is a function that builds a Core statement. It is compiled once for each database.
Query = Callable[[Dialect], ClauseElement]
Row = tuple[Any, ...]


class Statements(dict[Query, tuple[str, dict[str, Any]]]):
    """The SQL text and constant parameters of each query."""

    def __init__(self, dialect: Dialect, compiler: Compiler) -> None:
        self.dialect, self._compiler = dialect, compiler

    def __missing__(self, query: Query) -> tuple[str, dict[str, Any]]:
        compiled: Any = query(self.dialect).compile(dialect=self._compiler)
        constants = {name: bind.value for bind, name in compiled.bind_names.items()}
        self[query] = str(compiled), constants
        return self[query]


class Transaction:
    """Compiled statements go straight to the driver: `Connection.execute` would cost more than
    the whole of a warm verdict."""

    def __init__(self, connection: Any, statements: Statements) -> None:
        self.connection = connection
        self._statements = statements

    def run(self, query: Query, /, **parameters: Any) -> Any:
        sql, constants = self._statements[query]
        return self.connection.execute(sql, constants | parameters)

    def rows(self, query: Query, /, **parameters: Any) -> list[Row]:
        rows: list[Row] = self.run(query, **parameters).fetchall()
        return rows

    def value(self, query: Query, /, **parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, **parameters)
        return rows[0][0] if rows else None

    def run_many(self, query: Query, parameters: Iterable[Mapping[str, Any]]) -> None:
        if rows := list(parameters):
            sql, constants = self._statements[query]
            if any(value is not None for value in constants.values()):
                rows = [constants | dict(row) for row in rows]
            self.connection.cursor().executemany(sql, rows)
