"""Fisher's method: how unlikely so many telling features are by chance."""

import math

from sqlalchemy import Subquery

from nbstore.classifiers.method import Method, Scores, Sums, Weights, over_feature
from nbstore.classifiers.naive_bayes import unseen_weight, weighted_probability


def log_chi_squared_tails(m: float, n: int) -> tuple[float, float]:
    """ln P(X > 2m) and ln P(X ≤ 2m), for X chi-squared with 2n degrees of freedom.

    The first is the sum of the Poisson terms e^-m · m^i / i! below n, the second of the rest. The
    smaller is summed from its largest term, as a series from e^-m is zero once m passes 745.
    """
    if m <= 0 or n == 0:
        return 0.0, -math.inf
    upper = m >= n
    start = i = n - 1 if upper else n
    total = term = 1.0
    while term > 1e-17:
        if upper:
            term *= i / m
            i -= 1
        else:
            i += 1
            term *= m / i
        total += term
    smaller = start * math.log(m) - m - math.lgamma(start + 1) + math.log(total)
    larger = math.log1p(-math.exp(smaller))
    return (smaller, larger) if upper else (larger, smaller)


class FisherMethod(Method):
    """The chi-squared survival function of −2·Σ ln w(q), with two degrees of freedom a feature.

    q is the category's rate d/N over the sum of that rate in all categories. The highest score
    above its category's minimum wins.
    """

    name = "fisher"

    @staticmethod
    def query(counts: Subquery) -> Weights:
        rate = counts.c.documents / counts.c.category_documents
        return weighted_probability(counts, rate / over_feature(rate, counts))

    def combine(self, sums: Sums) -> Scores:
        unseen = unseen_weight(self, sums)
        logs = [unseen + known for known in self.evidence(sums)]
        return Scores([math.exp(log_chi_squared_tails(-x, sums.features)[0]) for x in logs], logs)

    def decide(self, scores: Scores, leader: int, sums: Sums) -> int | str:
        passing = [
            i for i, least in enumerate(self.cutoffs) if not least or scores.values[i] > least
        ]
        if not passing:
            return "no score is above its category's minimum"
        return max(passing, key=scores.logs.__getitem__)
