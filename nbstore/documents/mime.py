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

from nbstore.documents import limits, text_parts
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
from nbstore.documents.subject_tags import without_tags

_MEDIA_TYPE = re.compile(r"\s*([a-z0-9.+-]{1,40}/[a-z0-9.+-]{1,80})")
_ANY_DELIMITER = re.compile(rb"\n--(\S{1,200})[ \t]*\n(?i:content-)")
# Where encoded lines give way to plain text: a rule, an address, words, or a new paragraph.
_END_OF_BASE64 = (
    rb"(?m)^(?:[-_*]{2}|\S*://|(?=[ \t]*\S+[ \t]+\S)(?!.*[A-Za-z0-9+/]{30}))"
    rb"|\n\n(?![A-Za-z0-9+/]{20})"
)
_NOT_BLANK = re.compile(rb"\S")
HTML = ("text/html", "text/x-amp-html", "text/watch-html")
_EXTENDED_CHARACTERS = 2000  # the standard library takes quadratic time over parameters
_MESSAGES = ("message/rfc822", "message/global", "message/news", "text/rfc822-headers")


class _Entity(NamedTuple):
    """A message or a part: its header, and where its body lies."""

    fields: Fields
    start: int
    end: int

    @property
    def media_type(self) -> str:
        found = _MEDIA_TYPE.match(first(self.fields, "content-type").lower())
        return found[1] if found else "text/plain"

    @property
    def encoding(self) -> str:
        return first(self.fields, "content-transfer-encoding").strip(' \t\n";').lower()[:40]


class Part(NamedTuple):
    """A leaf of the MIME tree. `text` is None for a part that is not text, and "" for one
    that no reader sees."""

    media_type: str
    filename: str
    text: str | None
    charset: str = ""


def parts(data: bytes, fields: Fields, body_start: int) -> Iterator[Part]:
    """The leaves of a message in order, those of attached messages among them."""
    return _Walk().parts(data, _Entity(fields, body_start, len(data)), 0)


def wrapped_original(data: bytes, fields: Fields, body_start: int) -> bytes | None:
    """The message that SpamAssassin has attached to its report, if this is one."""
    if first(fields, "x-spam-flag").strip().lower() == "yes":
        for inner in _children(data, _Entity(fields, body_start, len(data)), limits.PARTS):
            if parameter(first(inner.fields, "content-type"), "x-spam-type") == "original":
                return _transfer_decoded(data[inner.start : inner.end], inner.encoding)
    return None


class _Walk:
    """One pass over a message, which ends when the parts or the bytes allowed are used up."""

    def __init__(self) -> None:
        self._parts, self._bytes = limits.PARTS, limits.DECODED_BYTES

    def parts(self, data: bytes, entity: _Entity, depth: int) -> Iterator[Part]:
        fields, media_type = entity.fields, entity.media_type
        declared = first(fields, "content-type")
        charset = parameter(declared, "charset").lower().strip("'")[:40] if declared else ""
        if "" in fields:
            yield _plain(readable("\n".join(fields[""])[: limits.FIELD_CHARACTERS], charset))

        if media_type.startswith("multipart/"):
            children = _children(data, entity, self._parts) if depth < limits.NESTING else []
            if children or (self._parts <= 0 and depth):
                self._parts -= len(children)
                yield from self._of_multipart(data, media_type, children, depth + 1)
                return
            media_type = "text/plain"
        filename = _filename(fields, declared)
        if (
            media_type in _MESSAGES or filename.lower().endswith(".eml")
        ) and depth < limits.NESTING:
            yield from self._of_attached(data, entity, depth + 1)
        elif media_type.startswith(("text/", "message/")) or media_type in text_parts.CARDS:
            text = _text(self._decoded(data, entity), media_type, declared, charset)
            yield Part(media_type, filename, text, charset)
        else:
            yield Part(media_type, filename, None)

    def _of_multipart(
        self, data: bytes, media_type: str, children: list[_Entity], depth: int
    ) -> Iterator[Part]:
        shown = (
            _shown_alternative(data, children) if media_type == "multipart/alternative" else None
        )
        for child in children:
            if media_type == "multipart/digest":
                child.fields.setdefault("content-type", ["message/rfc822"])
            if shown and child is not shown and _is_a_rendering(child.media_type):
                yield Part(child.media_type, "", "")
            else:
                yield from self.parts(data, child, depth)

    def _of_attached(self, data: bytes, entity: _Entity, depth: int) -> Iterator[Part]:
        start, end = entity.start, entity.end
        if entity.encoding in ("base64", "quoted-printable"):
            data = self._decoded(data, entity).replace(b"\r\n", b"\n")
            start, end = 0, len(data)
        attached = _entity(data, start, end)
        yield _plain(without_tags(readable(first(attached.fields, "subject"))))
        yield from self.parts(data, attached, depth)

    def _decoded(self, data: bytes, entity: _Entity) -> bytes:
        content = data[entity.start : min(entity.end, entity.start + self._bytes)]
        self._bytes -= len(content)
        return _transfer_decoded(content, entity.encoding)


def _is_a_rendering(media_type: str) -> bool:
    """Unlike a picture or an invitation, which clients show beside the text."""
    return media_type.startswith(("text/", "multipart/")) and media_type not in text_parts.CARDS


def _shown_alternative(data: bytes, children: list[_Entity]) -> _Entity | None:
    """The one that mail clients show: the last in HTML, or else the last in plain text."""
    shown, best = None, 0
    for child in children:
        media_type = child.media_type
        is_rich = media_type == "text/html" or media_type.startswith("multipart/")
        rank = (
            3 if is_rich else 2 if media_type == "text/plain" else int(_is_a_rendering(media_type))
        )
        if rank >= max(best, 1) and _NOT_BLANK.search(data, child.start, child.end):
            shown, best = child, rank
    return shown


def _text(content: bytes, media_type: str, declared: str, charset: str) -> str:
    if media_type in text_parts.CARDS:
        return text_parts.shown_of_card(decode_labelled(text_parts.unfolded(content), charset))
    if not charset and media_type in HTML and not content.isascii():
        charset = parameter(content[:2000].decode("latin-1"), "charset").lower()
    text = decode_labelled(content, charset)
    if "flowed" in declared.lower() and parameter(declared, "delsp").lower() == "yes":
        return text_parts.rejoined(text)
    return text


def _plain(text: str) -> Part:
    return Part("text/plain", "", text)


def _entity(data: bytes, start: int, end: int) -> _Entity:
    fields, body = split_header(data, start, end, limits.PART_HEADER_BYTES)
    has_header = not fields or any(map(is_field_name, fields))
    return _Entity(fields, body, end) if has_header else _Entity({}, start, end)


def _children(data: bytes, entity: _Entity, most: int) -> list[_Entity]:
    boundary = parameter(first(entity.fields, "content-type"), "boundary")
    sections = _sections(data, boundary, entity.start, entity.end)
    return [_entity(data, *section) for section in sections[:most]]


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
