"""What an HTML element's attributes and a style sheet do to the visibility of text."""

import re
from functools import lru_cache
from typing import NamedTuple

WHITE, TRANSPARENT = "ffffff", "transparent"

_ATTRIBUTE = re.compile(r"""([^\s/="']+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*)))?""")
_ZERO = re.compile(r"0*\.?0+(?:[a-z%]*)")
_MAY_HIDE = re.compile("none|hidden|opacity|-\\d{4}")
_FAR_LEFT = re.compile(r"-\d{4}")
_SELECTOR = re.compile(r"[a-z0-9]*([.#][\w-]+)")
_SPELLINGS = {
    "white": WHITE,
    "fff": WHITE,
    "rgb(255,255,255)": WHITE,
    "black": "000000",
    "000": "000000",
}
_ATTRIBUTE_CHARACTERS, _SHEET_CHARACTERS = 3000, 500_000


class Looks(NamedTuple):
    """How an element's text looks. None means that it is as in the element around it."""

    is_gone: bool = False
    is_tiny: bool | None = None
    colour: str | None = None
    background: str | None = None


class Sheet:
    """The rules of a page's style sheet that name one class or id, and hold on every screen."""

    def __init__(self, text: str) -> None:
        text = text[:_SHEET_CHARACTERS]
        # Any rule might colour any element, so colours prove nothing on such a page.
        self.sets_backgrounds = "background" in text
        self._is_empty = not text
        self._hidden: set[str] = set()
        opened: list[str] = []
        for before, brace in re.findall(r"([^{}]*)([{}])", text[: text.rfind("}") + 1]):
            if brace == "{":
                opened.append(before)
            elif opened:
                selectors = opened.pop().replace("<!--", "").split(",")
                if not opened and _MAY_HIDE.search(before) and _declared(before, {}).is_gone:
                    names = (_SELECTOR.fullmatch(selector.strip()) for selector in selectors)
                    self._hidden.update(name[1] for name in names if name)

    def looks(self, attributes: str) -> Looks | None:
        """The looks that a tag's attributes give, or None if they cannot change any."""
        if not (
            "style" in attributes
            or "color" in attributes
            or "hidden" in attributes
            or "background" in attributes
            or (not self._is_empty and ("class" in attributes or "id=" in attributes))
        ):
            return None
        looks, names = _inline(attributes[:_ATTRIBUTE_CHARACTERS])
        if self._is_empty or not names:
            return looks
        is_gone = looks.is_gone or not self._hidden.isdisjoint(names)
        # A class may well set a readable size and colour.
        return Looks(is_gone, bool(looks.is_tiny), looks.colour or "", looks.background)


@lru_cache(maxsize=2048)  # mail repeats its templates
def _inline(attributes: str) -> tuple[Looks, list[str]]:
    """The looks that some attributes declare, and the selectors that name their element."""
    found = _ATTRIBUTE.findall(attributes)
    values = {name: double or single or bare for name, double, single, bare in found}
    names = [f".{name}" for name in values.get("class", "").split()]
    if "id" in values:
        names.append(f"#{values['id']}")
    return _declared(values.get("style", ""), values), names


def _declared(style: str, attributes: dict[str, str]) -> Looks:
    declarations = "".join(style.split()).replace("!important", "").split(";")
    css = {name: value for name, _, value in (part.partition(":") for part in declarations)}
    get = css.get
    is_gone = (
        "hidden" in attributes
        or get("display") == "none"
        or get("visibility") == "hidden"
        or _is_zero(get("opacity"))
        or (
            get("overflow") == "hidden"
            and any(_is_zero(get(side)) for side in ("height", "width", "max-height", "max-width"))
        )
        or (
            ":-" in style.replace(" ", "")
            and any(_FAR_LEFT.match(get(side, "")) for side in ("left", "top", "text-indent"))
        )
    )
    size = get("font-size") or get("font") or attributes.get("size")
    background = get("background-image") or get("background-color") or get("background")
    return Looks(
        is_gone,
        None if size is None else "font-size" in css and (_is_zero(size) or size in ("1px", "1pt")),
        _spelled(get("color") or attributes.get("color")),
        _spelled(background or attributes.get("background") or attributes.get("bgcolor")),
    )


def _is_zero(value: str | None) -> bool:
    return value is not None and _ZERO.fullmatch(value[:20]) is not None


def _spelled(colour: str | None) -> str | None:
    if not colour:
        return None
    colour = colour.strip().lstrip("#")
    return _SPELLINGS.get(colour, colour)
