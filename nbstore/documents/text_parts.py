"""The text that a reader gets from a part that is not HTML."""

import re

CARDS = frozenset(
    {"text/calendar", "application/ics", "text/x-vcalendar", "text/vcard", "text/x-vcard"}
)
_FOLD = re.compile(rb"\r?\n[ \t]")
_SHOWN_PROPERTY = re.compile(
    r'^(?:SUMMARY|DESCRIPTION|LOCATION|COMMENT|URL|FN|ORG|TITLE|NOTE)(?:;(?:"[^"\n]*+"|[^":\n])*+)?:(.*)',
    re.IGNORECASE | re.MULTILINE,
)
_SOFT_BREAK = re.compile(r"(?<!^--) \r?\n>* ?", re.MULTILINE)
_ARMOUR = re.compile(
    r"(?:[A-Za-z0-9+/]{60,}+=*[\s>]+)++(?:(?:[A-Za-z0-9+/=]++[\s>]+){1,2}?(?=-----))?"
)


def unfolded(card: bytes) -> bytes:
    """A calendar or a contact with its long lines whole. They may be cut within a character."""
    return _FOLD.sub(b"", card)


def shown_of_card(card: str) -> str:
    return re.sub(r"\\[nN]", "\n", "\n".join(_SHOWN_PROPERTY.findall(card)))


def rejoined(flowed: str) -> str:
    """Text in `format=flowed; delsp=yes`, whose lines may end within a word (RFC 3676)."""
    return _SOFT_BREAK.sub("", flowed)


def without_armour(text: str) -> str:
    """Less the base64 of signatures, keys and encrypted blocks."""
    has_armour = "-----" in text and ("-----BEGIN " in text or "-----begin " in text)
    return _ARMOUR.sub("", text) if has_armour else text
