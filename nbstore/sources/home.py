"""A home mailbox as a source. It gets a single look, which sees no moves."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from nbstore.documents.kinds import Document
from nbstore.documents.message import Message
from nbstore.ledger.correspondence import Written
from nbstore.ledger.entry import Labelled, Outcome
from nbstore.roles import Roles
from nbstore.sources import evidence, finding
from nbstore.sources.files import HOUSEKEEPING, File
from nbstore.sources.items import Found, Item, Skipped, shown
from nbstore.sources.layout import Meaning, Purpose

UNREAD, _LEFT_OUT = "unread in the inbox", "in a folder that is left out"
OUR_NAME = ".nbstore"  # in the name of each file that the watcher moves


class MailFolder(NamedTuple):
    name: str
    path: str
    meaning: Meaning
    roles: Roles
    leave_out: frozenset[finding.Identity] = frozenset()

    @property
    def category(self) -> str | None:
        return self.meaning.category

    def items(self) -> Iterator[Item]:
        for item in finding.find(self.path, self.leave_out):
            if isinstance(item, Skipped) and item.reason in (HOUSEKEEPING, finding.UNFINISHED):
                continue  # a mailbox's summary counts only its messages
            if (
                isinstance(item, File)
                and item.is_message
                and self.meaning.purpose is Purpose.LEFT_OUT
            ):
                item = Skipped(item.path, _LEFT_OUT)  # without being read
            yield item

    def label(self, found: Found) -> Labelled | Written | Skipped:
        return label(found, self.name, self.meaning, self.roles)


def label(
    found: Found, folder: str, meaning: Meaning, roles: Roles
) -> Labelled | Written | Skipped:
    document, purpose = found.document, meaning.purpose
    if purpose is Purpose.SENT and isinstance(document, Message):
        return Written.of(document)
    if meaning.category is None:
        return Skipped(found.source, _LEFT_OUT)
    is_ours = was_filed_by_us(found.source, document, meaning)
    seen = evidence.of_a_look(purpose, found.flags, is_ours=is_ours)
    if seen is None:
        return Skipped(
            found.source, UNREAD if purpose is Purpose.INBOX else Outcome.UNCONFIRMED.value
        )
    category, origin, may_be_spam = evidence.lesson(seen, meaning, roles)
    labelled = found.labelled(category, origin)
    return labelled._replace(review_with=review_group(folder, purpose)) if may_be_spam else labelled


def was_filed_by_us(file_name: str, document: Document, folder: Meaning) -> bool:
    if folder.purpose not in (Purpose.JUNK, Purpose.MAPPED):
        return False
    stamp = unquote(document.stamp) if isinstance(document, Message) else ""
    return stamp == folder.category or OUR_NAME in file_name.rpartition("/")[2]


def has_known_purpose(folder: str, purpose: Purpose) -> bool:
    """Any other is judged by what it holds. Even a folder within the archive may hold old spam."""
    return purpose is not Purpose.PERSONAL and not (purpose is Purpose.ARCHIVE and "/" in folder)


def review_group(folder: str, purpose: Purpose) -> str:
    return "" if has_known_purpose(folder, purpose) else shown(folder)
