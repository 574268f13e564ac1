"""Text to words, in any script."""

import re
import unicodedata
from collections.abc import Iterator
from operator import add

# ASCII letters fold, ASCII punctuation becomes a space, and the bytes of other characters pass.
_ASCII_WORDS = bytes(
    code if code > 127 else ord(chr(code).lower() if chr(code).isalnum() else " ")
    for code in range(256)
)
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\U00020000-\U000323af"
)
_HAN_OR_KANA = "\u3000"
# Unicode normalisation is quadratic in a run of combining marks.
_NORMALISED_AT_ONCE = 500


class _Letters(dict[int, str | None]):
    """A translation table that keeps letters, digits and marks, and drops invisible characters."""

    def __missing__(self, code: int) -> str | None:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cf" or code == 0x34F or 0xFE00 <= code <= 0xFE0F:
            kept = None
        else:
            kept = character if category[0] in "LMN" else " "
        if len(self) < 50_000:
            self[code] = kept
        return kept


_LETTERS = _Letters()


def words(text: str) -> list[str]:
    """The case-folded words of a text, in order and with repeats."""
    if text.isascii():
        return _split(text)
    found = _split(_BEYOND_ASCII.sub(_letters_only, _folded(text)))
    return [piece for word in found for piece in ((word,) if word.isascii() else _pieces(word))]


def is_unspaced(word: str) -> bool:
    """Whether this is a piece of a script without spaces, whose length is not a word's length."""
    return word >= "\u0e00" and re.match(f"[{_UNSPACED}]", word) is not None


def _split(text: str) -> list[str]:
    return text.encode().translate(_ASCII_WORDS).decode().split()


def _folded(text: str) -> str:
    return re.sub(
        rf"[A-Za-z]?[^\x00-\x7f]{{1,{_NORMALISED_AT_ONCE}}}",
        lambda run: unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", run[0]).casefold()),
        text,
    )


def _letters_only(run: re.Match[str]) -> str:
    return run[0].translate(_LETTERS)


def _pieces(word: str) -> Iterator[str]:
    """The word; or, where a script has no spaces, its characters and pairs of characters."""
    if max(word) < "\u0e00":
        yield word
        return
    for index, run in enumerate(re.split(f"([{_UNSPACED}]+)", word)):
        if index % 2 == 0:
            if run:
                yield run
        elif min(run) >= _HAN_OR_KANA:
            yield from run
            yield from map(add, run, run[1:])
        else:
            # One letter of an alphabet says little, so Thai and its neighbours go by threes.
            yield from map("".join, zip(run, run[1:], run[2:], strict=False)) if run[2:] else (run,)
