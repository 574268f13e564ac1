"""Fisher's method: how unlikely so many telling features are by chance."""

import math

from nbstore.classifiers.formulas import Columns, Counts, Number, Weights
from nbstore.classifiers.method import Method, Scores, Sums
from nbstore.classifiers.naive_bayes import unseen_weight, weighted_probability


def chi_squared_survival(m: float, n: int) -> float:
    """P(X > 2m) for X chi-squared with 2n degrees of freedom.

    That is the sum of the Poisson terms e^-m · m^i / i! below n, or one minus the sum of the rest.
    The smaller sum is taken, from its largest term: a series from e^-m is zero once m passes 745.
    """
    if m <= 0 or n == 0:
        return 1.0
    below = m >= n
    start = i = n - 1 if below else n
    total = term = 1.0
    while term > 1e-17:
        if below:
            term *= i / m
            i -= 1
        else:
            i += 1
            term *= m / i
        total += term
    smaller = total * math.exp(start * math.log(m) - m - math.lgamma(start + 1))
    return smaller if below else 1 - smaller


def fisher_weights(counts: Counts) -> Weights:
    def rate(row: Columns) -> Number:
        return row.documents / row.category_documents

    row = counts.with_feature(
        lambda row, total: {"seen": total(row.documents), "rates": total(rate(row))}
    )
    return weighted_probability(counts, row, rate(row) / row.rates)


class Fisher(Method):
    """The chi-squared survival function of −2·Σ ln w(q), with two degrees of freedom a feature.

    q is the category's rate d/N over the sum of that rate in all categories. The highest score
    above its category's minimum wins.
    """

    formulas = (fisher_weights,)

    def combine(self, sums: Sums) -> Scores:
        unseen = unseen_weight(self, sums)
        logs = [unseen + known for known in self.evidence(sums)]
        return Scores([chi_squared_survival(-x, sums.features) for x in logs], logs)

    def decide(self, scores: Scores, leader: int) -> int | str:
        minimums = map(self.cutoff, range(len(self.names)))
        passing = [i for i, least in enumerate(minimums) if not least or scores.values[i] > least]
        if not passing:
            return "no score is above its category's minimum"
        return max(passing, key=scores.logs.__getitem__)
