"""HTML as its reader sees it, in one pass.

No tree is built. The standard's tree building is quadratic in nesting and in attributes, and it
copies unclosed formatting tags: 60 kB of those takes a conforming parser past 2 GB.
"""

import re
from collections import defaultdict
from functools import lru_cache
from html import unescape
from itertools import repeat
from typing import NamedTuple

from nbstore.documents import limits
from nbstore.documents.styles import TRANSPARENT, WHITE, Looks, Sheet

# Every branch ends at the end of the text if it must, so none is ever tried twice.
_MARKUP = re.compile(
    r"""<(?:
        !--(?:-?>|.*?(?:--!?>|\Z))
      | style(?=[\s>])(.*?)(?:</style[^>]*>?|\Z)
      | script(?=[\s>]).*?(?:</script[^>]*>?|\Z)
      | title(?=[\s>])[^<]*
      | (/?[a-z][^\s/>]*) ([^>=]*(?:=\s*(?:"[^"]*"|'[^']*'|)[^>=]*){0,200}[^>]*) >?
      | [!?/][^>]*>?
    )""",
    re.DOTALL | re.VERBOSE,
)
_TARGET = re.compile(r"""(?:href|src)\s?=\s?["']?([^\s"']{1,400})""")
_BLOCKS = (
    "address article aside blockquote body br button caption center dd div dl dt figure footer "
    "form h1 h2 h3 h4 h5 h6 header hr img li main nav ol option p pre section table td textarea "
    "th tr ul"
)
_BREAKS = {slash + name: " " for name in _BLOCKS.split() for slash in ("", "/")}
_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"}
)
# These need no closing tag: another like it, within the same parent, closes one.
_PARENTS = {"p": "td", "li": "ul", "td": "table", "th": "table", "tr": "table"}


_LINK = Looks(colour="")


class Page(NamedTuple):
    text: str
    links: list[str]
    hidden_text: str


def read(markup: str) -> Page:
    """The visible text of a page in lower case, and the addresses that it links to or loads."""
    # A comment that is never closed ends with its tag, or it would swallow the message.
    closed, end, rest = markup.lower().rpartition("-->")
    pieces = _MARKUP.split(closed + end + rest.replace("<!--", "<!"), limits.HTML_TAGS)
    texts, names, attributes = pieces[::4], pieces[2::4], pieces[3::4]
    if len(names) == limits.HTML_TAGS:
        texts[-1] = ""
    sheet = Sheet("".join(piece.partition(">")[2] for piece in filter(None, pieces[1::4])))
    distinct = dict.fromkeys(filter(None, attributes))
    looks = {each: found for each in distinct if (found := sheet.looks(each))}
    hidden = _take_hidden(texts, names, attributes, looks, sheet) if _may_hide(looks, sheet) else []

    # Only a block breaks a word.
    flow = [""] * (len(texts) + len(names))
    flow[::2], flow[1::2] = texts, map(_BREAKS.get, names, repeat(""))
    links = _TARGET.findall(_unescaped(" ".join(distinct)))
    return Page(_unescaped("".join(flow)), links, _unescaped(" ".join(hidden)))


def _unescaped(text: str) -> str:
    text = text.replace("&nbsp;", " ")
    # Python refuses to read a number of thousands of digits.
    return unescape(re.sub(r"&#0*(\d{0,8})\d*", r"&#\1", text) if "&#" in text else text)


def _may_hide(looks: dict[str, Looks], sheet: Sheet) -> bool:
    backgrounds = {WHITE, TRANSPARENT, *(each.background or WHITE for each in looks.values())}
    return any(
        each.is_gone or each.is_tiny or (each.colour in backgrounds and not sheet.sets_backgrounds)
        for each in looks.values()
    )


def _take_hidden(
    texts: list[str], names: list[str], attributes: list[str], looks: dict[str, Looks], sheet: Sheet
) -> list[str]:
    """Take out the texts that a reader cannot see."""
    found = []
    page = Looks(False, False, "", WHITE)
    opened = [("", page, False)]  # each element's name, looks, and whether its text is hidden
    depths: defaultdict[str, list[int]] = defaultdict(list)

    def close(depth: int) -> None:
        while len(opened) > depth:
            depths[opened.pop()[0]].pop()

    for after, name in enumerate(names, 1):
        if not name or name in _VOID:
            pass
        elif name[0] == "/":
            if same := depths.get(name[1:]):
                close(same[-1])
        else:
            if name in _PARENTS and depths[name][-1:] > depths[_PARENTS[name]][-1:]:
                close(depths[name][-1])
            _, now, is_hidden = opened[-1]
            if own := looks.get(attributes[after - 1], _LINK if name == "a" else None):
                now = _within(now, own)
                blends_in = (
                    now.colour in (now.background, TRANSPARENT) and not sheet.sets_backgrounds
                )
                is_hidden = bool(now.is_gone or now.is_tiny or blends_in)
            depths[name].append(len(opened))
            opened.append((name, now, is_hidden))
        if opened[-1][2] and texts[after].replace("&nbsp;", "").strip():
            found.append(texts[after])
            texts[after] = ""
    return found


@lru_cache(maxsize=1024)
def _within(outer: Looks, own: Looks) -> Looks:
    return Looks(
        outer.is_gone or own.is_gone,
        outer.is_tiny if own.is_tiny is None else own.is_tiny,
        outer.colour if own.colour is None else own.colour,
        outer.background if own.background in (None, TRANSPARENT) else own.background,
    )
