"""HTML as its reader sees it, in one pass."""

import re
from functools import lru_cache
from html import unescape
from itertools import repeat
from typing import NamedTuple

from nbstore.documents import limits
from nbstore.documents.nesting import BLOCKS, CELLS, TABLE_FRAME, OpenElements
from nbstore.documents.styles import TRANSPARENT, WHITE, Looks, Sheet, Tag

# Every branch ends at the end of the text if it must, so none is ever tried twice.
_MARKUP = re.compile(
    r"""<(?:
        !--(?:-?>|.*?(?:--!?>|\Z))
      | (?=[sint])(style|script|title|iframe|noframes|noembed)(?=[\s/>])
        (.*?) (?:</\1(?=[\s/>])[^>]*>?|\Z)
      | (/?[a-z][^\s/>]*) ([^>=]*(?:=\s*(?:"[^"]*"|'[^']*'|)[^>=]*){0,200}[^>]*) >?
      | [!?/][^>]*>?
    )""",
    re.DOTALL | re.VERBOSE,
)
_PIECES = _MARKUP.groups + 1
_DOCTYPE = re.compile(r'\s*<!doctype html(?:\s*>|[^>]{0,100}"http)', re.IGNORECASE)
_TARGET = re.compile(r"""(?:href|src)\s?=\s?["']?([^\s"']{1,2000})""")
_APART = BLOCKS | CELLS | TABLE_FRAME | {"br", "button", "img", "legend", "option", "textarea"}
_BREAKS = {slash + name: " " for name in _APART for slash in ("", "/")}
_NEVER_SHOWN = frozenset({"audio", "datalist", "dialog", "rp", "template", "video"})
_PLAIN, _PAGE = Looks(), Looks(False, False, False, "", WHITE)


class Page(NamedTuple):
    text: str
    links: list[str]
    hidden_text: str


def read(markup: str) -> Page:
    """The visible text of a page in lower case, and the addresses that it links to or loads."""
    pieces = _MARKUP.split(markup.lower(), limits.HTML_TAGS)
    texts, names, attributes = pieces[::_PIECES], pieces[3::_PIECES], pieces[4::_PIECES]
    if len(names) == limits.HTML_TAGS:
        texts[-1] = ""
    unmarked = zip(
        filter(None, pieces[1::_PIECES]),
        (p for p in pieces[2::_PIECES] if p is not None),
        strict=True,
    )
    sheet = _sheet("".join(text.partition(">")[2] for name, text in unmarked if name == "style"))
    tags = list(zip(names, attributes, strict=True))
    distinct = [tag for tag in dict.fromkeys(tags) if tag[0] and tag[0][0] != "/"]
    looks, breaks = sheet.looks(distinct), list(map(_BREAKS.get, names, repeat("")))
    hidden = []
    if _may_matter(looks, sheet) or not _NEVER_SHOWN.isdisjoint(name for name, _ in distinct):
        elements = OpenElements(_PAGE, has_quirks=not _DOCTYPE.match(markup))
        hidden = _apply_looks(texts, breaks, tags, looks, sheet, elements)

    # Only a block breaks a word.
    flow = [""] * (len(texts) + len(names))
    flow[::2], flow[1::2] = texts, breaks
    links = _TARGET.findall(_unescaped(" ".join([attributes for _, attributes in distinct])))
    return Page(_unescaped("".join(flow)), links, _unescaped(" ".join(hidden)))


_sheet = lru_cache(maxsize=32)(Sheet)


def _unescaped(text: str) -> str:
    text = text.replace("&nbsp;", " ")
    # Python refuses to read a number of thousands of digits.
    return unescape(re.sub(r"&#0*(\d{0,8})\d*", r"&#\1", text) if "&#" in text else text)


def _may_matter(looks: dict[Tag, Looks], sheet: Sheet) -> bool:
    backgrounds = {WHITE, TRANSPARENT, *(each.background or WHITE for each in looks.values())}
    blending = set() if sheet.has_unknown_colours else backgrounds
    return any(
        own.is_gone
        or own.is_invisible
        or own.is_tiny
        or own.colour in blending
        or (own.is_apart and name not in _APART)
        for (name, _), own in looks.items()
    )


def _apply_looks(
    texts: list[str],
    breaks: list[str],
    tags: list[Tag],
    looks: dict[Tag, Looks],
    sheet: Sheet,
    elements: OpenElements[Looks],
) -> list[str]:
    """Take out and return the texts that a reader cannot see, and break words where styles do."""
    found = []
    for at, tag in enumerate(tags):
        name, attributes = tag
        if name and name[0] == "/":
            if elements.around_text.is_apart:
                breaks[at] = " "
            elements.end(name[1:])
        elif name and (outer := elements.parent_for(name)):
            own = looks.get(tag, _PLAIN)
            if name in _NEVER_SHOWN and "open" not in attributes.split():
                own = Looks(is_gone=True)
            if own.is_apart:
                breaks[at] = " "
            elements.open(name, _within(outer, own, name))
        text = texts[at + 1]
        if text and _is_hidden(elements.around_text, sheet) and text.replace("&nbsp;", "").strip():
            found.append(text)
            texts[at + 1] = ""
    return found


def _is_hidden(looks: Looks, sheet: Sheet) -> bool:
    blends_in = looks.colour in (looks.background, TRANSPARENT) and not sheet.has_unknown_colours
    return bool(looks.is_gone or looks.is_invisible or looks.is_tiny or blends_in)


@lru_cache(maxsize=1024)
def _within(outer: Looks, own: Looks, name: str) -> Looks:
    # A link has a colour of its own. In a page with no doctype, so has a table, and a size too.
    colour = "" if name in ("a", "table") else outer.colour
    is_tiny = outer.is_tiny and name != "table"
    return Looks(
        outer.is_gone or own.is_gone,
        outer.is_invisible if own.is_invisible is None else own.is_invisible,
        is_tiny if own.is_tiny is None else own.is_tiny,
        colour if own.colour is None else own.colour,
        outer.background if own.background in (None, TRANSPARENT) else own.background,
        own.is_apart,
    )
