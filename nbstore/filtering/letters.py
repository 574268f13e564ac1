"""What deciding needs of a message, kept aside so that the mailbox is asked for it only once."""

import pickle
import sqlite3
import zlib
from typing import NamedTuple, Self

from nbstore.documents.features import Bag, FeatureSettings, extract
from nbstore.documents.headers import first
from nbstore.documents.mail import Mail

_SHOWN_CHARACTERS = 200


class Letter(NamedTuple):
    received: int
    sender: str
    subject: str
    bag: Bag

    @classmethod
    def of(cls, mail: Mail, arrived: int, settings: FeatureSettings) -> Self:
        sender, subject = _shown(mail.header("from")), _shown(mail.header("subject"))
        return cls(mail.received or arrived, sender, subject, extract(mail, settings))


def _shown(text: str) -> str:
    """Short, on one line, and such that SQL text can hold it."""
    line = " ".join(text.replace("\0", " ").split())[:_SHOWN_CHARACTERS]
    return line.encode(errors="replace").decode()


def delivery_of(mail: Mail) -> int:
    """A number that a move or a copy keeps, and that a second delivery of a message does not."""
    return zlib.crc32("".join(first(mail.fields, "received").split()).encode("latin-1"))


class Spool:
    """Letters by id. SQLite keeps a nameless database in memory, and on disk once it is large."""

    def __init__(self) -> None:
        self._file: sqlite3.Connection | None = None

    def put(self, id: str, letter: Letter) -> None:
        if self._file is None:
            self._file = sqlite3.connect("", check_same_thread=False)
            self._file.execute("CREATE TABLE letters (id TEXT PRIMARY KEY, letter BLOB)")
        self._file.execute("REPLACE INTO letters VALUES (?, ?)", (id, pickle.dumps(letter)))

    def get(self, id: str) -> Letter | None:
        if self._file is None:
            return None
        row = self._file.execute("SELECT letter FROM letters WHERE id = ?", (id,)).fetchone()
        letter: Letter | None = row and pickle.loads(row[0])
        return letter

    def clear(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
