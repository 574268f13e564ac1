"""A mapping that may outgrow memory."""

import pickle
import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

import orjson

from nbstore.errors import StoreUnavailableError

Value = TypeVar("Value")


class Spool(Generic[Value]):
    """Values by key. SQLite keeps a nameless database in memory, and on disk once it is large."""

    def __init__(self) -> None:
        self._file: sqlite3.Connection | None = None

    def put(self, values: Mapping[str, Value]) -> None:
        rows = ((key, pickle.dumps(value)) for key, value in values.items())
        self._run("executemany", "REPLACE INTO spool VALUES (?, ?)", rows)

    def get(self, keys: Iterable[str]) -> dict[str, Value]:
        """The values of those keys that have one."""
        query = "SELECT key, value FROM spool WHERE key IN (SELECT value FROM json_each(?))"
        rows = self._run("execute", query, [orjson.dumps(list(keys)).decode()])
        return {key: pickle.loads(value) for key, value in rows}

    def close(self) -> None:
        """Drop everything. The spool can be filled again."""
        if self._file is not None:
            self._file.close()
            self._file = None

    def _run(self, how: str, statement: str, parameters: Any) -> list[Any]:
        try:
            if self._file is None:
                self._file = sqlite3.connect("", check_same_thread=False)
                self._file.execute("CREATE TABLE spool (key TEXT PRIMARY KEY, value)")
            return list(getattr(self._file, how)(statement, parameters))
        except sqlite3.Error as error:
            raise StoreUnavailableError(
                f"cannot write a temporary file: {error}; make space, or set TMPDIR"
            ) from None
