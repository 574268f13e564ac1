"""The settings that shape a text's words, and counting the words by them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from nbstore.documents import limits
from nbstore.documents.phrases import MOST_WORDS, phrases
from nbstore.documents.words import is_unspaced, words
from nbstore.errors import UsageError

_SLICE = 100_000
_CHARACTERS_OF_A_WORD = 30  # at most, on average
_GAP = re.compile("[ \n,。，]")


@dataclass(frozen=True)
class FeatureSettings:
    """The settings that shape words. A caller's own features are never changed by them."""

    min_length: int = 1
    max_length: int = 40
    digits: bool = True
    stop_words: tuple[str, ...] = ()
    lemmatize: str = ""
    phrases: bool = False

    def count_text(self, text: str) -> Counter[str]:
        """The features of a text or of a message's body: its words first."""
        counts = self.count_words(text)
        if self.phrases:
            first = words(text[: MOST_WORDS * _CHARACTERS_OF_A_WORD])[:MOST_WORDS]
            if not counts.keys() >= set(first):
                first = [w for w in map(self._lemma, filter(self._keeps, first)) if w in counts]
            counts.update(phrases(first))
        return counts

    def count_words(self, text: str) -> Counter[str]:
        counts = Counter(words(text)) if len(text) <= _SLICE else _count_in_slices(text)
        if self._keeps_every_short_word:
            if counts and max(map(len, counts)) > self.max_length:
                for word in [word for word in counts if len(word) > self.max_length]:
                    del counts[word]
            return counts
        shaped: Counter[str] = Counter()
        for word, count in counts.items():
            if self._keeps(word) and (lemma := self._lemma(word)) not in self._stop_set:
                shaped[lemma] += count
        return shaped

    @cached_property
    def _keeps_every_short_word(self) -> bool:
        return self == FeatureSettings(max_length=max(self.max_length, 3), phrases=self.phrases)

    @cached_property
    def _stop_set(self) -> frozenset[str]:
        return frozenset(words(" ".join(self.stop_words)))

    def _keeps(self, word: str) -> bool:
        return (
            (self.min_length <= len(word) <= self.max_length or is_unspaced(word))
            and word not in self._stop_set
            and (self.digits or not any(map(str.isdigit, word)))
        )

    def _lemma(self, word: str) -> str:
        if not self.lemmatize:
            return word
        try:
            import simplemma
        except ImportError:
            raise UsageError(
                "lemmatising needs simplemma; install nbstore with its 'lemmas' extra"
            ) from None
        try:
            return simplemma.lemmatize(word, lang=self.lemmatize).casefold()
        except ValueError:
            raise UsageError(
                f"no lemmas for language {self.lemmatize!r}; use a code such as 'en' or 'de'"
            ) from None


def _count_in_slices(text: str) -> Counter[str]:
    """A long text's words, up to the limits, without a list of them all."""
    counts: Counter[str] = Counter()
    start, room = 0, limits.WORDS
    while start < min(len(text), limits.TEXT_CHARACTERS) and room and len(counts) < limits.FEATURES:
        gap = _GAP.search(text, start + _SLICE // 2, start + _SLICE)
        end = min(gap.end() if gap else start + _SLICE, limits.TEXT_CHARACTERS)
        found = words(text[start:end])[:room]
        counts.update(found)
        start, room = end, room - len(found)
    return counts
