"""SIGKILL at random moments. NBSTORE_KILLS sets how many for each command."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest

from nbstore import Store, import_folders
from nbstore.errors import NotFoundError
from tests.support import NBSTORE, nbstore, views, write_folders

KILLS = int(os.environ.get("NBSTORE_KILLS", "2"))
# A kill while modules load proves nothing, so the clock starts after that.
WARM = """
import alembic.command, nbstore.storage.store, nbstore.storage.postgres
import nbstore.bulk.importing, nbstore.cli
print(flush=True)
nbstore.cli.main()
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("crashes")
    write_folders(root / "start", 60)
    write_folders(root / "more", 2300, start=30)
    write_folders(root / "few", 100, ["spam"])
    with Store(":memory:") as store, open(root / "dump", "wb") as file:
        import_folders(store, root / "more", workers=1)
        store.dump(file)
    return root


COMMANDS = {
    "creation": lambda root: ["import", root / "start"],
    "import": lambda root: ["import", root / "more"],
    "learn": lambda root: ["learn", "ham", root / "few"],
    "expire": lambda root: ["expire", "--keep", "100"],
    "load": lambda root: ["load", root / "dump"],
}


def prepared(db, name, inputs):
    if name != "creation":
        with Store(db) as store:
            import_folders(store, inputs / "start")
            if name == "expire":
                with open(inputs / "dump", "rb") as file:
                    store.load(file)
    return db


def run(arguments, kill_after=None):
    """The seconds that it ran, or None if it was killed."""
    command = [sys.executable, "-c", WARM, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        start = time.monotonic()
        try:
            assert process.wait(kill_after) == 0
        except subprocess.TimeoutExpired:
            process.kill()
            process.stdout.read()  # ends only when no worker is left holding the pipe
            return None
    return time.monotonic() - start


@pytest.mark.parametrize("name", COMMANDS)
def test_a_killed_command_leaves_exact_counts_and_can_be_run_again(new_db, inputs, name):
    arguments = COMMANDS[name](inputs)
    calm = prepared(new_db(), name, inputs)
    span = run([*arguments, "--db", calm])
    expected, chance, kills = views(calm), random.Random(name), 0
    while kills < KILLS:
        db = prepared(new_db(), name, inputs)
        if ran := run([*arguments, "--db", db], chance.uniform(0, span)):
            span = min(span, ran)
            continue
        kills += 1
        try:
            with Store(db, create=False) as store:
                assert store.check().ok
        except NotFoundError:
            assert name == "creation"
        nbstore(*arguments, "--db", db)
        assert views(db) == expected


def test_an_impatient_ctrl_c_ends_an_import(tmp_path, inputs):
    db = tmp_path / "store.db"
    command = [*NBSTORE, "import", inputs / "more", "--workers", "2", "--db", db]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            while not db.exists():
                time.sleep(0.001)
            for _ in range(2):
                os.killpg(process.pid, signal.SIGINT)
                time.sleep(0.02)
            assert process.wait(60) == 130
        finally:
            process.kill()
