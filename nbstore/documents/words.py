"""Text to words, in any script."""

import re
from functools import cache, lru_cache
from operator import add
from unicodedata import category, normalize

# ASCII letters fold, ASCII punctuation becomes a space, and the bytes of other characters pass.
_ASCII_WORDS = bytes(
    code if code > 127 else ord(chr(code).lower() if chr(code).isalnum() else " ")
    for code in range(256)
)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]{0,40}[a-zA-Z]")  # as logs have them
# These scripts are written without spaces. The second line is Thai, Lao, Myanmar and Khmer.
_HAN_AND_KANA = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"
_UNSPACED_ALPHABETS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_EMOJI = (
    range(0x2300, 0x2400),
    range(0x2600, 0x27C0),
    range(0x2B00, 0x2C00),
    range(0x1F000, 0x1FB00),
)
# A mark that has not combined with its Latin, Greek or Cyrillic letter only disguises the word.
_STRAY_MARKS = re.compile(r"(?<=[0-9a-z\xa1-\u052f])[^\w\s]+")
# Unicode normalisation is quadratic in a run of combining marks.
_NORMALISED_AT_ONCE = 500
_LONGEST_REMEMBERED = 16


class _Letters(dict[int, int | str | None]):
    """A translation table that keeps letters, digits and marks, sets each emoji apart as a word,
    and drops invisible characters."""

    def __missing__(self, code: int) -> int | str | None:
        kind = category(chr(code))
        kept: int | str | None
        if kind == "Cf" or code == 0x34F or 0xFE00 <= code <= 0xFE0F:
            kept = None
        elif kind in ("So", "Cn") and any(code in block for block in _EMOJI):
            kept = f" {chr(code)} "
        else:
            kept = code if kind[0] in "LMN" else ord(" ")
        if len(self) < 50_000:
            self[code] = kept
        return kept


_LETTERS = _Letters()


def words(text: str) -> list[str]:
    """The case-folded words of a text, in order and with repeats."""
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    chunks = text.encode(errors="replace").translate(_ASCII_WORDS).decode().split()
    if text.isascii():
        return chunks
    found: list[str] = []
    for chunk in chunks:
        if chunk.isascii():
            found.append(chunk)
        elif len(chunk) <= _LONGEST_REMEMBERED:
            found += _remembered_words(chunk)
        else:
            found += _unicode_words(chunk)
    return found


def is_unspaced(word: str) -> bool:
    """Whether this is a piece of a script without spaces, whose length is not a word's length."""
    return word >= "\u0e00" and _unspaced_run().match(word) is not None


@cache
def _unspaced_run() -> re.Pattern[str]:
    return re.compile(f"([{_HAN_AND_KANA}]+)|([{_UNSPACED_ALPHABETS}]+)")


def _unicode_words(chunk: str) -> list[str]:
    """The words of a text that has no ASCII punctuation and no white space."""
    letters = _folded(chunk)
    if not letters.isalnum():
        size, letters = len(letters), letters.translate(_LETTERS)
        if len(letters) != size:  # an invisible character may have kept an accent from its letter
            letters = _folded(letters)
        letters = _STRAY_MARKS.sub("", letters)
    if max(letters, default="") < "\u0e00":
        return letters.split()
    found: list[str] = []
    pieces = _unspaced_run().split(letters)
    for spaced, han, alphabet in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        found += spaced.split()
        if han:
            # Chinese reviews, 400 learned: characters get 71% right, pairs 73%, both 74%.
            found += han
            found += map(add, han, han[1:])
        else:
            # One letter of an alphabet says little, so Thai and its neighbours go by threes.
            found += [alphabet[i : i + 3] for i in range(max(len(alphabet) - 2, 1))]
    return found + pieces[-1].split()


_remembered_words = lru_cache(maxsize=8192)(_unicode_words)


def _folded(text: str) -> str:
    if len(text) <= _NORMALISED_AT_ONCE:
        return normalize("NFKC", normalize("NFKC", text).casefold())
    starts = range(0, len(text), _NORMALISED_AT_ONCE)
    return "".join(_folded(text[start : start + _NORMALISED_AT_ONCE]) for start in starts)
