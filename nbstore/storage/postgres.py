"""A store in a Postgres database."""

import select
import zlib
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, exc, text
from sqlalchemy.dialects import postgresql

from nbstore.errors import NBStoreError, StoreError, StoreUnavailableError, UsageError
from nbstore.storage import dialects
from nbstore.storage.database import (
    Database,
    column_names,
    first_line,
    lost_tables,
    own_transaction,
    savepoint,
)
from nbstore.storage.transaction import Row, Statements, Transaction

try:
    import psycopg
except ImportError:
    raise StoreError(
        "Postgres needs the psycopg driver; install it with `pip install 'psycopg[binary]'`"
    ) from None

# Every query of ours goes by a primary key. A plan made while a table was tiny would otherwise
# keep scanning it, and the price that this puts on a scan would set off the JIT compiler.
_BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off"
_LOCK_FAMILY = zlib.crc32(b"nbstore") >> 1
# Without these a cut network hangs a call for many minutes.
_CONNECTION = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
    "client_encoding": "utf8",
    "fallback_application_name": "nbstore",
}
_COMPILER = postgresql.psycopg.dialect()  # type: ignore[no-untyped-call]
_STATEMENTS = Statements(dialects.Postgres(), _COMPILER)
_SET_BY_US = ["enable_seqscan", "enable_bitmapscan", "jit", "lock_timeout"]


