"""What deciding needs of a message, kept aside so that the mailbox is asked for it only once."""

import zlib
from typing import NamedTuple, Self

from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.features import EXTRACTOR_VERSION, extract
from nbstore.documents.headers import first
from nbstore.documents.kinds import Bag, Document, Features
from nbstore.documents.message import Message

_SHOWN_CHARACTERS = 200


class Letter(NamedTuple):
    document: Features
    sender: str
    subject: str

    @property
    def bag(self) -> Bag | None:
        return self.document.bag or None

    @classmethod
    def of(cls, mail: Document, arrived: int, settings: FeatureSettings | None) -> Self:
        """Without `settings` the features are not read, for mail that is learned already."""
        bag = extract(mail, settings) if settings else {}
        document = Features(bag, EXTRACTOR_VERSION, mail.id, mail.received or arrived, mail.sender)
        if not isinstance(mail, Message):
            return cls(document, "", "")
        return cls(document, _shown(mail.header("from")), _shown(mail.header("subject")))


def _shown(text: str) -> str:
    """Short, on one line, and such that SQL text can hold it."""
    line = " ".join(text.replace("\0", " ").split())[:_SHOWN_CHARACTERS]
    return line.encode(errors="replace").decode()


def delivery_of(mail: Document) -> int:
    """A number that a move or a copy keeps, and that a second delivery of a message does not."""
    trace = first(mail.outer_fields, "received") if isinstance(mail, Message) else ""
    return zlib.crc32("".join(trace.split()).encode("latin-1"))
