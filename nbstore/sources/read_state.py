"""Whether a message on disk has been read, answered, flagged or deleted."""

import os
import re

from nbstore.documents.headers import first
from nbstore.documents.message import Message
from nbstore.sources.evidence import Flag

_MAILDIR = {"S": Flag.READ, "R": Flag.VALUED, "F": Flag.VALUED, "T": Flag.DELETED}
_X_STATUS = {"A": Flag.VALUED, "F": Flag.VALUED, "D": Flag.DELETED}
_MOZILLA = {1: Flag.READ, 2: Flag.VALUED, 4: Flag.VALUED, 8: Flag.DELETED}
_STATE_FIELD = re.compile(rb"\n(?:Status|X-Mozilla-Status):", re.IGNORECASE)


def maildir_letters(name: str) -> str:
    return name.partition(":2,")[2]


def of_letters(letters: str) -> int:
    return sum({flag for letter, flag in _MAILDIR.items() if letter in letters})


def in_maildir(path: str) -> int:
    folder, name = os.path.split(path)
    if ":2," not in name and os.path.basename(folder) == "cur":
        return Flag.READ  # the name has lost its flags, as it does on some disks
    return of_letters(maildir_letters(name))


def has_state(raw: bytes) -> bool:
    """Whether a message in an mbox shows that a client keeps state there."""
    header_end = max(raw.find(b"\n\n", 0, 20_000), raw.find(b"\n\r\n", 0, 20_000))
    return _STATE_FIELD.search(raw, 0, header_end) is not None


def in_header(message: Message) -> int | None:
    """The state as mutt or Thunderbird write it, or None if there is none."""
    fields = message.outer_fields
    if "x-mozilla-status" in fields:
        digits = re.fullmatch(r"\s*([0-9a-fA-F]{4})\s*", first(fields, "x-mozilla-status"))
        bits = int(digits[1], 16) if digits else 0
        return sum({flag for bit, flag in _MOZILLA.items() if bits & bit})
    if "status" in fields:
        more = {flag for letter, flag in _X_STATUS.items() if letter in first(fields, "x-status")}
        return sum(more) + (Flag.READ if "R" in first(fields, "status") else 0)
    return None
