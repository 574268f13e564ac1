"""The addresses in a field such as From, by RFC 5322's grammar.

The standard library's parser takes ten times as long, and what it makes of a display name that
holds an address depends on the release of Python.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from nbstore.documents.charsets import decode

_MOST = 100
_LONGEST_REMEMBERED = 200
# A quoted string, an escape, a bracket or a separator, an encoded word, or a run of anything else.
_TOKEN = re.compile(
    r'"(?:[^"\\]|\\.)*+"|\\.|[<>(),;:]|=\?[^?\s]*+\?\w\?[^?]*+\?=|[^"\\<>(),;:=]++|.', re.S
)
_ATOM = r'[^\x00-\x20\x7f"<>(),;:@\[\]\\]'
_ADDRESS = re.compile(rf'(?<!{_ATOM})({_ATOM}{{1,64}}+|"[^"]{{1,64}}")@([\w.-]{{0,199}}[^\W_])')


class Mailbox(NamedTuple):
    address: str  # in lower case
    name: str  # what stands around it, with its encoded words as they are


def mailboxes(value: str) -> list[Mailbox]:
    """Those in a field's raw value. An address in a display name or a comment is not one."""
    return _remembered(value) if len(value) <= _LONGEST_REMEMBERED else _parsed(value)


def _parsed(value: str) -> list[Mailbox]:
    return mailboxes_in(value if value.isascii() else decode(value.encode("latin-1")))


def mailboxes_in(value: str) -> list[Mailbox]:
    """The same for text."""
    found: list[Mailbox] = []
    bare, bracketed, comment = "", "", ""
    depth, in_brackets = 0, False
    for token in [*_TOKEN.findall(value), None]:
        if token is None or (token in ",;" and not depth and not in_brackets):
            if address := _ADDRESS.search(bracketed or bare):
                user, host = address[1].strip('"'), address[2]
                name = bare + comment if bracketed else comment
                found.append(Mailbox(f"{user}@{host}".lower(), name))
            bare, bracketed, comment = "", "", ""
        elif token == "(" or depth:
            depth += {"(": 1, ")": -1}.get(token, 0)
            comment += token
        elif token in "<>":
            in_brackets = token == "<"
            bracketed = " " if in_brackets else bracketed
        elif in_brackets:
            bracketed += token
        else:
            bare += token
        if len(found) == _MOST:
            break
    return found


_remembered = lru_cache(maxsize=2048)(_parsed)
