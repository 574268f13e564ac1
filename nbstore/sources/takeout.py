"""Google Takeout: a whole mailbox in one mbox, with each message's labels in its header."""

import csv
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from nbstore.documents.headers import first, readable
from nbstore.documents.message import Message
from nbstore.ledger.correspondence import Written
from nbstore.ledger.entry import Labelled
from nbstore.roles import Roles
from nbstore.sources import files, finding, home
from nbstore.sources.evidence import Flag
from nbstore.sources.folder_names import ARCHIVE, INBOX, LEFT_OUT
from nbstore.sources.items import Found, Item, Skipped, documents_in
from nbstore.sources.layout import Layout, Purpose

_FIELD = "x-gmail-labels"
# Takeout gives Gmail's own labels in the account's language.
_INBOX = {"inbox", "posteingang", "boîte de réception", "recibidos", "posta in arrivo"}
_UNREAD = {"unread", "ungelesen", "non lus", "no leídos", "da leggere"}
_STARRED = {"starred", "markiert", "suivis", "destacados", "speciali"}
_NO_FOLDERS = _UNREAD | _STARRED | {"opened", "geöffnet", "ouverts", "important", "wichtig"}
_NO_FOLDERS |= {"archived", "archiviert", "archivés", "snoozed"}
_TABS = ("category ", "kategorie", "catégorie", "imap_")
# Of several labels, the one that says most about the message is its folder.
_ORDER = Purpose.LEFT_OUT, Purpose.JUNK, Purpose.SENT, Purpose.MAPPED, Purpose.INBOX


def is_takeout(path: str) -> bool:
    head = files.head_of(path) if os.path.isfile(path) else b""
    return head.startswith(b"From ") and f"\n{_FIELD}:".encode() in head.lower()


@dataclass(frozen=True)
class Takeout:
    path: str
    mapping: Mapping[str, str]
    roles: Roles
    category = None  # each message has its own

    @cached_property
    def layout(self) -> Layout:
        return Layout(["Spam", *self.mapping], self.mapping, self.roles, {"Chat": LEFT_OUT})

    def items(self) -> Iterator[Item]:
        return finding.find(self.path)

    def label(self, found: Found) -> Labelled | Written | Skipped:
        labels = _labels_of(found)
        folder, marks = min(_folders(labels), key=self._rank), set(map(str.casefold, labels))
        flags = (0 if marks & _UNREAD else Flag.READ) | (Flag.VALUED if marks & _STARRED else 0)
        return home.label(found._replace(flags=flags), folder, self.layout[folder], self.roles)

    def _rank(self, folder: str) -> tuple[int, str]:
        purpose = self.layout[folder].purpose
        return _ORDER.index(purpose) if purpose in _ORDER else len(_ORDER), folder

    def personal_folders(self) -> list[str]:
        """It reads the whole file."""
        found = (each for each in documents_in([self]) if isinstance(each, Found))
        folders = {folder for each in found for folder in _folders(_labels_of(each))}
        return sorted(name for name in folders if self.layout[name].purpose is Purpose.PERSONAL)


def _labels_of(found: Found) -> list[str]:
    fields = found.document.outer_fields if isinstance(found.document, Message) else {}
    text = " ".join(readable(first(fields, _FIELD)).replace("\0", "").split())
    return [label.strip() for label in next(csv.reader([text], skipinitialspace=True), [])]


def _folders(labels: list[str]) -> list[str]:
    folders = [
        INBOX if name in _INBOX else label
        for label in labels
        if (name := label.casefold()) and name not in _NO_FOLDERS and not name.startswith(_TABS)
    ]
    return folders or [ARCHIVE]
