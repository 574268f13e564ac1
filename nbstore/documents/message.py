"""A message: its header, its body and its identity."""

import hashlib
import re
import time
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property

from nbstore.documents import limits
from nbstore.documents.addresses import mailboxes
from nbstore.documents.headers import (
    NAMED_BY_STANDARDS,
    Fields,
    first,
    parameter,
    readable,
    split_header,
)
from nbstore.documents.mime import wrapped_original
from nbstore.documents.subject_tags import without_tags

# The recipe behind an id is part of the store's format. A changed recipe needs a new prefix.
MESSAGE_ID = "m1:"
_IDENTIFYING = ("message-id", "date", "from", "to", "cc")

# Our header as `filter` writes it: on the first line, or below an mbox envelope line.
_OWN_STAMP = re.compile(
    rb"\A(From (?![ \t]*:)[^\n]*\n)?X-NBStore: ([^\s;]+)(?:; [a-z]+=[^\s;]+)+\r?\n"
)
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\n*(?:>?From (?![ \t]*:).*\n){0,9}")
_ENVELOPE = re.compile(rb"From \S+ +\w{3} \w{3} +\d\d? \d\d:\d\d.*\n")
_QUOTED_FROM = re.compile(rb"\n>+From ")
# What mail clients and filters put above a message, even one that had no header.
_ADDED_LATER = re.compile(
    r"status|content-length|x-(status|t?uid|keywords|imap\w*|mozilla-.*|nbstore|spam-.*|gm.*)"
)
_CHECKS = (
    "authentication-results",
    "arc-authentication-results",
    "authentication-results-original",
)
_DMARC_FAILED = re.compile(r"\bdmarc\s{0,9}=\s{0,9}fail", re.IGNORECASE)
_SLICE = 1 << 20
_WRAPPERS = 3


class Message:
    """One message. `fields` is empty if its sender wrote no header.

    `id` is a digest of what the sender wrote, so it survives delivery, other filters, mail
    clients and any change of mailbox format.
    """

    def __init__(self, raw: bytes) -> None:
        raw, stamp = without_stamp(raw)
        self._read(raw)
        # What mail servers and clients have noted is here, even if a filter has wrapped the rest.
        self.outer_fields = self.fields
        # The verdict in our own header, still percent-encoded, or "".
        self.stamp = stamp or first(self.fields, "x-nbstore").partition(";")[0].strip()
        self.wrapper_id: str | None = None
        for _ in range(_WRAPPERS):
            if not (original := wrapped_original(self.data, self.fields, self.body_start)):
                break
            self.wrapper_id = self.wrapper_id or self._digest()
            self._read(original)

    def _read(self, raw: bytes) -> None:
        self.data = _as_sent(raw)
        self.fields, self.body_start = _find_header(self.data)
        self.subject = without_tags(self.header("subject"))

    @property
    def body(self) -> bytes:
        return self.data[self.body_start :]

    def header(self, name: str) -> str:
        """The decoded value of the first field with this lower-case name, or ""."""
        value = first(self.fields, name)
        if value.isascii():
            return readable(value).strip() if value else ""
        charset = parameter(self.data[: self.body_start + 2000].decode("latin-1"), "charset")
        return readable(value, charset.lower()).strip()

    def addresses(self, name: str) -> list[str]:
        return [each.address for each in mailboxes(first(self.fields, name))]

    @property
    def sender(self) -> str | None:
        """Who it is from, unless it names several senders or is known to be forged."""
        addresses = self.addresses("from")
        if len(addresses) != 1 or len(self.fields["from"]) > 1:
            return None
        headers = self.fields, self.outer_fields
        checks = (value for fields in headers for name in _CHECKS for value in fields.get(name, ()))
        return None if any(map(_DMARC_FAILED.search, checks)) else addresses[0]

    @cached_property
    def id(self) -> str:
        return self._digest()

    def _digest(self) -> str:
        values = [first(self.fields, name) for name in _IDENTIFYING]
        header = "\0".join([*values, self.subject])
        digest = hashlib.sha256("".join(header.split()).encode(errors="replace") + b"\0")
        for start in range(self.body_start, len(self.data), _SLICE):
            digest.update(self.data[start : start + _SLICE].replace(b"\n", b""))
        return MESSAGE_ID + digest.hexdigest()[:32]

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


def without_stamp(raw: bytes) -> tuple[bytes, str]:
    """The message without the line that `filter` put at its top, and that line's verdict or ""."""
    if stamp := _OWN_STAMP.match(raw):
        return (stamp[1] or b"") + raw[stamp.end() :], stamp[2].decode("latin-1")
    return raw, ""


def _as_sent(raw: bytes) -> bytes:
    """Undo what mailboxes do to a message: line ends, mbox quoting, and IMAP's 0x80 for NUL."""
    if b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n")
        if b"\r" in raw:
            raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b">" in raw and b">From " in raw:
        raw = _QUOTED_FROM.sub(b"\nFrom ", raw)
    return raw.replace(b"\0", b"\x80")


def _find_header(data: bytes) -> tuple[Fields, int]:
    """The sender's fields, and the offset of the body."""
    preamble = _PREAMBLE.match(data)
    assert preamble is not None
    fields, body_start = split_header(data, preamble.end(), len(data), limits.HEADER_BYTES)
    if _is_senders(fields):
        return fields, body_start
    if fields and all(_is_added_later(name, values[0]) for name, values in fields.items()):
        return {}, body_start
    envelope = _ENVELOPE.match(data)
    return {}, envelope.end() if envelope else 0


def _is_senders(fields: Fields) -> bool:
    """Whether this is a header, unlike the top of a text such as "Date: 3 May" or "X-ray: ..."."""
    named = fields.keys() & NAMED_BY_STANDARDS
    if len(named) != 1 or "subject" in named:
        return bool(named)
    (name,) = named
    is_technical = "-" in name or "@" in fields[name][0]
    return is_technical or any(_is_added_later(name, each[0]) for name, each in fields.items())


def _is_added_later(name: str, value: str) -> bool:
    is_a_notes_status = name == "status" and bool(value.strip(" RO"))
    return _ADDED_LATER.fullmatch(name) is not None and not is_a_notes_status
