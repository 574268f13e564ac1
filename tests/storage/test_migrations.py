import shutil
import subprocess
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

import nbstore
from nbstore import NaiveBayes, Store, schema
from nbstore.errors import StoreError
from nbstore.storage import opening
from tests.storage.test_opening import engine_for
from tests.support import ROOT, execute, program, recount, views

REVISIONS = [s.revision for s in ScriptDirectory(str(ROOT / "migrations")).walk_revisions()][::-1]
NEXT = f"{int(schema.REVISION) + 1:04}"


def test_the_code_expects_the_last_revision():
    assert [f"{number:04}" for number in range(1, int(schema.REVISION) + 1)] == REVISIONS


def test_the_migrations_build_exactly_the_declared_schema(db, store):
    engine = engine_for(db)
    with engine.connect() as connection:
        options = {"version_table": schema.VERSION_TABLE, "compare_server_default": True}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata) == []
        for table in schema.metadata.tables.values():
            key = connection.dialect.get_pk_constraint(connection, table.name)
            assert key["constrained_columns"] == table.primary_key.columns.keys()
    engine.dispose()


def restore(db, backend, revision):
    stored = Path(__file__).parent / "revisions" / f"{revision}.{backend}.sql"
    if backend == "sqlite":
        subprocess.run([program("sqlite3"), db], input=stored.read_bytes(), check=True)
    else:
        subprocess.run(
            [program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-f", stored, db], check=True
        )


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_stored_database_of_each_revision_opens_whole(db, backend, revision):
    restore(db, backend, revision)
    nbstore.upgrade(db)
    with Store(db, create=False) as store:
        ham, spam = ["lunch", "on", "friday"], ["cheap", "cheap", "pills", "免"]
        assert views(store) == recount([(ham, "ham"), (spam, "spam")])
        assert store.check().ok and store.settings["threshold.weighted.spam"] == 3
        assert NaiveBayes(store).classify("lunch").category == "ham"
        assert store.sql("SELECT id FROM nbstore_forgotten") == [{"id": "gone"}]
        assert store.forget(id="two")
        assert views(store) == recount([(ham, "ham")])


def test_a_store_from_a_newer_release_is_refused_untouched(db, store):
    store.learn("word", "a")
    execute(db, f"UPDATE nbstore_version SET version_num = '{NEXT}'")
    for attempt in (
        lambda: Store(db),
        lambda: nbstore.upgrade(db),
        lambda: store.learn("word", "a"),
        lambda: store.copy_model("default", "copy"),
        lambda: store.rename_model("default", "other"),
        lambda: store.delete_model("default"),
    ):
        with pytest.raises(StoreError, match="upgrade nbstore"):
            attempt()
    assert execute(db, "SELECT documents, version_num FROM counts, nbstore_version") == [(1, NEXT)]


@pytest.fixture
def next_release(store, tmp_path, monkeypatch):
    """Makes nbstore a release with one more revision, whose body is given."""
    store.learn("word", "a")

    def release(body):
        folder = shutil.copytree(ROOT / "migrations", tmp_path / "migrations")
        (folder / "versions" / "next.py").write_text(
            f"from alembic import op\nrevision, down_revision = {NEXT!r}, {schema.REVISION!r}\n"
            "def upgrade():\n"
            "    op.execute('CREATE TABLE nbstore_later (x integer)')\n"
            f"    {body}\n"
        )
        monkeypatch.setattr(opening, "_migrations_folder", lambda: str(folder))
        monkeypatch.setattr(opening, "REVISION", NEXT)

    return release


def test_an_older_store_asks_for_an_upgrade_and_then_opens(db, next_release):
    next_release("pass")
    with pytest.raises(StoreError, match="run `nbstore upgrade`"):
        Store(db)
    assert nbstore.upgrade(db) == (schema.REVISION, NEXT)
    assert views(db) == recount([(["word"], "a")])


@pytest.mark.parametrize("fault", ["1 / 0", "op.execute('SELECT * FROM nowhere')"])
def test_a_failed_migration_leaves_the_store_as_it_was(db, next_release, monkeypatch, fault):
    next_release(f"op.execute('DELETE FROM nbstore_feature_counts'); {fault}")
    with pytest.raises(StoreError, match="changed nothing"):
        nbstore.upgrade(db)
    monkeypatch.undo()
    assert views(db) == recount([(["word"], "a")])
    execute(db, "CREATE TABLE nbstore_later (x integer)")


def test_another_application_and_its_history_are_not_touched(db, backend):
    execute(
        db,
        "CREATE TABLE alembic_version (version_num varchar(32))",
        "INSERT INTO alembic_version VALUES ('theirs')",
        "CREATE TABLE documents (id integer)",
        "INSERT INTO documents VALUES (7)",
    )
    with Store(db) as store:
        store.learn("word", "a")
        store.expire(keep=0)
        store.delete_model("default")
    assert execute(db, "SELECT * FROM alembic_version, documents") == [("theirs", 7)]
    if backend == "sqlite":
        assert execute(db, "PRAGMA journal_mode") == [("delete",)]


def test_a_clash_with_a_view_name_leaves_nothing_behind(db):
    execute(db, "CREATE TABLE counts (theirs integer)")
    with pytest.raises(StoreError, match="counts"):
        Store(db)
    execute(db, "CREATE TABLE nbstore_models (x integer)")
