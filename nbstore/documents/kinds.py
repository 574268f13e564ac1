"""The three kinds of document, and which kind some bytes or a caller's value are."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import NamedTuple

from nbstore.documents import limits
from nbstore.documents.charsets import decode
from nbstore.documents.message import MESSAGE_ID, Message, without_stamp
from nbstore.errors import DocumentError, UsageError, blaming_position, blaming_the_document

TEXT_ID = "t1:"
DIGESTS = (MESSAGE_ID, TEXT_ID)

Bag = dict[str, int]  # each feature, with how often it occurs


class Text(NamedTuple):
    """Only a file's text has an `id`: a caller's string counts anew each time."""

    text: str
    id: str | None = None
    received: None = None
    sender: None = None


class Features(NamedTuple):
    """A document that is a bag already: a caller's own, or one that was read earlier."""

    bag: Bag
    extractor: int = 0  # the version that made it; 0 is the caller
    id: str | None = None
    received: int | None = None
    sender: str | None = None


Document = Message | Text | Features


class Mail:
    """One message as bytes. Bytes with no mail header are read as a text file.

    `id` is a digest of what the sender wrote, so it survives delivery, other filters, mail
    clients and any change of mailbox format.
    """

    def __init__(self, raw: bytes) -> None:
        if not isinstance(raw, bytes | bytearray | memoryview):
            raise DocumentError(
                f"Mail needs bytes, not {type(raw).__name__}; open the file as 'rb'"
            )
        self._document = read_delivered(bytes(raw))

    @property
    def id(self) -> str:
        assert self._document.id is not None
        return self._document.id


Given = str | Mail | Iterable[str] | Mapping[str, int]  # a document as a caller passes it


def read(raw: bytes) -> Message | Text | None:
    """The message or the text in these bytes, or None if they are neither."""
    if len(raw) > limits.MESSAGE_BYTES:
        raise limits.too_large()
    with blaming_the_document:
        message = Message(raw)
        if message.fields:
            return message
        text = decode(message.body if message.body_start else without_stamp(raw)[0])
        if "\0" in text:
            return None
        # A message saved by a text editor shows its header only once it is decoded.
        message = Message(text.encode(errors="replace"))
    return message if message.fields else digested(message.body.decode(errors="replace"))


def read_delivered(raw: bytes) -> Message | Text:
    """The same for what came as mail, and so is a document whatever it holds."""
    return read(raw) or Message(raw)


def digested(text: str) -> Text:
    """A text that is known by its content."""
    return Text(text, TEXT_ID + hashlib.sha256(text.strip().encode()).hexdigest()[:32])


def is_empty(document: Document) -> bool:
    return isinstance(document, Text) and not document.text.strip()


def as_document(given: Given) -> Document:
    if isinstance(given, str):
        return Text(str(given))
    if isinstance(given, Mail):
        return given._document
    return Features(checked_bag(given))


def require_several(given: object, taker: str, instead: str) -> None:
    """Refuse what would give its letters, keys or column names in place of documents."""
    if hasattr(given, "columns"):
        raise UsageError(f"{taker} cannot tell a DataFrame's columns apart; pass {instead}")
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise UsageError(f"{taker} needs several documents in a list, not a {type(given).__name__}")


def as_documents(several: Iterable[Given]) -> Iterator[Document]:
    for position, given in enumerate(several):
        with blaming_position(position):
            document = as_document(given)
        yield document


def checked_bag(features: Iterable[str] | Mapping[str, int]) -> Bag:
    """Features from outside, if the store can hold them."""
    is_bytes_or_table = isinstance(features, bytes | bytearray | memoryview) or hasattr(
        features, "iloc"
    )
    if is_bytes_or_table or not isinstance(features, Iterable):
        raise DocumentError(
            f"cannot read {type(features).__name__} as a document; "
            "pass a str, a list of features or Mail(raw_bytes)"
        )
    try:
        bag = Counter(features)
        joined = "".join(bag)
        joined.encode()
    except (TypeError, UnicodeEncodeError):
        raise DocumentError("a feature is not text; pass each as a str of valid Unicode") from None
    if "\0" in joined:
        raise DocumentError("a feature contains NUL, which SQL text cannot hold; remove it")
    if max(map(len, bag), default=0) > limits.FEATURE_CHARACTERS:
        raise DocumentError(
            f"a feature is longer than {limits.FEATURE_CHARACTERS} characters; shorten it"
        )
    if isinstance(features, Mapping) and not all(map(_is_a_count, bag.values())):
        raise DocumentError("a feature's count is not a positive whole number; correct or drop it")
    if {*map(type, bag), *map(type, bag.values())} - {str, int}:  # NumPy's, say
        bag = Counter({str(feature): int(count) for feature, count in bag.items()})
    if len(bag) > limits.FEATURES or bag.total() > limits.TEXT_CHARACTERS:
        raise DocumentError(
            f"a document has more than {limits.FEATURES:,} features or "
            f"{limits.TEXT_CHARACTERS:,} occurrences; split it"
        )
    return bag


def _is_a_count(value: object) -> bool:
    return isinstance(value, int | Integral) and not isinstance(value, bool) and int(value) > 0
