import os
import sqlite3
import stat
import subprocess
import sys

import pytest
import sqlalchemy

from nbstore import Classifier, Store
from nbstore.errors import NotFoundError, StoreError, StoreUnavailableError, UsageError
from nbstore.storage import access_to, sqlite
from scripts.servers.postgres import free_port
from tests.support import execute, recount, views


def engine_for(db, **options):
    url = db.replace("postgresql:", "postgresql+psycopg:") if "://" in db else f"sqlite:///{db}"
    return sqlalchemy.create_engine(url, **options)


def test_a_new_file_and_its_companions_are_for_the_owner_only(tmp_path):
    with Store(tmp_path / "new?#%.db") as store:
        store.learn("secret", "a")
        assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}
    assert (tmp_path / "new?#%.db").stat().st_size


def test_a_path_a_url_and_an_engine_reach_the_same_store(db):
    engine = engine_for(db)
    for target in db, engine.url, engine.url.render_as_string(), engine:
        with Store(target) as store:
            store.learn("word", "a")
    assert views(db) == recount([(["word"], "a")] * 4)
    engine.dispose()


def test_the_callers_engine_keeps_its_own_transactions(db):
    engine = engine_for(db, pool_size=1, max_overflow=0)
    with Store(engine) as store:
        store.learn_many([("x", "a"), ("y", "b")])
        assert Classifier(store, "multinomial").classify("x").category == "a"
    with engine.connect() as connection:
        connection.execute(sqlalchemy.text("DELETE FROM nbstore_documents"))
        connection.rollback()
    assert execute(db, "SELECT count(*) FROM nbstore_documents") == [(2,)]
    engine.dispose()


@pytest.mark.parametrize("target", [":memory:", "sqlite://", sqlalchemy.create_engine("sqlite://")])
def test_a_store_can_live_in_memory(target):
    with Store(target) as store:
        store.learn("word", "a")
        assert store.count("word", "a") == 1


def test_without_create_a_missing_store_or_model_is_an_error(db):
    with pytest.raises(NotFoundError, match="no store at"):
        Store(db, create=False)
    assert not os.path.exists(db)
    Store(db).close()
    with (
        Store(db, "typo", create=False) as store,
        pytest.raises(NotFoundError, match="no model 'typo'"),
    ):
        Classifier(store).classify("text")


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes\n" * 100)
    with pytest.raises(StoreError, match="not a store"):
        Store(path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("my notes\n" * 100, ["notes.txt"])


@pytest.mark.parametrize(
    ("target", "error", "words"),
    [
        ("mysql://user:hunter2@127.0.0.1/db", UsageError, "mysql"),
        ("postgresql://user:hunter2@127.0.0.1:port/db", UsageError, "URL"),
        ("postgresql:/user:hunter2@127.0.0.1/db", UsageError, "URL"),
        ("postgresql://user:a@hunter2@127.0.0.1/db", UsageError, "%40"),
        ("postgresql://user:hunter2@127.0.0.1:{port}/db", StoreUnavailableError, "server is up"),
        ("postgres://127.0.0.1:{port}/db?password=hunter2", StoreUnavailableError, "server is up"),
        ("postgresql//user:hunter2@127.0.0.1/db", UsageError, "URL"),
        ("host=127.0.0.1 password=hunter2", UsageError, "URL"),
        ("", UsageError, "empty"),
        ("{folder}", StoreError, "folder"),
        ("{folder}/missing/store.db", NotFoundError, "create the folder"),
    ],
)
def test_a_wrong_target_is_explained_without_its_password(tmp_path, target, error, words):
    with pytest.raises(error, match=words) as raised:
        Store(target.format(port=free_port(), folder=tmp_path))
    assert "hunter2" not in str(raised.value) and "\n" not in str(raised.value)


def test_a_missing_driver_is_named():
    script = "import sys; sys.modules['psycopg'] = None; from nbstore.cli import main; main()"
    command = [sys.executable, "-c", script, "stats", "--db", "postgresql://127.0.0.1/x"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (os.EX_CONFIG, 1)
    assert "pip install 'psycopg[binary]'" in done.stderr


def test_a_locked_store_fails_in_time_and_readers_do_not_wait(db, store):
    store.learn("word", "a")
    with access_to(store).writing(), Store(db, timeout=0.05) as other:
        assert other.count("word", "a") == 1
        with pytest.raises(StoreUnavailableError, match="locked"):
            other.learn("word", "a")


def test_a_lock_held_by_another_program_is_reported(tmp_path):
    with Store(tmp_path / "s.db", timeout=0.05) as store:
        shell = sqlite3.connect(tmp_path / "s.db", isolation_level=None)
        shell.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailableError, match="locked by another program"):
            store.learn("word", "a")
        shell.close()
        store.learn("word", "a")


def test_a_closed_store_says_so(store):
    store.close()
    with pytest.raises(UsageError, match="closed"):
        store.learn("word", "a")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_store_works_on_both_sides_of_a_fork(store):
    store.learn("word", "a")
    if (child := os.fork()) == 0:
        try:
            store.learn("word", "a")
        finally:
            os._exit(0)
    store.learn("word", "a")
    os.waitpid(child, 0)
    assert store.count("word", "a") == 3


def test_a_sqlite_without_mathematics_gets_it_from_python():
    class Bare(sqlite3.Connection):
        def execute(self, sql):
            raise sqlite3.OperationalError("no such function: ln")

    connection = sqlite3.connect(":memory:", factory=Bare)
    connection.create_function("ln", 1, lambda _: None)
    sqlite._add_missing_functions(connection)
    assert connection.cursor().execute("SELECT ln(exp(2))").fetchone() == (pytest.approx(2),)
