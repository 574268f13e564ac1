"""What deciding needs of a message, kept aside so that the mailbox is asked for it only once."""

import zlib
from typing import NamedTuple, Self

from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.features import EXTRACTOR_VERSION, extract
from nbstore.documents.headers import first
from nbstore.documents.kinds import Document, Features
from nbstore.documents.message import Message

_SHOWN_CHARACTERS = 200


class Letter(NamedTuple):
    document: Features
    sender: str
    subject: str

    @classmethod
    def of(cls, mail: Document, arrived: int, settings: FeatureSettings) -> Self:
        bag = extract(mail, settings)
        document = Features(bag, EXTRACTOR_VERSION, mail.id, mail.received or arrived)
        if not isinstance(mail, Message):
            return cls(document, "", "")
        return cls(document, _shown(mail.header("from")), _shown(mail.header("subject")))


def _shown(text: str) -> str:
    """Short, on one line, and such that SQL text can hold it."""
    line = " ".join(text.replace("\0", " ").split())[:_SHOWN_CHARACTERS]
    return line.encode(errors="replace").decode()


def delivery_of(mail: Document) -> int:
    """A number that a move or a copy keeps, and that a second delivery of a message does not."""
    trace = first(mail.fields, "received") if isinstance(mail, Message) else ""
    return zlib.crc32("".join(trace.split()).encode("latin-1"))
