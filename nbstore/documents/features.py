"""A document to its bag of features."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from nbstore.documents import limits
from nbstore.documents.mail import Mail
from nbstore.documents.mail_features import mail_features
from nbstore.documents.words import is_unspaced, words
from nbstore.errors import DocumentError, UsageError

# Raise this when the same document would give other features: an import then replaces them.
EXTRACTOR_VERSION = 1

_SLICE = 100_000
_GAP = re.compile("[ \n,。，]")

Bag = dict[str, int]
Document = str | Mail | Iterable[str] | Mapping[str, int]


@dataclass(frozen=True)
class FeatureSettings:
    """The settings that shape words. A caller's own features are never changed by them."""

    min_length: int = 1
    max_length: int = 40
    digits: bool = True
    stop_words: tuple[str, ...] = ()
    lemmatize: str = ""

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
        return self == FeatureSettings(max_length=max(self.max_length, 3))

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


def extract(document: Document, settings: FeatureSettings) -> Bag:
    """Each feature of a document, with how often it occurs."""
    return extract_many([document], settings)[0]


def extract_many(documents: Sequence[Document], settings: FeatureSettings) -> list[Bag]:
    mails = [each for each in documents if isinstance(each, Mail) and each.text is None]
    of_mails = iter(mail_features(mails, settings.count_words) if mails else ())
    bags: list[Bag] = []
    for document in documents:
        if isinstance(document, str):
            bags.append(_capped(settings.count_words(document)))
        elif not isinstance(document, Mail):
            bags.append(_given(document))
        elif document.text is not None:
            bags.append(_capped(settings.count_words(_visible(document.text))))
        else:
            bags.append(_capped(next(of_mails)))
    return bags


def _capped(bag: Bag) -> Bag:
    return bag if len(bag) <= limits.FEATURES else dict(islice(bag.items(), limits.FEATURES))


def extractor_of(document: Document) -> int:
    """The version of the extractor that reads this document; 0 for the caller's own features."""
    return EXTRACTOR_VERSION if isinstance(document, str | Mail) else 0


def _visible(text: str) -> str:
    if text[:200].lstrip().lower().startswith(("<!doctype html", "<html")):
        from nbstore.documents import html

        return html.read(text).text
    return text


def _given(features: Iterable[str] | Mapping[str, int]) -> Bag:
    if isinstance(features, bytes | bytearray | memoryview) or not isinstance(features, Iterable):
        raise DocumentError(
            f"cannot read {type(features).__name__} as a document; "
            "pass a str, a list of features or Mail(raw_bytes)"
        )
    try:
        bag = Counter(features)
        joined = "".join(bag)
        joined.encode()
    except (TypeError, UnicodeEncodeError):
        raise DocumentError("a feature is not text; pass each as a str of valid Unicode") from None
    if "\0" in joined:
        raise DocumentError("a feature contains NUL, which SQL text cannot hold; remove it")
    if max(map(len, bag), default=0) > limits.FEATURE_CHARACTERS:
        raise DocumentError(
            f"a feature is longer than {limits.FEATURE_CHARACTERS} characters; shorten it"
        )
    if isinstance(features, Mapping) and not all(type(n) is int and n > 0 for n in bag.values()):
        raise DocumentError("a feature's count is not a positive whole number; correct or drop it")
    if len(bag) > limits.FEATURES or bag.total() > limits.TEXT_CHARACTERS:
        raise DocumentError(
            f"a document has more than {limits.FEATURES:,} features or "
            f"{limits.TEXT_CHARACTERS:,} occurrences; split it"
        )
    return bag
