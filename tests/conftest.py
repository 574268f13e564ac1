import itertools
import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nbstore import Store
from scripts.servers import postgres as cluster
from tests.support import SAMPLE, missing

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's config file or default store."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    for name in "NBSTORE_DB", "NBSTORE_MODEL", "NBSTORE_DEBUG":
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture(scope="session")
def postgres():
    if not cluster.programs():
        missing("Postgres's server programs")
    with cluster.Postgres(fsync=False) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def backend(request):
    return request.param


@pytest.fixture
def new_db(backend, request, tmp_path_factory):
    """Each call gives the path or URL of a store that does not exist yet."""
    if backend == "sqlite":
        folder, numbers = tmp_path_factory.mktemp("stores"), itertools.count(1)
        yield lambda: os.path.join(folder, f"store{next(numbers)}.db")
        return
    server, made = request.getfixturevalue("postgres"), []

    def make():
        made.append(server.new_database())
        return made[-1]

    yield make
    for url in made:
        server.drop_database(url)


@pytest.fixture
def db(new_db):
    return new_db()


@pytest.fixture
def store(db):
    with Store(db) as opened:
        yield opened


@pytest.fixture
def later(monkeypatch):
    """Put the clock of this process forward by so many hours."""

    def advance(hours):
        clock = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: clock() + int(hours * 3600e9))

    return advance


@pytest.fixture
def sample(tmp_path, monkeypatch):
    """Work in a copy of the sample folder, with `nbstore` on the PATH."""
    monkeypatch.chdir(shutil.copytree(SAMPLE, tmp_path / "sample"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
