"""The default method, in two forms: spam against the rest, and topics.

Both read `weight`, in which a long document counts for less. Their constants were chosen by
cross-validation on training data; docs/methods.md has the formulas, and docs/accuracy.md how.
"""

import math
from typing import Any

from sqlalchemy import Integer, bindparam, case, func, select

from nbstore.classifiers.evidence import Evidence, Histograms, Total
from nbstore.classifiers.expressions import Number, ln, parameter, sqrt, tagged
from nbstore.classifiers.method import Method, Scores, Sums, Weights, WeightsQuery, normalised
from nbstore.names import spam_among
from nbstore.storage.model import Model

_SPAM_CUTOFF, _HAM_CUTOFF, _TOPIC_CUTOFF = 0.96, 0.8, 0.91
_FEW_DOCUMENTS = 10


def topic_weights(evidence: Evidence) -> Weights:
    """A damped count in each category, times how much the feature tells categories apart."""
    row = evidence.with_feature(_importance).c
    share = row.category_weight / parameter("all_weight")
    damped = row.weight * parameter("scale") / sqrt(share)
    own = row.importance * ln(1 + 5 * damped / row.root)
    return Weights(row.feature, row.category, own, shared=row.importance)


def _importance(row: Any, total: Total) -> dict[str, Number]:
    documents, occurrences = total(row.documents), total(row.occurrences)
    rate = row.weight / row.category_weight
    purity = total(rate * rate) / (total(rate) * total(rate)) - 0.5 / parameter("categories")
    burst = case((occurrences < 4 * documents, occurrences / documents), else_=4.0)
    importance = (
        purity
        * sqrt(total(row.weight) * parameter("scale") * burst / sqrt(documents))
        * case((tagged(row.feature, "subject"), 2.0), else_=1.0)
    )
    return {"importance": importance, "root": sqrt(documents)}


def spam_weights(evidence: Evidence) -> Weights:
    """The log odds of spam, into one of four sums: for or against, in the words or in the rest."""
    counts = evidence.counts()
    is_spam = counts.c.category == bindparam("spam", type_=Integer)
    spam = func.sum(case((is_spam, counts.c.weight), else_=0)) + parameter("spam_guess")
    ham = func.sum(case((is_spam, 0), else_=counts.c.weight)) + parameter("ham_guess")
    ratio = ln(spam / ham * parameter("balance")).label("odds")
    feature, odds = select(counts.c.feature, ratio).group_by(counts.c.feature).subquery().c
    is_word = (
        ~feature.like("%:%")
        | tagged(feature, "start")
        | tagged(feature, "to")
        | tagged(feature, "mime")
    )
    which = case((is_word, -1), else_=-3) - case((odds < 0, 1), else_=0)
    return Weights(
        feature, which, func.abs(odds) / case((tagged(feature, "subject"), 3.0), else_=1.0)
    )


