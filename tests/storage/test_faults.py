"""A full disk, a lost connection, a damaged file, and stores that may only be read."""

import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from nbstore import Classifier, Store, import_folders
from nbstore.errors import StoreError, StoreUnavailableError
from nbstore.storage import access_to
from scripts.servers.postgres import Postgres
from tests.support import (
    NBSTORE,
    ROOT,
    execute,
    message,
    nbstore,
    one_line,
    text,
    views,
    write_folders,
)


@pytest.fixture
def path(tmp_path):
    with Store(tmp_path / "store.db") as store:
        import_folders(store, write_folders(tmp_path / "start", 30))
    return str(tmp_path / "store.db")


def test_no_room_on_disk_is_one_line_and_loses_nothing(path, tmp_path):
    before = views(path)
    more = write_folders(tmp_path / "more", 190, start=100)

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = nbstore("import", more, "--db", path, preexec_fn=little_room, code=75)
    assert "disk has space" in one_line(done)
    assert views(path) == before
    nbstore("import", more, "--db", path)
    nbstore("check", "--db", path)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize(("command", "code"), [("dump", 74), ("stats", 74), ("filter", 75)])
def test_output_that_cannot_be_written_is_a_failure(path, command, code):
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [*NBSTORE, command, "--db", path], input=message(), stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == code and "No space left" in one_line(done)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:9000], lambda data: data[:8192] + b"\xff" * (len(data) - 8192)]
)
def test_a_damaged_file_is_one_line_and_is_not_written(path, damage):
    Path(path).write_bytes(damaged := damage(Path(path).read_bytes()))
    for command in ["check"], ["learn", "ham"], ["classify"]:
        assert "damaged" in one_line(nbstore(*command, "--db", path, stdin=message(), code=78))
    assert Path(path).read_bytes() == damaged


def test_a_lost_connection_loses_only_what_was_not_committed(postgres):
    with Postgres(fsync=False) as server, Store(server.url()) as store:
        store.learn_many((text(c, n), c) for c in ("ham", "spam") for n in range(5))
        classifier, before = Classifier(store), views(store)
        verdict = classifier.classify("cheap pills")

        with pytest.raises(StoreUnavailableError), access_to(store).writing() as session:
            session.transaction.connection.execute("DELETE FROM nbstore_feature_counts")
            server.stop()
        with pytest.raises(StoreUnavailableError, match="server is up"):
            classifier.classify("cheap pills")
        done = nbstore("filter", "--db", server.url(), stdin=message(), code=75)
        assert done.stdout == message() and "cannot reach" in one_line(done)

        server.start()
        assert views(store) == before
        server.restart()
        assert classifier.classify("cheap pills") == verdict


# Root may write anything, so it loads the code first and then becomes a user who may not.
UNPRIVILEGED = """
import os, sys, nbstore.cli
with nbstore.Store(":memory:") as store:
    for command in ["--help"], ["learn", "x", "--db", ":memory:", sys.argv[-1]]:
        sys.stdout = sys.stderr; nbstore.cli.run(command); sys.stdout = sys.__stdout__
    nbstore.Classifier, nbstore.filter_message
if os.geteuid() == 0:
    os.setuid(65534)
print("", nbstore.cli.run(sys.argv[1:]))
"""


def test_a_read_only_file_can_classify_and_be_queried():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/store.db"
        with Store(path) as store:
            store.learn_many((text(c, n), c) for c in ("ham", "spam") for n in range(5))
        Path(f"{folder}/mail").write_bytes(message("spam"))
        os.chmod(path, 0o444)
        os.chmod(folder, 0o555)
        before = sorted(os.listdir(folder))

        def unprivileged(*arguments):
            command = [sys.executable, "-c", UNPRIVILEGED, "--db", path, *arguments]
            done = subprocess.run(command, capture_output=True, text=True, input="")
            return done.stdout, done.stderr.splitlines()[-1]

        assert re.search(r"spam.* 0\n", unprivileged("classify", f"{folder}/mail")[0], re.DOTALL)
        assert '"n":2' in unprivileged("sql", "--json", "SELECT count(*) n FROM category_counts")[0]
        output, error = unprivileged("learn", "ham", f"{folder}/mail")
        assert output == " 78\n" and "read-only" in error
        assert sorted(os.listdir(folder)) == before
        os.chmod(folder, 0o700)


def test_the_documented_grants_are_enough(postgres):
    db = postgres.new_database()
    first, *grants = re.findall(
        r"^GRANT .*?;", (ROOT / "docs/stores.md").read_text(), re.DOTALL | re.MULTILINE
    )
    roles = (f"CREATE ROLE {name} LOGIN" for name in ("first_learner", "reader", "learner"))
    execute(db, *roles, first)
    Store(db.replace("postgres@", "first_learner@")).close()
    execute(db, *grants)
    with Store(db.replace("postgres@", "learner@")) as learner:
        ids = learner.learn_many((text(c, n), c) for c in ("ham", "spam") for n in range(5))
        assert learner.forget(id=ids[0])
    with Store(db.replace("postgres@", "reader@")) as reader:
        assert Classifier(reader).classify("cheap pills").best == "spam"
        assert reader.sql("SELECT * FROM probabilities") and reader.check().ok
        with pytest.raises(StoreError, match="grants"):
            reader.learn("word", "ham")
