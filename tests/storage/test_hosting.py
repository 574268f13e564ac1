"""Poolers, standbys, grants, forks and old libraries."""

import os
import signal
import sqlite3
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from nbstore import Classifier, NBStoreError, Store
from nbstore.storage import access_to
from scripts.servers.postgres import Postgres, free_port
from tests.support import NBSTORE, execute, nbstore, one_line, program, write_folders
from tests.watching.users import until

PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={upstream} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""


def test_pgbouncers_transaction_mode_needs_no_option(postgres, tmp_path):
    port, direct = free_port(), postgres.new_database()
    url = direct.replace(str(postgres.port), str(port))
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as config:
        config.write(PGBOUNCER.format(upstream=postgres.port, port=port))
        config.flush()
        os.chmod(config.name, 0o644)
        user = "nobody" if os.geteuid() == 0 else None
        command = [program("pgbouncer"), "-q", config.name]
        with subprocess.Popen(command, user=user) as pooler:
            try:
                until(lambda: nbstore("stats", "--db", url, code=None).returncode == 66)
                for start in 0, 20:
                    nbstore("import", write_folders(tmp_path, start=start), "--db", url)
                with Store(url) as store:
                    for _ in range(12):
                        store.learn("cheap pills", "spam")
                        assert Classifier(store).classify("cheap pills").best == "spam"
                    assert store.check().ok and len(store.sql("SELECT * FROM category_counts")) == 2
            finally:
                pooler.kill()


def test_a_standby_is_out_of_reach_for_writes_and_still_gives_verdicts(postgres):
    with Postgres(fsync=False) as server, Store(url := server.new_database()) as store:
        store.learn_many([("cheap", "spam"), ("lunch", "ham")])
        server.stop()
        Path(server.folder, "data", "standby.signal").touch()
        server.start()
        assert "standby" in one_line(nbstore("learn", "spam", "--db", url, stdin=b"pills", code=75))
        assert Classifier(store).classify("cheap").best == "spam"
        with pytest.raises(NBStoreError, match="standby"):
            store.learn("pills", "spam")
        execute(url, "SELECT pg_promote()")
        store.learn("pills", "spam")


def test_a_first_import_names_the_grant_that_it_lacks(postgres, tmp_path):
    owners = postgres.new_database()
    execute(owners, "CREATE ROLE importer LOGIN", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    command = "import", write_folders(tmp_path), "--db", owners.replace("postgres@", "importer@")
    assert "GRANT USAGE, CREATE ON SCHEMA public" in one_line(nbstore(*command, code=78))
    execute(owners, "GRANT USAGE, CREATE ON SCHEMA public TO importer")
    nbstore(*command)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_another_thread_writes_can_write(tmp_path):
    with Store(tmp_path / "store.db", timeout=20) as store:
        is_writing = threading.Event()

        def write_slowly():
            with access_to(store).writing():
                is_writing.set()
                time.sleep(0.3)

        thread = threading.Thread(target=write_slowly)
        thread.start()
        is_writing.wait()
        if not (child := os.fork()):
            code = 1
            try:
                store.learn("from the child", "a")
                code = 0
            finally:
                os._exit(code)
        thread.join()
        store.learn("from the parent", "a")
        assert os.waitpid(child, 0)[1] == 0
        assert store.categories() == {"a": 2} and store.check().ok


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(NBStoreError, match=r"has SQLite 3\.31\.1, and nbstore needs 3\.34"):
        Store(tmp_path / "store.db")


def test_no_statement_has_returning_which_came_after_sqlite_3_34(tmp_path):
    with Store(tmp_path / "store.db") as store:
        store.learn("word", "a")
        statements = access_to(store).database.statements.values()
        assert statements and not any("RETURNING" in sql for sql, _ in statements)


def test_ctrl_c_ends_an_endless_query(db, store):
    store.learn("word", "a")
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT count(*) FROM n"
    with subprocess.Popen([*NBSTORE, "sql", "--db", db], stdin=subprocess.PIPE) as process:
        try:
            process.stdin.write(b" " * 200_000 + endless.encode())  # returns once it is reading
            process.stdin.close()
            time.sleep(1.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
