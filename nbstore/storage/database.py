"""Connections and transactions, and the one place where a driver's errors become ours."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from sqlalchemy import Connection, Engine, PoolProxiedConnection, exc

from nbstore.errors import NBStoreError, StoreError, UsageError
from nbstore.storage.forking import gate
from nbstore.storage.transaction import Row, Statements, Transaction

_Lent = tuple[PoolProxiedConnection, Any, dict[Any, Any]]  # with the driver's own, and its info


class Database(ABC):
    """One SQLite file or Postgres database. Safe to share between threads."""

    name: str  # for messages, so without a password
    statements: Statements
    driver_error: type[Exception]
    begin_read: str
    begin_write: str
    # Whether to keep a connection out of the pool, whose bookkeeping is 6% of a warm verdict.
    keeps_spare = False
    holds_up_forks = False

    def __init__(self, engine: Engine, *, owns_engine: bool, timeout: float) -> None:
        self.callers: Connection | None = None  # a connection whose transaction everything joins
        self.before_first_use: Callable[[], None] | None = None
        self.engine, self.owns_engine, self.timeout = engine, owns_engine, timeout
        self._process = os.getpid()
        self._inherited: list[object] = []
        self._spare: list[_Lent] = []
        self._closed = False

    @abstractmethod
    def _borrow(self, connection: Any, info: dict[Any, Any]) -> Any:
        """Put a pooled connection under our control. The result goes to `_hand_back`."""

    @abstractmethod
    def _hand_back(self, connection: Any, state: Any) -> None:
        """Leave the connection as it was."""

    @abstractmethod
    def _joined(self, connection: Any, begin: str) -> AbstractContextManager[object]:
        """Work within the transaction of a caller's connection, as `begin` would in our own."""

    @abstractmethod
    def _explained(self, error: Exception) -> NBStoreError:
        """Our error for one of the driver's."""

    @abstractmethod
    def user_query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> Generator[Row]:
        """Run a user's SELECT, refusing any write. The first row has the column names."""

    @abstractmethod
    def lock(self, transaction: Transaction, names: Iterable[str]) -> None:
        """Wait to be the only writer of these models."""

    @abstractmethod
    def has_table(self, transaction: Transaction, name: str) -> bool: ...

    @abstractmethod
    def prepare(self) -> None:
        """Make a database ready to have the schema created in it."""

    @abstractmethod
    def shrink(self, *, thoroughly: bool) -> None:
        """Give the space of deleted rows back."""

    @abstractmethod
    def damage(self, transaction: Transaction) -> str | None:
        """What the database finds wrong with its own files, if anything."""

    def turn(self) -> AbstractContextManager[object]:
        """Held around each write."""
        return nullcontext()

    def expect_write(self) -> None:
        """The reads that follow lead up to a write."""
        return

    def must_not_read_yet(self) -> bool:
        return False

    def _after_write(self, connection: Any) -> None:
        return

    def translated(self, error: Exception) -> NBStoreError:
        return self._explained(getattr(error, "orig", None) or error)

    @contextmanager
    def connect(self, begin: str = "") -> Iterator[Transaction]:
        """A connection in the transaction that `begin` starts, committed unless it raises."""
        if self._closed:
            raise UsageError("the store is closed; open it again")
        if self.callers is not None:
            yield from self._on_callers(self.callers, begin)
            return
        if self._process != os.getpid():
            # No connection may cross a fork, not even to be closed.
            self._inherited += [self.engine.pool, self._spare]
            self._spare = []
            self.engine.dispose(close=False)
            self._process = os.getpid()
        # Every verdict comes through here, so this nests no further context managers.
        thread = gate.enter() if self.holds_up_forks else 0
        try:
            pooled, connection, info = lent = self._lend()
            state = self._borrow(connection, info)
            try:
                if begin:
                    connection.execute(begin)
                yield Transaction(connection, self.statements)
                connection.commit()
                if begin == self.begin_write:
                    self._after_write(connection)
            except BaseException:
                with suppress(self.driver_error):
                    connection.rollback()
                raise
            finally:
                try:
                    self._hand_back(connection, state)
                finally:
                    if getattr(connection, "closed", False):
                        pooled.invalidate()
                    if self.keeps_spare and not self._spare and not self._closed:
                        self._spare.append(lent)
                    else:
                        pooled.close()
        except (self.driver_error, exc.DBAPIError, exc.TimeoutError) as error:
            raise self.translated(error) from None
        finally:
            gate.leave(thread)

    def _on_callers(self, callers: Connection, begin: str) -> Iterator[Transaction]:
        if callers.closed:
            raise UsageError("the store's connection is closed; make a Store for each connection")
        try:
            if not callers.in_transaction():
                callers.begin()
            connection = callers.connection.driver_connection
            with self._joined(connection, begin):
                first, self.before_first_use = self.before_first_use, None
                if first:
                    first()
                yield Transaction(connection, self.statements)
        except (self.driver_error, exc.SQLAlchemyError) as error:
            raise self.translated(error) from None

    def _lend(self) -> _Lent:
        try:
            return self._spare.pop()
        except IndexError:
            pooled = self.engine.raw_connection()
            return pooled, pooled.driver_connection, pooled.info

    def read(self) -> AbstractContextManager[Transaction]:
        """One snapshot. It never waits for a writer."""
        return self.connect(self.begin_read)

    @contextmanager
    def write(self, *models: str) -> Iterator[Transaction]:
        """One transaction, as the only writer of these models."""
        with self.turn(), self.connect(self.begin_write) as transaction:
            self.lock(transaction, models)
            yield transaction

    def close(self) -> None:
        self._closed = True
        self._close_idle()

    def _close_idle(self) -> None:
        if self.owns_engine and self._process == os.getpid():
            while self._spare:
                self._lend()[0].close()
            self.engine.dispose()


@contextmanager
def savepoint(connection: Any, *, keep: bool) -> Iterator[None]:
    """What happens within is undone if it raises, or unless `keep`."""
    connection.execute("SAVEPOINT nbstore")
    is_done = False
    try:
        yield
        is_done = True
    finally:
        if not (is_done and keep):
            connection.execute("ROLLBACK TO nbstore")
        connection.execute("RELEASE nbstore")


@contextmanager
def own_transaction(connection: Any, begin: str) -> Iterator[None]:
    """On a caller's connection that is in none."""
    connection.execute(begin)
    try:
        yield
    except BaseException:
        connection.execute("ROLLBACK")
        raise
    connection.execute("COMMIT")


def lost_tables(name: str) -> StoreError:
    return StoreError(
        f"the store {name} has lost its tables, as when an application's Alembic drops them; "
        "restore them from a backup, and give that Alembic `include_name=nbstore.include_name`"
    )


def column_names(description: Any) -> Row:
    """A result's column names, numbered where one is repeated so that each can be a key."""
    names = [column[0] for column in description or ()]
    return tuple(f"{name}:{i + 1}" if name in names[:i] else name for i, name in enumerate(names))


def first_line(error: BaseException) -> str:
    return " ".join(str(error).strip().partition("\n")[0].split())