class Topics(Method):
    name = "auto"
    queries: tuple[WeightsQuery, ...] = (topic_weights,)

    def __init__(self, model: Model, histograms: Histograms) -> None:
        super().__init__(model, histograms)
        self.sizes = [category.documents for category in model.categories]
        count = len(self.sizes) or 1
        all_weight = sum(category.weight for category in model.categories) or 1
        presences = sum(category.presences for category in model.categories) or 1
        self.shares = [category.weight / all_weight for category in model.categories]
        # `scale` makes the mean weight of a presence 1.
        self.parameters.update(
            all_weight=all_weight, scale=presences / all_weight, categories=count
        )
        self._size_terms = [0.35 * math.log(share + 0.1 / count) for share in self.shares]

    def evidence(self, sums: Sums) -> list[float]:
        return [
            own - sums.shared * term for own, term in zip(sums.own, self._size_terms, strict=True)
        ]

    def combine(self, sums: Sums) -> Scores:
        logs = self.topic_logs(sums)
        return Scores(normalised(logs), logs)

    def topic_logs(self, sums: Sums) -> list[float]:
        """Each category's gap to the leader, against the spread of all and the leader's size."""
        totals, count = Topics.evidence(self, sums), len(self.sizes)
        top, mean = max(totals), sum(totals) / count
        spread = math.dist(totals, [mean] * count) / math.sqrt(count)
        size = self.sizes[totals.index(top)]
        trust = 1.8 * (size * count / sum(self.sizes)) ** (1 / 8) / (1 + 10 / size) ** (1 / 3)
        sharpness = trust / (
            max(0, 1 - 2 / count) * spread + 5 * math.sqrt(sums.shared) / count + 0.6
        )
        gaps = (sharpness * (total - top) for total in totals)
        return [gap / math.hypot(1, gap / 30) for gap in gaps]  # so no score reaches 0 or 1

    def usual_cutoff(self, category: int) -> float:
        return _TOPIC_CUTOFF

    def decide(self, scores: Scores, leader: int) -> int | str:
        stored = self.cutoffs[leader]
        cutoff = self.usual_cutoff(leader) if stored is None else stored
        if scores.values[leader] > cutoff:
            return leader
        if stored is None and self.sizes[leader] < _FEW_DOCUMENTS:
            return f"the model has learned too few documents of {self.names[leader]} to be sure"
        return f"the score of {self.names[leader]} is not above {cutoff:g}"


class Spam(Topics):
    """Spam against all other categories together, which then share the rest as topics."""

    private_sums = 4

    def __init__(self, model: Model, histograms: Histograms) -> None:
        super().__init__(model, histograms)
        self._spam = self.names.index(spam_among(self.names) or "")
        self._has_topics = len(self.names) > 2
        self.queries = (topic_weights, spam_weights) if self._has_topics else (spam_weights,)

        spam_share = min(max(2 * self.shares[self._spam], 1e-9), 2 - 1e-9)
        ham_share, scale = 2 - spam_share, self.parameters["scale"]
        self.parameters.update(
            spam=model.categories[self._spam].id,
            spam_guess=0.075 * spam_share**0.25 / scale,
            ham_guess=0.075 * ham_share**0.25 / scale,
            balance=ham_share / spam_share,
        )
        self._boosts = spam_share**-0.2, ham_share**-0.2
        spam = self.sizes[self._spam]
        ham = sum(self.sizes) - spam
        # Little or lopsided training flattens every score, so that doubt shows as unsure.
        self._doubt = 0.46 + 1.6 * math.sqrt(1 / ham + 1 / spam) + 0.03 * math.log(spam / ham) ** 2

    def evidence(self, sums: Sums) -> list[float]:
        totals = super().evidence(sums)
        words_for, words_against, rest_for, rest_against = sums.private
        best_other = max(total for index, total in enumerate(totals) if index != self._spam)
        totals[self._spam] = best_other + words_for - words_against + rest_for - rest_against
        return totals

    def combine(self, sums: Sums) -> Scores:
        words_for, words_against, rest_for, rest_against = sums.private
        boost_for, boost_against = self._boosts
        words = math.log((words_for * boost_for + 5) / (words_against * boost_against + 5))
        rest = math.log((rest_for * boost_for + 5) / (rest_against * boost_against + 5))
        odds = (words + 2 * rest if rest_for or rest_against else 1.5 * words) / self._doubt
        log_ham = -math.log1p(math.exp(odds))
        if self._has_topics:
            topics = self.topic_logs(sums)
            del topics[self._spam]
            logs = [log_ham + math.log(share) for share in normalised(topics)]
        else:
            logs = [log_ham]
        logs.insert(self._spam, -math.log1p(math.exp(-odds)))
        return Scores(list(map(math.exp, logs)), logs)

    def usual_cutoff(self, category: int) -> float:
        if category == self._spam:
            return _SPAM_CUTOFF
        return _TOPIC_CUTOFF if self._has_topics else _HAM_CUTOFF


def auto_for(model: Model) -> type[Method]:
    names = [category.name for category in model.categories]
    return Topics if len(names) < 2 or spam_among(names) is None else Spam
