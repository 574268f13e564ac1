"""The parts of a message. Damaged structure still gives its text.

MIME libraries either drop the text of a part that they cannot parse, with no way to reach its
bytes, or take several times as long as everything else that is done to a message. This walk
works on offsets, so an attachment is passed over and never copied.
"""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message as ParameterReader
from typing import NamedTuple

from nbstore.documents import limits
from nbstore.documents.charsets import decode_labelled
from nbstore.documents.headers import (
    Fields,
    first,
    is_field_name,
    lenient_base64,
    parameter,
    readable,
    split_header,
)
from nbstore.documents.message import Message
from nbstore.documents.subject_tags import without_tags

_MEDIA_TYPE = re.compile(r"\s*([a-z0-9.+-]{1,40}/[a-z0-9.+-]{1,80})")
_ANY_DELIMITER = re.compile(rb"\n--(\S{1,200})[ \t]*\n(?i:content-)")
# Where encoded lines give way to plain text: a rule, an address, words, or a new paragraph.
_END_OF_BASE64 = (
    rb"(?m)^(?:[-_*]{2}|\S*://|(?=[ \t]*\S+[ \t]+\S)(?!.*[A-Za-z0-9+/]{30}))"
    rb"|\n\n(?![A-Za-z0-9+/]{20})"
)
_EXTENDED_CHARACTERS = 2000  # the standard library takes quadratic time over parameters
_MESSAGES = ("message/rfc822", "message/global", "message/news", "text/rfc822-headers")


class Part(NamedTuple):
    """A leaf of the MIME tree. `text` is None for a part that is not text."""

    media_type: str
    filename: str
    text: str | None


def parts(message: Message) -> Iterator[Part]:
    """The leaves of a message in order, those of attached messages among them."""
    return _Walk().parts(message.data, message.fields, message.body_start, len(message.data), 0)


class _Walk:
    """One pass over a message, which ends when the parts or the bytes allowed are used up."""

    def __init__(self) -> None:
        self._parts, self._bytes = limits.PARTS, limits.DECODED_BYTES

    def parts(
        self, data: bytes, fields: Fields, start: int, end: int, depth: int
    ) -> Iterator[Part]:
        declared = first(fields, "content-type")
        found = _MEDIA_TYPE.match(declared.lower())
        media_type = found[1] if found else "text/plain"
        charset = parameter(declared, "charset").lower().strip("'")[:40] if declared else ""
        encoding = first(fields, "content-transfer-encoding").strip(' \t\n";').lower()[:40]
        if "" in fields:
            yield _plain(readable("\n".join(fields[""])[: limits.FIELD_CHARACTERS], charset))

        if media_type.startswith("multipart/"):
            sections = _sections(data, parameter(declared, "boundary"), start, end)
            if sections and depth < limits.NESTING:
                for section in sections:
                    if self._parts <= 0:
                        break
                    self._parts -= 1
                    inner, body = _part_header(data, *section)
                    if media_type == "multipart/digest":
                        inner.setdefault("content-type", ["message/rfc822"])
                    yield from self.parts(data, inner, body, section[1], depth + 1)
                return
            media_type = "text/plain"
        elif media_type in _MESSAGES and depth < limits.NESTING:
            if encoding in ("base64", "quoted-printable"):
                data = self._decoded(data, start, end, encoding).replace(b"\r\n", b"\n")
                start, end = 0, len(data)
            attached, body = _part_header(data, start, end)
            yield _plain(without_tags(readable(first(attached, "subject"))))
            yield from self.parts(data, attached, body, end, depth + 1)
            return

        text = None
        if media_type.startswith(("text/", "message/")):
            content = self._decoded(data, start, end, encoding)
            if not charset and media_type == "text/html" and not content.isascii():
                charset = parameter(content[:2000].decode("latin-1"), "charset").lower()
            text = decode_labelled(content, charset)
        yield Part(media_type, _filename(fields, declared), text)

    def _decoded(self, data: bytes, start: int, end: int, encoding: str) -> bytes:
        content = data[start : min(end, start + self._bytes)]
        self._bytes -= len(content)
        return _transfer_decoded(content, encoding)


def _plain(text: str) -> Part:
    return Part("text/plain", "", text)


def _part_header(data: bytes, start: int, end: int) -> tuple[Fields, int]:
    fields, body = split_header(data, start, end, limits.PART_HEADER_BYTES)
    return (fields, body) if not fields or any(map(is_field_name, fields)) else ({}, start)


def _sections(data: bytes, boundary: str, start: int, end: int) -> list[tuple[int, int]]:
    """Where each part of a multipart lies. The last one need not be closed."""
    start = max(start - 1, 0)
    delimiter = b"\n--" + boundary.encode("latin-1")
    at = data.find(delimiter, start, end) if boundary else -1
    if at < 0:
        # The declared boundary never appears; the sender may have used another.
        other = _ANY_DELIMITER.search(data, start, end)
        if other is None:
            return []
        delimiter, at = b"\n--" + other[1], other.start()

    sections: list[tuple[int, int]] = []
    opened = None
    for _ in range(10 * limits.PARTS):
        line_end = data.find(b"\n", at + 1, end)
        line_end = end if line_end < 0 else line_end
        rest = data[at + len(delimiter) : line_end].strip()
        if rest in (b"", b"--"):
            if opened is not None:
                sections.append((opened, max(opened, at)))
            if rest:
                return sections
            opened = min(line_end + 1, end)
        at = data.find(delimiter, line_end, end)
        if at < 0:
            break
    return sections if opened is None else [*sections, (opened, end)]


def _transfer_decoded(content: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        return binascii.a2b_qp(content)
    if encoding != "base64":
        return content
    content = content.strip()
    if b"\n\n" not in content:
        with suppress(binascii.Error):
            return binascii.a2b_base64(content.replace(b"\n", b""), strict_mode=True)
    footer = re.search(_END_OF_BASE64, content)
    if footer is None:
        return lenient_base64(content)
    return lenient_base64(content[: footer.start()]) + b"\n" + content[footer.start() :]


def _filename(fields: Fields, content_type: str) -> str:
    for value in first(fields, "content-disposition"), content_type:
        if "name*" in value:
            return _extended_filename(value)
        if name := value and parameter(value, "name"):
            return readable(name)
    return ""


def _extended_filename(value: str) -> str:
    """A name in RFC 2231's form: percent-encoded, with a charset, perhaps in numbered pieces."""
    reader = ParameterReader()
    reader["Content-Type"] = value[:_EXTENDED_CHARACTERS]
    name = reader.get_param("filename") or reader.get_param("name") or ""
    if isinstance(name, str):
        return readable(name)
    charset, _, raw = name
    return decode_labelled(raw.encode("latin-1"), (charset or "").lower())
