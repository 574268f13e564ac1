"""A throwaway `nbstore serve`, and a bare client for it."""

import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Self


class Served:
    """An `nbstore serve` process, which is listening once it has been entered."""

    def __init__(self, log: Path, *arguments: object, **more: Any) -> None:
        self.log = log
        with log.open("wb") as stderr:
            command = [sys.executable, "-m", "nbstore", "serve", *map(str, arguments)]
            self.process = subprocess.Popen(command, stderr=stderr, **more)

    def __enter__(self) -> Self:
        try:
            place = self.logged("listening on ").partition("listening on ")[2]
        except BaseException:
            self.__exit__()
            raise
        host, _, port = place.rpartition(" port ")
        self.address = place if place.startswith("/") else (host, int(port))
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def logged(self, text: str) -> str:
        """Wait for the first line of the log that has this text."""
        deadline = time.monotonic() + 60
        while True:
            is_over = self.process.poll() is not None or time.monotonic() > deadline
            for line in self.log.read_text().split("\n")[:-1]:
                if text in line:
                    return line
            if is_over:
                raise RuntimeError(f"the server did not log {text!r}:\n{self.log.read_text()}")
            time.sleep(0.01)

    def connect(self) -> socket.socket:
        if not isinstance(self.address, str):
            return socket.create_connection(self.address)
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self.address)
        return connection

    def ask(self, data: bytes) -> bytes:
        with self.connect() as connection:
            connection.sendall(data)
            return everything_from(connection)


def everything_from(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def request(verb: str, message: bytes, *fields: str, version: str = "1.5") -> bytes:
    lines = [f"{verb} SPAMC/{version}", *fields, f"Content-length: {len(message)}", "\r\n"]
    return "\r\n".join(lines).encode() + message
