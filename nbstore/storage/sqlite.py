"""A store in a SQLite file."""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import quote

from sqlalchemy import Engine, NullPool, QueuePool, create_engine, exc
from sqlalchemy.dialects import sqlite

from nbstore.errors import (
    NBStoreError,
    NotFoundError,
    StoreError,
    StoreUnavailableError,
    UsageError,
)
from nbstore.storage import dialects, turnstile
from nbstore.storage.database import (
    Database,
    column_names,
    first_line,
    lost_tables,
    own_transaction,
    savepoint,
)
from nbstore.storage.forking import gate
from nbstore.storage.transaction import Row, Statements, Transaction

MEMORY = ":memory:"
_OLDEST = (3, 34)
_STEPS_BETWEEN_SIGNALS = 100_000
_WAL_BYTES = 32 << 20
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
# Closing a descriptor drops every lock that this process holds on the file, so no thread may
# connect between another's creating the file and closing it.
_CREATING = threading.Lock()


class SQLiteDatabase(Database):
    driver_error = sqlite3.Error
    holds_up_forks = True
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"

    def __init__(
        self, target: str | Engine, *, create: bool, timeout: float, read_only: bool = False
    ) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise StoreError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and nbstore needs "
                f"{_OLDEST[0]}.{_OLDEST[1]} or later; upgrade it, or use Postgres"
            )
        self.statements = sqlite_statements()
        self.name = path = (target if isinstance(target, str) else target.url.database) or MEMORY
        in_memory = path == MEMORY or (path.startswith("file:") and not isinstance(target, str))
        self.path = None if in_memory else os.path.realpath(path)
        if self.path:
            self._require_file(self.path, create=create and not read_only)
        self._read_only = read_only or bool(self.path and not _is_writable(self.path))
        self._memory_lock = threading.RLock()
        if isinstance(target, Engine):
            engine = target
        elif self._read_only:
            engine = create_engine("sqlite://", creator=self._open, poolclass=NullPool)
        else:
            self.keeps_spare = not in_memory
            size, overflow = (1, 0) if in_memory else (4, -1)
            engine = create_engine(
                "sqlite://",
                creator=self._open,
                poolclass=QueuePool,
                pool_size=size,
                max_overflow=overflow,
                pool_use_lifo=True,
                pool_reset_on_return=None,
            )
        super().__init__(engine, owns_engine=engine is not target, timeout=timeout)
        if self.path:
            gate.closers[self] = SQLiteDatabase._close_idle

    def _require_file(self, path: str, *, create: bool) -> None:
        if os.path.isdir(path):
            raise StoreError(f"{self.name} is a folder, not a store; give the path of a file")
        try:
            with _CREATING:
                if create and not os.path.exists(path):
                    os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
            os.stat(path)
        except FileNotFoundError:
            if not create:
                raise no_store(self.name) from None
            raise NotFoundError(
                f"cannot create {self.name}: its folder does not exist; create the folder first"
            ) from None
        except OSError as error:
            raise StoreError(
                f"cannot open {self.name}: {error.strerror}; check the path and its permissions"
            ) from None

    def _open(self) -> sqlite3.Connection:
        address = f"file:{quote(os.fsencode(self.path))}?mode=rw" if self.path else MEMORY
        if self._read_only:
            # With no WAL about, a reader would have to create one, which the owner could not write.
            idle = not any(os.path.exists(f"{self.path}-{log}") for log in ("wal", "journal"))
            address = address.replace("mode=rw", "immutable=1" if idle else "mode=ro")
        connection = sqlite3.connect(
            address, timeout=self.timeout, uri=True, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA cache_size = -12000")
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("PRAGMA journal_size_limit = 4194304")
        return connection

    def _borrow(self, connection: Any, info: dict[Any, Any]) -> int | None:
        if "nbstore" not in info:
            _add_missing_functions(connection)
            info["nbstore"] = True
        if self._read_only and self.path and not os.path.exists(self.path + "-wal"):
            # This reader takes no locks, so it has to notice a writer that comes by.
            return os.stat(self.path).st_mtime_ns
        return None

    def _hand_back(self, connection: Any, state: int | None) -> None:
        if state is not None and os.stat(self.path or "").st_mtime_ns != state:
            raise StoreUnavailableError(f"{self.name} changed while it was read; try again")

    @contextmanager
    def _joined(self, connection: Any, begin: str) -> Iterator[None]:
        assert self.callers is not None
        self._borrow(connection, self.callers.info)
        is_write = begin == self.begin_write
        commits_each = (
            connection.isolation_level is None or getattr(connection, "autocommit", None) is True
        )
        if not connection.in_transaction and (commits_each or not is_write):
            with own_transaction(connection, begin or self.begin_read):
                yield
            return
        if not connection.in_transaction:  # sqlite3 would begin it only at the first change
            connection.execute(begin)
        elif is_write:
            # This waits for the lock, unlike a write that follows a read in its transaction.
            with suppress(sqlite3.OperationalError):
                connection.execute("UPDATE nbstore_version SET version_num = '' WHERE 0")
        with savepoint(connection, keep=True):
            yield

    def expect_write(self) -> None:
        if self.must_not_read_yet():
            with self.connect(self.begin_write):
                pass

    def must_not_read_yet(self) -> bool:
        """A transaction that has read fails at its first write if another writer is at work."""
        return bool(self.callers and self.callers.connection.in_transaction)

    @contextmanager
    def turn(self) -> Iterator[None]:
        if self._read_only:
            raise self._not_writable()
        if self.callers:  # they may hold SQLite's lock, for which the holder of the turn is waiting
            yield
            return
        thread = gate.enter()
        try:
            with turnstile.turn(self.path, self.timeout) if self.path else self._memory_lock:
                yield
        finally:
            gate.leave(thread)

    def lock(self, transaction: Transaction, names: Iterable[str]) -> None:
        """BEGIN IMMEDIATE has locked every model."""

    def _after_write(self, connection: Any) -> None:
        with suppress(FileNotFoundError):
            if os.path.getsize(f"{self.path}-wal") > _WAL_BYTES:
                self._truncate_wal(connection)

    def _truncate_wal(self, connection: Any) -> None:
        """Busy readers keep the WAL from restarting by itself. Wait briefly for a gap."""
        (patience,) = connection.execute("PRAGMA busy_timeout").fetchone()
        connection.execute("PRAGMA busy_timeout = 300")
        with suppress(sqlite3.OperationalError):  # the commit stands even if there is no room
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        connection.execute(f"PRAGMA busy_timeout = {patience}")

    def has_table(self, transaction: Transaction, name: str) -> bool:
        found = transaction.connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name])
        return bool(found.fetchall())

    def _is_shared(self, connection: Any) -> bool:
        others = connection.execute(
            "SELECT 1 FROM sqlite_master WHERE type = 'table'"
            " AND name NOT GLOB 'nbstore_*' AND name NOT GLOB 'sqlite_*'"
        )
        return bool(others.fetchall())

    def prepare(self) -> None:
        """Turn WAL on, unless the file is another application's: then it keeps its settings."""
        if self.callers:
            return
        deadline = time.monotonic() + self.timeout
        with self.connect() as transaction:
            connection = transaction.connection
            while not self._is_shared(connection):
                try:
                    connection.execute("PRAGMA auto_vacuum = INCREMENTAL").fetchall()
                    connection.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    # This switch ignores the busy timeout.
                    if "locked" not in str(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def shrink(self, *, thoroughly: bool) -> None:
        if self.callers:
            return
        with self.turn(), self.connect() as transaction:
            connection = transaction.connection
            connection.executescript("PRAGMA incremental_vacuum")
            if thoroughly and not self._is_shared(connection):
                (scratch,) = connection.execute("PRAGMA temp_store").fetchone()
                connection.execute("PRAGMA temp_store = FILE")
                with suppress(sqlite3.OperationalError):  # it needs room for a second copy
                    connection.execute("VACUUM")
                connection.execute(f"PRAGMA temp_store = {scratch}")
            self._truncate_wal(connection)

    def damage(self, transaction: Transaction) -> str | None:
        ((report,),) = transaction.connection.execute("PRAGMA quick_check(1)").fetchall()
        return None if report == "ok" else str(report).splitlines()[-1]

    def user_query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> Generator[Row]:
        with self.read() as transaction:
            connection = transaction.connection
            # Setting up a table-valued function looks like a write to the authorizer.
            connection.execute("SELECT * FROM json_each('[]'), json_tree('[]')").fetchall()
            connection.set_authorizer(_allow_reading)
            # Python handles a signal only while its own code runs.
            connection.set_progress_handler(lambda: False, _STEPS_BETWEEN_SIGNALS)
            try:
                cursor = connection.execute(sql, dict(parameters or {}))
                yield column_names(cursor.description)
                yield from cursor
            except (sqlite3.Error, ValueError, OverflowError) as error:
                code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
                if code == sqlite3.SQLITE_INTERRUPT:
                    raise KeyboardInterrupt from None
                if code not in (
                    sqlite3.SQLITE_ERROR,
                    sqlite3.SQLITE_AUTH,
                ) or ": main.nbstore_" in str(error):
                    raise
                raise UsageError(f"{first_line(error)}; give one read-only SELECT") from None
            finally:
                connection.set_authorizer(None)
                connection.set_progress_handler(None, 0)

    def _not_writable(self) -> StoreError:
        return StoreError(f"the store {self.name} is read-only; make it and its folder writable")

    def _explained(self, error: Exception) -> NBStoreError:
        name, cause = self.name, first_line(error)
        if "no such table" in cause and "nbstore_" in cause:
            return lost_tables(name)
        # A pool that has no connection free is as busy as a locked file.
        usual = sqlite3.SQLITE_BUSY if isinstance(error, exc.TimeoutError) else sqlite3.SQLITE_ERROR
        match getattr(error, "sqlite_errorcode", usual) & 255:
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED | sqlite3.SQLITE_PROTOCOL:
                return StoreUnavailableError(
                    f"the store {name} is locked by another program; try again when it has finished"
                )
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                return StoreUnavailableError(
                    f"cannot use {name}: {cause}; make sure that the disk has space, and try again"
                )
            case sqlite3.SQLITE_NOTADB:
                return StoreError(f"{name} is not a store, nor any SQLite file; check the path")
            case sqlite3.SQLITE_CORRUPT:
                return StoreError(
                    f"the store {name} is damaged ({cause}); load a dump into a new one"
                )
            case sqlite3.SQLITE_READONLY:
                return self._not_writable()
            case sqlite3.SQLITE_CANTOPEN:
                return StoreUnavailableError(f"cannot open {name}; check its permissions")
        return StoreError(f"cannot use the store {name}: {cause}; check its tables")


@cache
def sqlite_statements() -> Statements:
    return Statements(dialects.SQLite(), sqlite.dialect(paramstyle="named"))


def no_store(name: str) -> NotFoundError:
    return NotFoundError(
        f"there is no store at {name}; check --db, or make one with `nbstore import` or `learn`"
    )


def _is_writable(path: str) -> bool:
    return os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)


def _add_missing_functions(connection: sqlite3.Connection) -> None:
    try:
        connection.execute("SELECT ln(1)").fetchall()
    except sqlite3.OperationalError:  # SQLite's mathematics depends on how it was built
        for name, function in ("ln", math.log), ("exp", math.exp), ("sqrt", math.sqrt):
            connection.create_function(name, 1, function, deterministic=True)


def _allow_reading(action: int, name: str | None, *_: str | None) -> int:
    describes = action == sqlite3.SQLITE_PRAGMA and name in ("table_info", "table_list")
    return sqlite3.SQLITE_OK if action in _READING or describes else sqlite3.SQLITE_DENY
