"""What an HTML element's attributes and a style sheet do to the visibility of text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from html import unescape
from typing import NamedTuple

WHITE, TRANSPARENT = "ffffff", "transparent"

_ATTRIBUTE = re.compile(r"""([^\s/="']+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*)))?""")
_STYLING = re.compile("style|color|hidden|background|size|text=")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_PROPERTY = re.compile(
    r"(?:\A|;)(display|visibility|opacity|overflow|(?:max-)?(?:height|width)|left|top|position|float"
    r"|text-indent|font(?:-size)?|color|background(?:-color|-image)?):([^;!]+)(!?)"
)
_ZERO = re.compile(r"0*\.?0+(?:[a-z%]*)")
_FAR_LEFT = re.compile(r"-\d{4}")
_SIMPLE_SELECTOR = re.compile(r"(?:(?:html|body)\s+)*(\*|[a-z][a-z0-9]*)?([.#][\w-]+)?")
_LAST_OF_SELECTOR = re.compile(r"(\*|[a-z][a-z0-9]*)?([.#][\w-]+)?")
_EVERY_SCREEN = re.compile(r"\s*@media\s+(?:only\s+)?(?:all|screen)\s*")
_SPELLINGS = {
    "white": WHITE,
    "fff": WHITE,
    "rgb(255,255,255)": WHITE,
    "black": "000000",
    "000": "000000",
}
_ATTRIBUTE_CHARACTERS, _SHEET_CHARACTERS, _RULES_OF_A_NAME = 3000, 500_000, 20
# How strongly a declaration holds. Of equals the later one wins.
_TAG, _CLASS, _ID, _INLINE, _IMPORTANT = 1, 10, 100, 1000, 10_000


Tag = tuple[str, str]  # a name, and the text of the attributes


class Looks(NamedTuple):
    """How an element's text looks. None means that it is as in the element around it."""

    is_gone: bool = False
    is_invisible: bool | None = None
    is_tiny: bool | None = None
    colour: str | None = None
    background: str | None = None
    is_apart: bool = False  # from the words around it, whatever its tag


class _Declaration(NamedTuple):
    strength: int
    position: int
    tag: str  # to which it is limited, or ""
    property: str
    value: str


class Sheet:
    """A page's style sheet. Only a rule that names one tag, class or id, and holds on every
    screen, can hide text. Any rule can show it, so that no visible text is lost."""

    def __init__(self, text: str) -> None:
        self._rules: dict[str, list[_Declaration]] = defaultdict(list)
        # Colours prove nothing if a rule that we cannot follow sets one.
        self.has_unknown_colours = False
        for position, (selector, block, is_certain) in enumerate(_rules_in(text)):
            if declared := _declarations(block):
                self._add(position, selector.strip(), declared, is_certain)

    def _add(
        self, position: int, selector: str, declared: list[tuple[str, ...]], is_certain: bool
    ) -> None:
        simple = _SIMPLE_SELECTOR.fullmatch(selector)
        last = simple or _LAST_OF_SELECTOR.match(re.split(r"[\s>+~]", selector)[-1])
        assert last is not None
        tag, name = (last[1] or "").strip("*"), last[2] or ""
        strength = _ID * selector.count("#") + _CLASS * selector.count(".") + _TAG * bool(tag)
        for property, value, important in declared:
            if not (simple and is_certain):
                self.has_unknown_colours |= property.startswith("background") or (
                    property == "color" and tag != "a"
                )
                if property.startswith(("background", "color")) or _hides(property, value):
                    continue
            rules = self._rules[name or tag]
            rules.append(
                _Declaration(
                    strength + _IMPORTANT * bool(important), position, tag, property, value
                )
            )
            del rules[:-_RULES_OF_A_NAME]

    def looks(self, tags: Iterable[Tag]) -> dict[Tag, Looks]:
        """The looks of those elements that have any of their own."""
        if self._rules:
            found = {tag: self._with_rules(*tag) for tag in tags}
        else:
            found = {tag: _inline_looks(tag[1]) for tag in tags}
        return {tag: looks for tag, looks in found.items() if looks}

    def _with_rules(self, tag: str, attributes: str) -> Looks | None:
        values = _attributes(attributes)
        names = [
            "",
            tag,
            f"#{values.get('id')}",
            *(f".{c}" for c in values.get("class", "").split()),
        ]
        rules = [r for name in names for r in self._rules.get(name, ()) if r.tag in ("", tag)]
        if not rules:
            return _inline_looks(attributes)
        for property, value, important in _declarations(values.get("style", "")):
            rules.append(
                _Declaration(_INLINE + _IMPORTANT * bool(important), 0, "", property, value)
            )
        rules.sort(key=lambda rule: rule[:2])
        return _looks({rule.property: rule.value for rule in rules}, values)


def _rules_in(sheet: str) -> Iterator[tuple[str, str, bool]]:
    """Each selector, its block, and whether it holds on every screen."""
    sheet = _COMMENT.sub("", sheet[:_SHEET_CHARACTERS])
    opened: list[str] = []
    for before, brace in re.findall(r"([^{}]*)([{}]|\Z)", sheet):
        if brace == "{":
            opened.append(before.rpartition(";")[2])
        elif opened:
            selectors = opened.pop()
            is_certain = len(opened) < 2 and all(map(_EVERY_SCREEN.fullmatch, opened))
            if "@" not in selectors:
                yield from ((each, before, is_certain) for each in selectors.split(",", 200))


@lru_cache(maxsize=2048)  # mail repeats its templates
def _declarations(block: str) -> list[tuple[str, ...]]:
    """Each property that bears on visibility, with its value, and "!" if that is important."""
    block = block[:_ATTRIBUTE_CHARACTERS]
    return _PROPERTY.findall("".join((_COMMENT.sub("", block) if "/*" in block else block).split()))


@lru_cache(maxsize=2048)
def _attributes(attributes: str) -> dict[str, str]:
    found = reversed(_ATTRIBUTE.findall(attributes[:_ATTRIBUTE_CHARACTERS]))  # the first one counts
    return {name: unescape(double or single or bare) for name, double, single, bare in found}


@lru_cache(maxsize=2048)
def _inline_looks(attributes: str) -> Looks | None:
    if not _STYLING.search(attributes):
        return None
    values = _attributes(attributes)
    declared = sorted(_declarations(values.get("style", "")), key=lambda each: each[2])
    return _looks({property: value for property, value, _ in declared}, values)


def _hides(property: str, value: str) -> bool:
    looks = _looks({"overflow": "hidden", "position": "absolute", property: value}, {})
    return bool(looks.is_gone or looks.is_invisible or looks.is_tiny) or property == "overflow"


def _looks(css: dict[str, str], attributes: dict[str, str]) -> Looks:
    get = css.get
    sides = "height", "width", "max-height", "max-width"
    offsets = (
        ("text-indent",)
        if get("position", "static") == "static"
        else ("text-indent", "left", "top")
    )
    is_gone = (
        get("display", "none" if "hidden" in attributes else "") == "none"
        or _is_zero(get("opacity"))
        or (get("overflow") == "hidden" and any(_is_zero(get(side)) for side in sides))
        or any(_FAR_LEFT.match(get(offset, "")) for offset in offsets)
    )
    size = get("font-size") or get("font") or attributes.get("size")
    background = get("background-image") or get("background-color") or get("background")
    return Looks(
        is_gone,
        {"hidden": True, "collapse": True, "visible": False}.get(get("visibility", "")),
        None if size is None else "font-size" in css and (_is_zero(size) or size in ("1px", "1pt")),
        _spelled(get("color") or attributes.get("color") or attributes.get("text")),
        _spelled(background or attributes.get("background") or attributes.get("bgcolor")),
        get("display") == "block" or get("float") in ("left", "right"),
    )


def _is_zero(value: str | None) -> bool:
    return value is not None and _ZERO.fullmatch(value[:20]) is not None


def _spelled(colour: str | None) -> str | None:
    if not colour or colour == "inherit":
        return None
    colour = colour.strip().lstrip("#")
    return _SPELLINGS.get(colour, colour)
