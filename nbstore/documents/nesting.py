"""Which HTML elements are open at each point, as a browser has it even where tags are left out.

No tree is built. The standard's tree building is quadratic in nesting and in attributes, and it
copies unclosed formatting tags: 60 kB of those takes a conforming parser past 2 GB.
"""

from collections import defaultdict
from typing import Generic, TypeVar

State = TypeVar("State")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
BLOCKS = _HEADINGS | _names(
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption "
    "figure footer form header hr li listing main menu nav ol p pre section summary table ul xmp"
)
CELLS = _names("caption td th")
TABLE_FRAME = _names("table tbody tfoot thead tr")
_TABLE_PARTS = CELLS | TABLE_FRAME - {"table"}
_VOID = _names(
    "area base basefont br col embed frame hr image img input link meta param source wbr"
)
# An end tag within one of these closes nothing outside it.
_SCOPES = CELLS | _names("marquee object table template")
_FORMATTING = _names("a b big code em font i nobr s small strike strong tt u")
# These need no end tag: the start of one closes an open one of its group.
_GROUPS = {
    "li": "li",
    "dd": "dd dt",
    "dt": "dd dt",
    "option": "option",
    "a": "a",
    "button": "button",
}
_SCOPE, _BLOCK, _LIST = " scope", " block", " list"  # kinds of element, which no tag is called


class OpenElements(Generic[State]):
    """A stack of elements, each with some state of the caller's.

    A page `has_quirks` if its doctype is old or missing. A paragraph can then hold a table.
    """

    def __init__(self, root: State, *, has_quirks: bool) -> None:
        self._ending_paragraphs = BLOCKS - {"table"} if has_quirks else BLOCKS
        self._stack: list[tuple[tuple[str, ...], State]] = [(("",), root)]
        self._depths: defaultdict[str, list[int]] = defaultdict(lambda: [0])

    @property
    def around_text(self) -> State:
        """That of the element which text goes into. A table takes none outside its cells."""
        (name, *_), state = self._stack[-1]
        return self._stack[self._depth("table") - 1][1] if name in TABLE_FRAME else state

    def parent_for(self, name: str) -> State | None:
        """Close what this start tag closes. Gives its parent's state, unless it opens nothing."""
        if name in self._ending_paragraphs:
            self._close_within("p", _SCOPE)
        if name in _GROUPS:
            for other in _GROUPS[name].split():
                self._close_within(other, _LIST if name in BLOCKS else _SCOPE)
        elif name in _HEADINGS and self._stack[-1][0][0] in _HEADINGS:
            self._close(len(self._stack) - 1)
        elif name == "table" and self._depth("table") > max(map(self._depth, CELLS)):
            self._close(self._depth("table"))
        elif name in _TABLE_PARTS:
            if not self._depth("table"):
                return None
            holders = {"table"} if name not in ("tr", "td", "th") else TABLE_FRAME - {name}
            self._close(max(map(self._depth, holders)) + 1)
            return self._stack[-1][1]
        return None if name in _VOID or name == "head" else self.around_text

    def open(self, name: str, state: State) -> None:
        kinds = _kinds_of(name)
        for kind in kinds:
            self._depths[kind].append(len(self._stack))
        self._stack.append((kinds, state))

    def end(self, name: str) -> None:
        if name in _HEADINGS:
            name = max(_HEADINGS, key=self._depth)
        if name in _TABLE_PARTS or name == "table":
            self._close_within(name, "table")
        elif name not in ("body", "html"):
            reaches_far = name in BLOCKS or name in _FORMATTING or name in _SCOPES
            self._close_within(name, _SCOPE if reaches_far else _BLOCK)

    def _depth(self, kind: str) -> int:
        return self._depths[kind][-1]

    def _close_within(self, name: str, bound: str) -> None:
        if self._depth(name) >= max(self._depth(bound), 1):
            self._close(self._depth(name))

    def _close(self, depth: int) -> None:
        while len(self._stack) > depth:
            for kind in self._stack.pop()[0]:
                self._depths[kind].pop()


def _kinds_of(name: str) -> tuple[str, ...]:
    if name in _SCOPES:
        return name, _SCOPE, _BLOCK, _LIST
    if name in BLOCKS:
        return (name, _BLOCK) if name in ("address", "div", "p") else (name, _BLOCK, _LIST)
    return (name,)
