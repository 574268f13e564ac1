"""A message: its header, its body and its identity."""

import hashlib
import re
import time
from email.utils import mktime_tz, parsedate_tz

from nbstore.documents import limits
from nbstore.documents.charsets import decode
from nbstore.documents.headers import Fields, first, is_standard, parameter, readable, split_header
from nbstore.documents.subject_tags import without_tags
from nbstore.errors import DocumentError

# The recipes behind ids are part of the store's format. A changed recipe needs a new prefix.
_MAIL_ID, _TEXT_ID = "m1:", "t1:"
_IDENTIFYING = ("message-id", "date", "from", "to", "cc")

# Our header as `filter` writes it: on the first line, or below an mbox envelope line.
OWN_STAMP = re.compile(
    rb"\A(From (?![ \t]*:)[^\n]*\n)?X-NBStore: ([^\s;]+)(?:; [a-z]+=[^\s;]+)+\r?\n"
)
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\n*(?:>?From (?![ \t]*:).*\n){0,9}")
_ENVELOPE = re.compile(rb"From \S+ +\w{3} \w{3} +\d\d? \d\d:\d\d.*\n")
_QUOTED_FROM = re.compile(rb"\n>+From ")
_SLICE = 1 << 20


class Mail:
    """One message as bytes. Bytes with no mail header are read as a text file.

    `id` is a digest of what the sender wrote, so it survives delivery, other filters, mail
    clients and any change of mailbox format.
    """

    __slots__ = ("_id", "body_start", "data", "fields", "stamp", "subject", "text")

    def __init__(self, raw: bytes) -> None:
        if not isinstance(raw, bytes | bytearray | memoryview):
            raise DocumentError(
                f"Mail needs bytes, not {type(raw).__name__}; open the file as 'rb'"
            )
        if len(raw) > limits.MESSAGE_BYTES:
            raise too_large()
        self._id = ""
        self.text: str | None = None  # set for a text file; None for mail and for binary data
        raw = bytes(raw)
        if stamp := OWN_STAMP.match(raw):
            raw = (stamp[1] or b"") + raw[stamp.end() :]
        if not self._parse(raw):
            # A mail saved by a text editor shows its header only once it is decoded.
            text = decode(self.data[self.body_start :] if self.body_start else raw)
            if text is not None and not self._parse(text.encode(errors="replace")):
                self.text = self.data[self.body_start :].decode(errors="replace")
        # The verdict in our own header, still percent-encoded, or "".
        self.stamp = (
            stamp[2].decode("latin-1")
            if stamp
            else first(self.fields, "x-nbstore").partition(";")[0].strip()
        )
        self.subject = without_tags(self.header("subject"))

    def _parse(self, raw: bytes) -> bool:
        """Find the header and body, and tell whether the sender wrote a header."""
        self.data = data = _as_sent(raw)
        preamble = _PREAMBLE.match(data)
        assert preamble is not None
        fields, self.body_start = split_header(data, preamble.end(), len(data), limits.HEADER_BYTES)
        if not _is_header(fields):
            envelope = _ENVELOPE.match(data)
            fields, self.body_start = {}, envelope.end() if envelope else 0
        elif not any(map(_is_senders, fields)):
            fields = {}  # only what a mail client put above a message that had no header
        self.fields: Fields = fields
        return bool(fields)

    @property
    def is_binary(self) -> bool:
        """Whether this is neither mail nor text, such as a picture."""
        return not self.fields and self.text is None

    def header(self, name: str) -> str:
        """The decoded value of the first field with this lower-case name, or ""."""
        value = first(self.fields, name)
        if value.isascii():
            return readable(value).strip() if value else ""
        charset = parameter(self.data[: self.body_start + 2000].decode("latin-1"), "charset")
        return readable(value, charset.lower()).strip()

    @property
    def id(self) -> str:
        if not self._id:
            self._id = self._digest()
        return self._id

    def _digest(self) -> str:
        if self.text is not None:
            return _TEXT_ID + hashlib.sha256(self.text.strip().encode()).hexdigest()[:32]
        values = [first(self.fields, name) for name in _IDENTIFYING]
        header = "\0".join([*values, self.subject])
        digest = hashlib.sha256("".join(header.split()).encode(errors="replace") + b"\0")
        for start in range(self.body_start, len(self.data), _SLICE):
            digest.update(self.data[start : start + _SLICE].replace(b"\n", b""))
        return _MAIL_ID + digest.hexdigest()[:32]

    @property
    def received(self) -> int | None:
        """When it arrived, in Unix time: by its newest Received field, or else its Date."""
        for value in first(self.fields, "received").rpartition(";")[2], first(self.fields, "date"):
            try:
                parsed = parsedate_tz(value[:100])
                if parsed and 0 < (seconds := mktime_tz(parsed)) < time.time() + 86400:
                    return seconds
            except (ValueError, OverflowError, IndexError):
                continue
        return None


def too_large() -> DocumentError:
    return DocumentError(
        f"larger than {limits.MESSAGE_BYTES // 10**6} MB, the limit for a document"
    )


def _as_sent(raw: bytes) -> bytes:
    """Undo what mailboxes do to a message: line ends, mbox quoting, and IMAP's 0x80 for NUL."""
    if b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n")
        if b"\r" in raw:
            raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b">" in raw and b">From " in raw:
        raw = _QUOTED_FROM.sub(b"\nFrom ", raw)
    return raw.replace(b"\0", b"\x80")


def _is_header(fields: Fields) -> bool:
    standard = 0
    for name, values in fields.items():
        if is_standard(name) or (name == "status" and not values[0].strip(" RO")):
            standard += 1
            if standard == 2 or name == "subject":
                return True
    return standard == 1 and len(fields) == 1


def _is_senders(name: str) -> bool:
    return not name.startswith(("x-", "status", "content-length"))
