"""The naive Bayes family.

In the formulas, category c has N documents and T occurrences; feature f is in d of its documents,
n times in all; and the vocabulary has V features.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

from nbstore.classifiers.census import Census
from nbstore.classifiers.formulas import Columns, Counts, Number, Weights, ln
from nbstore.classifiers.method import Method, Scores, Sums, normalised
from nbstore.storage import Category, Model


class NaiveBayesMethod(Method):
    """A score is the prior times a product over features. The leader must reach its threshold."""

    def __init__(self, model: Model, census: Census | None) -> None:
        super().__init__(model, census)
        self.formulas = (self.formula,)
        self.alpha: float = self.settings["alpha"]
        self._documents = self.model.documents
        self._start = [self.start(category) for category in self.model.categories]
        self._each = [self.each_known(category) for category in self.model.categories]

    @staticmethod
    @abstractmethod
    def formula(counts: Counts) -> Weights: ...

    def start(self, category: Category) -> float:
        """The log score of a document with no features."""
        if self.settings["prior"] == "uniform":
            return -math.log(len(self.names))
        return math.log(category.documents / self._documents)

    def each_known(self, category: Category) -> float:
        """The part of a known feature's weight that depends on the category alone."""
        return 0.0

    def evidence(self, sums: Sums) -> list[float]:
        shared, known = sums.shared, sums.known
        return [shared + own + known * each for own, each in zip(sums.own, self._each, strict=True)]

    def combine(self, sums: Sums) -> Scores:
        logs = [a + b for a, b in zip(self._start, self.evidence(sums), strict=True)]
        return Scores(normalised(logs), logs)

    def decide(self, scores: Scores, leader: int) -> int | str:
        threshold = self.cutoff(leader) or 1.0
        first, second = sorted(scores.logs, reverse=True)[:2]
        if first - second >= math.log(threshold):
            return leader
        return f"{self.names[leader]} does not reach its threshold of {threshold:g} times the next"


def weighted_probability(counts: Counts, row: Columns, probability: Number) -> Weights:
    """ln w, where w = (s·a + d(f)·p) / (s + d(f)) and d(f), `seen`, is d over all categories.

    Segaran, Programming Collective Intelligence, chapter 6.
    """
    strength = counts.parameter("strength")
    guess = strength * counts.parameter("assumed")
    own = ln(1 + row.seen * probability / guess)
    return Weights(row, row.category, own, shared=ln(guess / (strength + row.seen)))


def unseen_weight(method: Method, sums: Sums) -> float:
    """A feature that was never seen has the assumed probability."""
    return (sums.features - sums.known) * math.log(method.settings["assumed"])


class Weighted(NaiveBayesMethod):
    """The weighted probability of d/N, once for each distinct feature."""

    @staticmethod
    def formula(counts: Counts) -> Weights:
        row = counts.with_feature(lambda row, total: {"seen": total(row.documents)})
        return weighted_probability(counts, row, row.documents / row.category_documents)

    def evidence(self, sums: Sums) -> list[float]:
        unseen = unseen_weight(self, sums)
        return [unseen + known for known in super().evidence(sums)]


class Multinomial(NaiveBayesMethod):
    """(n + α) / (T + αV) for each occurrence. A feature that was never seen is skipped."""

    counts_repeats = True
    counted, total = "occurrences", "occurrences"

    @classmethod
    def formula(cls, counts: Counts) -> Weights:
        row = counts.rows()
        own = ln(1 + getattr(row, cls.counted) / counts.parameter("alpha"))
        return Weights(row, row.category, own)

    def each_known(self, category: Category) -> float:
        return -math.log(getattr(category, self.total) / self.alpha + (self.model.vocabulary or 1))


class Mixed(Multinomial):
    """The multinomial estimate, once for each distinct feature."""

    counts_repeats = False


class Binary(Mixed):
    """Multinomial, with presence in place of occurrences."""

    counted, total = "documents", "presences"


class Bernoulli(NaiveBayesMethod):
    """p = (d + α) / (N + 2α) for each feature present, and 1 − p for each one absent."""

    needs_census = True

    @staticmethod
    def formula(counts: Counts) -> Weights:
        row = counts.with_totals()
        # The odds of p, over those of a feature that the category has not seen.
        alpha, d, total = counts.parameter("alpha"), row.documents, row.category_documents
        own = ln((1 + d / alpha) * (total + alpha) / (total - d + alpha))
        return Weights(row, row.category, own)

    def each_known(self, category: Category) -> float:
        return math.log(self.alpha / (category.documents + self.alpha))

    def start(self, category: Category) -> float:
        assert self.census is not None
        total, alpha = category.documents, self.alpha
        if_none_were_seen = self.model.vocabulary * math.log((total + alpha) / (total + 2 * alpha))
        for_those_seen = self.census.total(category.id, _Absence(total, alpha))
        return super().start(category) + if_none_were_seen + for_those_seen


@dataclass(frozen=True)
class _Absence:
    """ln (1 − p) of a feature in d documents, less that of a feature in none."""

    total: int
    alpha: float

    def __call__(self, d: int) -> float:
        # A row from before a document was left out can have d above N. A change cancels it.
        return math.log((max(self.total - d, 0) + self.alpha) / (self.total + self.alpha))


class Complement(NaiveBayesMethod):
    """One over the multinomial estimate from all other categories, with no prior.

    Rennie and others, Tackling the Poor Assumptions of Naive Bayes Text Classifiers.
    """

    counts_repeats = True

    @staticmethod
    def formula(counts: Counts) -> Weights:
        row = counts.with_feature(lambda row, total: {"total": total(row.occurrences)})
        alpha = counts.parameter("alpha")
        own = ln((row.total + alpha) / (row.total - row.occurrences + alpha))
        return Weights(row, row.category, own, shared=-ln(row.total + alpha))

    def start(self, category: Category) -> float:
        return 0.0

    @cached_property
    def _occurrences(self) -> int:
        return sum(category.occurrences for category in self.model.categories)

    def each_known(self, category: Category) -> float:
        elsewhere = self._occurrences - category.occurrences
        return math.log(elsewhere + self.alpha * (self.model.vocabulary or 1))
