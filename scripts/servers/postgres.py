"""A throwaway Postgres cluster."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from typing import Self

import psycopg


def programs() -> str | None:
    """The folder that has Postgres's server programs, which Debian keeps off the PATH."""
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))[::-1]]
    return next((os.path.dirname(os.path.realpath(path)) for path in found if path), None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


class Postgres:
    """Use it as a context manager. It has the server's default settings unless `fsync` is off."""

    def __init__(self, *, fsync: bool = True) -> None:
        self.port = free_port()
        self._fsync = fsync
        self._numbers = itertools.count(1)
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root

    def __enter__(self) -> Self:
        self.folder = tempfile.mkdtemp(prefix="nbstore-postgres-")
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale"
        )
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if os.path.exists(f"{self.folder}/data/postmaster.pid"):
            self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "-w", "-l", f"{self.folder}/log", "-o", options)

    def stop(self) -> None:
        """Cut every connection, as a crash would."""
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def restart(self) -> None:
        self.stop()
        self.start()

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"store{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url: str) -> None:
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, sql: str) -> None:
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql.encode())

    def _run(self, program: str, *arguments: str) -> None:
        command = [f"{programs()}/{program}", "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd="/", stdout=subprocess.DEVNULL)
