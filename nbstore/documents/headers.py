"""The header block of a message or MIME part, however damaged."""

import binascii
import re
from functools import cache

from nbstore.documents import limits
from nbstore.documents.charsets import decode_labelled

# Values are the raw bytes read as Latin-1, under lower-case names. Stray lines are under "".
Fields = dict[str, list[str]]

_LINE = re.compile(r"(?:([!-9;-~]+)[ \t]*:)?(.*(?:\n[ \t].*)*)\n")
_FIRST_LINE = re.compile(rb"[!-9;-~]{1,200}[ \t]*:|[ \t]")
_ENCODED_WORD = re.compile(
    r"=\?([^?\s*]*)(?:\*[\w-]*)?\?([bq])\?([^?]*)\?=(?:\s+(?==\?))?", re.IGNORECASE
)
_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/]", b"", bytes(range(256)))
NAMED_BY_STANDARDS = frozenset(
    {"bcc", "cc", "date", "delivered-to", "from", "in-reply-to", "message-id", "mime-version"}
    | {"newsgroups", "organization", "received", "references", "reply-to", "return-path"}
    | {"sender", "subject", "to", "content-type", "content-transfer-encoding"}
)


def is_field_name(name: str) -> bool:
    """Whether a line that starts so belongs to the header above it, unlike "Note:"."""
    return name in NAMED_BY_STANDARDS or name.startswith(("x-", "content-"))


def split_header(data: bytes, start: int, end: int, limit: int) -> tuple[Fields, int]:
    """The fields at the top of data[start:end], and the offset at which the body starts."""
    if not _FIRST_LINE.match(data, start, end):
        return {}, start + data.startswith(b"\n", start, end)
    end_of_block = min(end, start + limit)
    blank = data.find(b"\n\n", start, end_of_block)
    block = data[start : end_of_block if blank < 0 else blank].decode("latin-1") + "\n"
    lines = _LINE.findall(block)
    fields = _group(lines)
    if "" not in fields:
        return fields, min(end, start + len(block) + 1)

    # A stray line starts the body, unless more of the header follows it.
    last = max((i for i, line in enumerate(lines) if is_field_name(line[0].lower())), default=-1)
    for index, line in enumerate(_LINE.finditer(block)):
        if index > last and not line[1]:
            return _group(lines[:index]), min(end, start + line.start())
    return fields, min(end, start + len(block) + 1)


def _group(lines: list[tuple[str, str]]) -> Fields:
    fields: Fields = {}
    for name, value in lines:
        fields.setdefault(name.lower(), []).append(value)
    return fields


def first(fields: Fields, name: str) -> str:
    """The raw value of the first field of that name, or ""."""
    values = fields.get(name)
    return values[0][: limits.FIELD_CHARACTERS] if values else ""


def parameter(value: str, name: str) -> str:
    """A parameter of a field such as Content-Type, or ""."""
    found = _parameter_pattern(name).search(value)
    return (found[1] or found[2] or "").strip() if found else ""


@cache
def _parameter_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf'{name}\s*=\s*(?:"([^"]*)"|([^;\s">]*))', re.IGNORECASE)


def readable(value: str, charset: str = "") -> str:
    """A raw value as text: raw 8-bit bytes and RFC 2047 encoded words are decoded."""
    if not value.isascii() or "\x1b" in value:
        value = decode_labelled(value.encode("latin-1"), charset)
    return with_words_decoded(value)


def with_words_decoded(value: str) -> str:
    if "=?" not in value:
        return value

    # Senders cut a character across two words, so neighbours are joined before they are decoded.
    pieces: list[tuple[str | None, bytearray]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        if word.start() > position:
            pieces.append(
                (None, bytearray(value[position : word.start()].encode(errors="replace")))
            )
        label, payload = word[1].lower(), word[3].encode(errors="replace")
        if not pieces or pieces[-1][0] != label:
            pieces.append((label, bytearray()))
        is_base64 = word[2] in "bB"
        pieces[-1][1].extend(
            lenient_base64(payload) if is_base64 else binascii.a2b_qp(payload, header=True)
        )
        position = word.end()
    texts = (decode_labelled(bytes(data), label or "utf-8") for label, data in pieces)
    return "".join(texts) + value[position:]


def lenient_base64(data: bytes) -> bytes:
    """Whatever can be decoded, despite stray characters and missing or repeated padding."""
    runs = (run.translate(None, _NOT_BASE64) for run in data.split(b"=", 100_000) if run)
    return b"".join(
        binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs
    )
