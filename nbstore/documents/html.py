"""HTML as its reader sees it."""

import re
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbstore.documents import limits

_BLOCK_TAG = re.compile(
    r"<(?=/?(?:p|br|t[dhr]|div|li|h[1-6r]|table|center|blockquote|[oud]l|d[dt]|pre|option|img|form"
    r"|caption|section|article|header|footer|aside|nav|main|address|figure|button|textarea)[\s/>])"
)
_TAG = re.compile(r"<[^<>]*>")
_NOT_TEXT_START = re.compile(r"<!--|<(?:style|script)(?=[\s>])")
_NOT_TEXT = ["script", "style", "title", "template", "iframe", "noembed"]

_GONE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|opacity\s*:\s*0(?![.\d]*[1-9])"
    r"|(?:left|top|text-indent)\s*:\s*-\d{4}"
)
_COLLAPSED = re.compile(r"(?<![a-z]-)(?:max-)?(?:height|width)\s*:\s*0(?![.\d]*[1-9])")
_TINY = re.compile(r"font-size\s*:\s*(?:0(?![.\d]*[1-9])|[01](?:\.\d+)?p[xt])")
_COLOUR = re.compile(r"(?<!-)color\s*:([^;!]*)")
_BACKGROUND = re.compile(r"background(?:-color|-image)?\s*:([^;!]*)")
_RULE = re.compile(r"([^{}]*)([{}])")
_SIMPLE_SELECTOR = re.compile(r"[a-z0-9]*[.#][a-z_][a-z0-9_-]*")
_WHITE = "ffffff"
_SPELLINGS = {
    "white": _WHITE,
    "fff": _WHITE,
    "rgb(255,255,255)": _WHITE,
    "black": "000000",
    "000": "000000",
}
# Each of these elements costs a walk up and down the tree, and each selector a search of it.
_INHERITING_ELEMENTS = 200
_SELECTORS = 50
_STYLE_CHARACTERS = 2000


class Page(NamedTuple):
    text: str
    links: list[str]
    has_hidden_text: bool


def read(markup: str) -> Page:
    """The visible text of a page in lower case, and the addresses that it links to or loads."""
    markup, overflow = _within_limit(markup.lower())
    # Only a block breaks a word, so blocks get a space and the text is then joined with none.
    tree = LexborHTMLParser(_BLOCK_TAG.sub(" <", markup).encode(errors="replace"))
    sheet = "".join(node.text() for node in tree.tags("style")) if "<style" in markup else ""
    tree.strip_tags(_NOT_TEXT)
    body = tree.body
    if body is None:
        return Page(overflow, [], False)

    links = [
        node.attrs.get("href") or node.attrs.get("src") or "" for node in body.css("[href],[src]")
    ]
    text = body.text()
    if hidden := _hidden_elements(body, sheet):
        for node in reversed(hidden):
            node.decompose(recursive=False)
        visible = body.text()
        return Page(visible + overflow, links, visible.split() != text.split())
    return Page(text + overflow, links, False)


def _within_limit(markup: str) -> tuple[str, str]:
    """Markup for the parser, whose time is quadratic in nesting, and the bare text of the rest."""
    if markup.count("<") <= limits.HTML_TAGS:
        return markup, ""
    from html import unescape

    kept, position = [], 0
    while start := _NOT_TEXT_START.search(markup, position):
        kept.append(markup[position : start.start()])
        closing = "-->" if start[0] == "<!--" else f"</{start[0][1:]}>"
        end = markup.find(closing, start.end())
        position = len(markup) if end < 0 else end + len(closing)
    markup = "".join(kept) + markup[position:]
    rest = markup.split("<", limits.HTML_TAGS)[limits.HTML_TAGS :]
    if not rest:
        return markup, ""
    overflow = unescape(_TAG.sub("", _BLOCK_TAG.sub(" <", "<" + rest[0])))
    return markup[: -len(rest[0]) - 1], overflow


def _hidden_elements(body: LexborNode, sheet: str) -> list[LexborNode]:
    hidden = {}
    for selector in _hiding_selectors(sheet)[:_SELECTORS]:
        hidden.update({node.mem_id: node for node in body.css(selector)})
    # A style sheet can put any background behind an element, so colours then prove nothing.
    judge_colours = "background" not in sheet
    backgrounds = {_WHITE, "transparent"}
    allowance = _INHERITING_ELEMENTS
    for node in body.css("[style],[hidden],[color],[bgcolor]"):
        attributes = node.attributes
        is_gone, is_tiny, colour, background = _looks(attributes)
        backgrounds.add(background or _WHITE)
        if is_gone:
            hidden[node.mem_id] = node
        elif allowance and (is_tiny or (judge_colours and colour in backgrounds)):
            allowance -= 1
            if _stays_tiny(node) if is_tiny else _blends_in(node, colour):
                hidden[node.mem_id] = node
    hidden.pop(body.mem_id, None)
    return list(hidden.values())


class _Looks(NamedTuple):
    is_gone: bool
    is_tiny: bool
    colour: str
    background: str


def _looks(attributes: dict[str, str | None]) -> _Looks:
    get = attributes.get
    background = get("background") or get("bgcolor") or ""
    style, colour = get("style") or "", get("color") or ""
    return _styled(style[:_STYLE_CHARACTERS], colour[:50], background[:50], "hidden" in attributes)


@lru_cache(maxsize=512)  # a page repeats a few styles many times
def _styled(style: str, colour: str = "", background: str = "", hidden: bool = False) -> _Looks:
    is_gone = hidden or _GONE.search(style) or ("hidden" in style and _COLLAPSED.search(style))
    if found := _COLOUR.search(style):
        colour = found[1]
    if found := _BACKGROUND.search(style):
        background = found[1]
    return _Looks(bool(is_gone), bool(_TINY.search(style)), _spelled(colour), _spelled(background))


def _spelled(colour: str) -> str:
    colour = colour.replace(" ", "").lstrip("#")
    return _SPELLINGS.get(colour, colour)


def _has_below(node: LexborNode, selector: str) -> bool:
    return any(other.mem_id != node.mem_id for other in node.css(selector))


def _stays_tiny(node: LexborNode) -> bool:
    """Layouts set a size of 0 on a frame, and a readable one on the text inside it."""
    return not _has_below(node, '[style*="font"],[size],[class]')


def _blends_in(node: LexborNode, colour: str) -> bool:
    if _has_below(node, '[style*="color"],[style*="background"],[color],[bgcolor],[class],a'):
        return False
    around: LexborNode | None = node
    while around is not None and around.is_element_node:
        background = _looks(around.attributes).background
        if background not in ("", "transparent"):
            return colour in (background, "transparent")
        around = around.parent
    return colour in (_WHITE, "transparent")


def _hiding_selectors(sheet: str) -> list[str]:
    """The classes and ids that a style sheet hides on every screen, so outside any @media."""
    selectors: list[str] = []
    opened: list[str] = []
    for text, brace in _RULE.findall(sheet[: sheet.rfind("}") + 1]):
        if brace == "{":
            opened.append(text)
        elif opened:
            selector = opened.pop().replace("<!--", "")
            if not opened and _styled(text[:_STYLE_CHARACTERS]).is_gone:
                names = map(str.strip, selector.split(","))
                selectors += filter(_SIMPLE_SELECTOR.fullmatch, names)
    return selectors
