"""Our header, added to a message that otherwise stays the same to the byte."""

import re
from urllib.parse import quote

from nbstore.classifiers.classifier import Classifier
from nbstore.classifiers.verdict import Verdict
from nbstore.documents.kinds import Mail
from nbstore.documents.message import without_stamp
from nbstore.errors import DocumentError
from nbstore.names import UNSURE

UNREADABLE = b"X-NBStore: unsure; reason=unreadable"
_ENVELOPE = re.compile(rb"From (?![ \t]*:)[^\n]*\n")
_END_OF_HEADER = re.compile(rb"\n\r?\n")


def field_pattern(name: bytes) -> re.Pattern[bytes]:
    """Matches a whole field, folded or not, whose name matches `name`."""
    # A repeated group for the folded lines would take memory for each of them.
    return re.compile(rb"(?ims:^(?:%b)[ \t]*:.*?(?:\n(?![ \t])|\Z))" % name)


_COPY = field_pattern(b"x-nbstore")


def header_for(verdict: Verdict | None) -> bytes:
    """The header line, without its end. Names that are not plain words are percent-encoded."""
    if verdict is None:
        return UNREADABLE
    fields = [UNSURE if verdict.category is None else quote(verdict.category, safe="")]
    if verdict.best not in (None, verdict.category):
        fields.append(f"best={quote(verdict.best or '', safe='')}")
    fields += [f"score={verdict.score:.4f}", f"method={verdict.method}"]
    if verdict.spared:
        fields.append(f"reason={verdict.spared}")
    return f"X-NBStore: {'; '.join(fields)}".encode()


def header_end(raw: bytes) -> int:
    """The offset of the empty line that ends the header, or the length if there is none."""
    if raw.startswith((b"\n", b"\r\n")):
        return 0
    blank = _END_OF_HEADER.search(raw)
    return blank.start() + 1 if blank else len(raw)


def unstamped(raw: bytes) -> bytes:
    """The message without any copy of our header, genuine or forged."""
    # Ours is one line. What follows it is the message's own, even if that starts with a space.
    return without(_COPY, without_stamp(raw)[0])


def without(field: re.Pattern[bytes], raw: bytes) -> bytes:
    """The message without whatever matches `field` in its header."""
    end = header_end(raw)
    header, copies = field.subn(b"", memoryview(raw)[:end])
    return header + raw[end:] if copies else raw


def stamped(raw: bytes, header: bytes) -> bytes:
    """An unstamped message with this header first, below the envelope line if it has one."""
    envelope = _ENVELOPE.match(raw)
    at = envelope.end() if envelope else 0
    line_end = raw.find(b"\n", at)
    newline = b"\r\n" if line_end > at and raw[line_end - 1] == ord("\r") else b"\n"
    return b"".join([raw[:at], header, newline, memoryview(raw)[at:]])


def filter_message(classifier: Classifier, raw: bytes) -> bytes:
    """The message with our verdict as its first header, and with no other copy of that header."""
    raw = unstamped(raw)
    try:
        verdict = classifier.classify(Mail(raw))
    except DocumentError:
        verdict = None
    return stamped(raw, header_for(verdict))