class PostgresDatabase(Database):
    driver_error = psycopg.Error
    begin_read = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_BY_INDEX}"

    def __init__(self, target: URL | Engine, *, timeout: float) -> None:
        url = target.url if isinstance(target, Engine) else target
        self.name = url.set(drivername="postgresql", query={}).render_as_string()
        if "@" in (url.host or ""):  # the tail of a password, so not to be shown
            raise UsageError("the store's URL has a stray @; write one in a password as %40")
        if isinstance(target, Engine):
            engine = target
            if engine.driver != "psycopg":
                raise UsageError(f"nbstore cannot use {engine.driver}; use postgresql+psycopg://")
        else:
            url = url.set(drivername="postgresql+psycopg", query={**_CONNECTION, **url.query})
            engine = create_engine(url, pool_use_lifo=True, pool_timeout=timeout)
            event.listen(engine, "checkout", _refuse_if_hung_up)
        super().__init__(engine, owns_engine=engine is not target, timeout=timeout)
        self.statements = _STATEMENTS
        # READ COMMITTED, so that a writer sees what was committed while it waited for its lock.
        self.begin_write = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {_BY_INDEX}; "
            f"SET LOCAL lock_timeout = {max(1, int(timeout * 1000))}"
        )

    def _borrow(self, connection: Any, info: dict[Any, Any]) -> bool:
        autocommit: bool = connection.autocommit
        connection.autocommit = True
        if "nbstore" not in info:
            # A pooler such as PgBouncer makes up the process id that it gives at login. Behind one,
            # the next transaction may reach a server process that lacks our prepared statements.
            ((process,),) = connection.execute("SELECT pg_backend_pid()", prepare=False)
            if process != connection.info.backend_pid:
                connection.prepare_threshold = None
            info["nbstore"] = True
        return autocommit

    def _hand_back(self, connection: Any, state: bool) -> None:
        if (
            not connection.closed
            and connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        ):
            connection.autocommit = state
        else:
            connection.close()

    @contextmanager
    def _joined(self, connection: Any, begin: str) -> Iterator[None]:
        is_idle = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        if connection.autocommit and is_idle:
            with own_transaction(connection, begin or "BEGIN"):
                yield
            return
        is_write, settings = begin == self.begin_write, begin.partition("; ")[2]
        read = "SELECT array_agg(current_setting(name)) FROM unnest(%s::text[]) AS name"
        theirs = connection.execute(read, [_SET_BY_US]).fetchone()[0] if is_write else None
        with savepoint(connection, keep=begin in (self.begin_write, "")):
            if settings:
                connection.execute(settings)
            yield
            if is_write:  # or ours would last to the end of their transaction
                restore = (
                    "SELECT set_config(a, b, true) FROM unnest(%s::text[], %s::text[]) AS t(a, b)"
                )
                connection.execute(restore, [_SET_BY_US, theirs])

    def lock(self, transaction: Transaction, names: Iterable[str]) -> None:
        ((is_standby,),) = transaction.connection.execute("SELECT pg_is_in_recovery()")
        if is_standby:
            if self.owns_engine:  # a new connection may find the server that has taken over
                transaction.connection.close()
                self.engine.dispose()
            raise StoreUnavailableError(
                f"the server of {self.name} is a standby, and takes no writes; "
                "try again once the URL leads to the primary"
            )
        # One writer a model means no deadlock between upserts, and advisory locks queue fairly.
        for key in sorted({zlib.crc32(name.encode()) >> 1 for name in names}):
            transaction.connection.execute(
                "SELECT pg_advisory_xact_lock(%s::int, %s::int)", (_LOCK_FAMILY, key)
            )

    def has_table(self, transaction: Transaction, name: str) -> bool:
        # Unlike to_regclass(), this sees a table that was committed while we waited for a lock.
        found = transaction.connection.execute(
            "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
            " WHERE c.relname = %s AND n.nspname = ANY (current_schemas(false))",
            [name],
        )
        return bool(found.fetchall())

    def prepare(self) -> None:
        with self.connect() as transaction:
            encoding = transaction.connection.info.parameter_status("server_encoding")
        if encoding != "UTF8":
            raise StoreError(
                f"the database {self.name} is in {encoding}, which cannot hold every word; "
                "create one with `createdb --encoding UTF8 --template template0`"
            )

    def shrink(self, *, thoroughly: bool) -> None:
        """Autovacuum makes the space reusable."""

    def damage(self, transaction: Transaction) -> str | None:
        return None

    def user_query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> Generator[Row]:
        if parameters:  # named as on SQLite
            sql = str(text(sql).compile(dialect=_COMPILER))
        # A cursor takes one statement, and only one that returns rows.
        with self.connect("BEGIN; SET LOCAL transaction_read_only = on") as transaction:
            try:
                with transaction.connection.cursor("nbstore_sql") as cursor:
                    cursor.itersize = 2000
                    cursor.execute(sql, dict(parameters) if parameters else None)
                    yield column_names(cursor.description)
                    yield from cursor
            except (psycopg.Error, UnicodeError) as error:
                if isinstance(error, psycopg.OperationalError):
                    raise
                raise UsageError(f"{first_line(error)}; give one read-only SELECT") from None
            if not self.callers:
                transaction.connection.rollback()

    def _explained(self, error: Exception) -> NBStoreError:
        name, cause = self.name, first_line(error).rpartition("failed: ")[2]
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return StoreUnavailableError(
                f"the store {name} is locked by another writer; try again when it has finished"
            )
        if isinstance(error, psycopg.errors.UndefinedTable) and "nbstore_" in cause:
            return lost_tables(name)
        if isinstance(error, psycopg.errors.DiskFull):
            return StoreUnavailableError(f"the disk of {name} is full; make space and try again")
        if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError | exc.TimeoutError):
            return StoreUnavailableError(
                f"cannot reach the store {name}: {cause}; check the URL and that the server is up"
            )
        if isinstance(error, psycopg.errors.InsufficientPrivilege) and "schema" in cause:
            return StoreError(
                f"{name} refused: {cause}; the first import creates the tables, so have the "
                "database's owner run GRANT USAGE, CREATE ON SCHEMA public TO this role"
            )
        if isinstance(
            error, psycopg.errors.InsufficientPrivilege | psycopg.errors.ReadOnlySqlTransaction
        ):
            return StoreError(f"{name} refused: {cause}; use a role with the documented grants")
        return StoreError(f"cannot use the store {name}: {cause}; check the URL and its tables")


def _refuse_if_hung_up(connection: Any, *_: object) -> None:
    """An idle connection has something to read only if the server has gone. This costs no trip."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    if poll.poll(0):
        raise exc.InvalidatePoolError
