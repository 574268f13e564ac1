"""From a path, URL or Engine to a database that has the current schema."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, Engine, column, exc, make_url, select, table

from nbstore.errors import StoreError, StoreUnavailableError, UsageError
from nbstore.names import may_hold_password
from nbstore.schema import REVISION, VERSION_TABLE
from nbstore.storage.database import Database, first_line, lost_tables
from nbstore.storage.dialects import Dialect
from nbstore.storage.sqlite import SQLiteDatabase, no_store
from nbstore.storage.transaction import Row, Transaction

Target = str | os.PathLike[str] | URL | Engine | Connection

_URL = re.compile(r"[a-z][a-z0-9+]*://|(sqlite|postgres\w*)(\+\w+)?:", re.IGNORECASE)
_ALEMBIC = threading.Lock()  # its context is global
_FIRST_VIEWS = ("counts", "category_counts", "probabilities")
_SCHEMA_LOCK = ""  # no model has this name


def open_database(target: Target, *, create: bool, timeout: float) -> Database:
    """A database at the current revision. Only `upgrade` changes one that has a schema."""
    database = _connect(target, create, timeout)
    if database.must_not_read_yet():
        database.before_first_use = partial(_require_schema, database, create=create)
        return database
    try:
        _require_schema(database, create=create)
    except BaseException:
        database.close()
        raise
    return database


def _require_schema(database: Database, *, create: bool) -> None:
    with database.connect(database.begin_read) as transaction:
        revision = _revision(database, transaction)
        if revision is None and all(database.has_table(transaction, view) for view in _FIRST_VIEWS):
            raise lost_tables(database.name)
    if revision is None and create:
        _migrate(database)
    elif revision is None:
        raise no_store(database.name)
    else:
        require_current(database.name, revision)


@contextmanager
def queried(target: Target, sql: str) -> Iterator[tuple[str, Iterator[Row]]]:
    """The name of any database, and the rows of a read-only query there, the column names first."""
    with (
        closing(_connect(target, False, 60)) as database,
        closing(database.user_query(sql)) as rows,
    ):
        yield database.name, rows


def include_name(name: str | None, type_: str, *_: object) -> bool:
    """For `context.configure` in an application's Alembic, so that it never drops our tables."""
    return not (type_ == "table" and (name or "").startswith("nbstore_"))


def upgrade(target: Target, *, timeout: float = 60) -> tuple[str, str]:
    """Bring a store to the current format, all or nothing. Returns the old and new revisions."""
    database = _connect(target, False, timeout)
    try:
        with database.connect() as transaction:
            revision = _revision(database, transaction)
        if revision is None:
            raise no_store(database.name)
        if revision != REVISION:
            _refuse_newer(database.name, revision)
            _migrate(database)
        return revision, REVISION
    finally:
        database.close()


def stored_revision(_: Dialect) -> Any:
    return select(table(VERSION_TABLE, column("version_num")))


def require_current(name: str, revision: str) -> None:
    _refuse_newer(name, revision)
    if revision != REVISION:
        raise StoreError(f"the store {name} has the older format {revision}; run `nbstore upgrade`")


def _refuse_newer(name: str, revision: str) -> None:
    # Revisions are numbered in order, which spares importing Alembic to compare them.
    if not (re.fullmatch(r"\d{4}", revision) and revision <= REVISION):
        raise StoreError(
            f"the store {name} has format {revision}, from a newer release; upgrade nbstore"
        )


def _revision(database: Database, transaction: Transaction) -> str | None:
    if not database.has_table(transaction, VERSION_TABLE):
        return None
    revision: str | None = transaction.value(stored_revision)
    return revision


def _connect(target: Target, create: bool, timeout: float) -> Database:
    if not isinstance(target, str | os.PathLike | URL | Engine | Connection):
        raise UsageError(
            f"a store needs a path, a URL, or SQLAlchemy's Engine or Connection, not "
            f"{type(target).__name__}; of a Session, pass session.connection()"
        )
    if isinstance(target, Engine | Connection) and target.dialect.is_async:
        raise UsageError(
            "a store cannot use an async driver; give it a URL, and use asyncio.to_thread"
        )
    if isinstance(target, Connection):
        database = _connect(target.engine, create, timeout)
        database.callers = target
        return database
    if not isinstance(target, Engine | URL):
        text = os.fspath(target)
        if not text:
            raise UsageError("the store's path is empty; give a path or a URL")
        if not (isinstance(target, str) and _URL.match(text)):
            if may_hold_password(text):
                raise _unreadable_url()
            return SQLiteDatabase(os.path.expanduser(text), create=create, timeout=timeout)
        try:
            target = make_url(text)
        except (exc.ArgumentError, ValueError):
            raise _unreadable_url() from None
    url = target.url if isinstance(target, Engine) else target
    backend = url.get_backend_name()
    if backend == "sqlite" and isinstance(target, Engine):
        return SQLiteDatabase(target, create=create, timeout=timeout)
    if backend == "sqlite" and not url.host:
        path = url.database or ""
        path = path.removeprefix("file:") if "uri" in url.query else path
        read_only = url.query.get("mode") == "ro"
        return SQLiteDatabase(path, create=create, timeout=timeout, read_only=read_only)
    if backend in ("postgresql", "postgres"):
        from nbstore.storage.postgres import PostgresDatabase

        return PostgresDatabase(target, timeout=timeout)
    raise UsageError(f"cannot use this {backend} URL; write sqlite:///PATH or postgresql://...")


def _unreadable_url() -> UsageError:
    return UsageError(
        "cannot read the store's URL; write postgresql://USER@HOST/DATABASE or a path"
    )


def _migrate(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", _migrations_folder().replace("%", "%%"))
    with database.turn():
        database.prepare()
        try:
            with _migrating(database) as (connection, transaction):
                database.lock(transaction, [_SCHEMA_LOCK])
                # Another process may have done the work while this one waited.
                revision = _revision(database, transaction)
                if revision != REVISION:
                    _refuse_newer(database.name, revision or REVISION)
                    config.attributes["connection"] = connection
                    with _ALEMBIC:
                        command.upgrade(config, REVISION)
        except Exception as error:
            is_drivers = isinstance(error, database.driver_error | exc.DBAPIError)
            cause = database.translated(error) if is_drivers else error
            if isinstance(cause, StoreUnavailableError):
                raise cause from None
            raise StoreError(
                f"the migration failed and changed nothing: {first_line(cause)}"
            ) from error


@contextmanager
def _migrating(database: Database) -> Iterator[tuple[Connection, Transaction]]:
    """One write, as Alembic and as our own queries see it."""
    if database.callers:
        with database.connect(database.begin_write) as transaction:
            yield database.callers, transaction
        return
    with database.engine.connect() as connection, connection.begin():
        driver: Any = connection.connection.driver_connection
        driver.rollback()  # the caller's Engine may have begun in its own way
        driver.execute(database.begin_write)
        yield connection, Transaction(driver, database.statements)


def _migrations_folder() -> str:
    from importlib import import_module

    return str(import_module("nbstore.migrations").__path__[0])
