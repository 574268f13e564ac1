"""From what became of each document to the figures that people compare."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from nbstore.evaluation.trials import Judged
from nbstore.names import UNSURE
from nbstore.roles import Roles

Point = tuple[float, float]
BINS = 20


@dataclass(frozen=True)
class CategoryMetrics:
    """By verdict, so an unsure document lowers recall. A share of no documents is None."""

    documents: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Metrics:
    """How one method did.

    `accuracy` counts the leader, sure or not; `sure_accuracy` counts only the sure verdicts.
    `confusion[label][verdict]` is a number of documents, where the verdict may be "unsure".
    `histograms` and `roc` set one category against the other, or with more than two, the right
    leaders against the wrong ones.
    """

    accuracy: float
    unsure: float
    sure_accuracy: float | None
    one_minus_auc: float | None
    categories: dict[str, CategoryMetrics]
    confusion: dict[str, Counter[str]]
    histograms: dict[str, list[int]]
    roc: list[Point]


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def roc_curve(ranked: Iterable[tuple[Any, bool]]) -> list[Point]:
    """False and true positive rates for pairs of a rank and whether it is a positive's.

    Equal ranks make one diagonal step, so a tie counts as half. Empty unless both kinds occur.
    """
    false, true, steps = 0, 0, [(0, 0)]
    for _, tied in groupby(sorted(ranked, reverse=True), itemgetter(0)):
        for _, is_positive in tied:
            true += is_positive
            false += not is_positive
        steps.append((false, true))
    return [(x / false, y / true) for x, y in steps] if false and true else []


def area_above(curve: Sequence[Point]) -> float:
    return math.fsum((x1 - x0) * (2 - y0 - y1) / 2 for (x0, y0), (x1, y1) in pairwise(curve))


def _thinned(curve: Sequence[Point]) -> list[Point]:
    """A few hundred points that draw the same curve, even on a logarithmic axis."""
    kept: list[Point] = []
    for _, cell in groupby(curve, lambda p: (p[0] and math.log(p[0]) * 20 // 1, p[1] * 200 // 1)):
        first, *others = cell
        kept += [first, *others[-1:]]
    return kept


def measure(judged: Sequence[Judged], names: Sequence[str], roles: Roles) -> Metrics:
    confusion = {name: Counter[str]() for name in names}
    for each in judged:
        confusion[each.label][each.called or UNSURE] += 1
    called = Counter(each.called for each in judged)
    categories = {
        name: CategoryMetrics(
            row.total(), share(row[name], called[name]), share(row[name], row.total())
        )
        for name, row in confusion.items()
    }
    sure_and_right = sum(row[name] for name, row in confusion.items())

    if len(names) == 2:
        positive = roles.spam if roles.spam in names else names[1]
        sides = [*(name for name in names if name != positive), positive]
        signs = ((1 if each.label == positive else -1, each) for each in judged)
        ranked = [((sign * each.gap, sign * each.log_gap), sign > 0) for sign, each in signs]
        scores = [(1 + gap) / 2 for (gap, _), _ in ranked]
    else:
        sides = ["wrong", "right"]
        ranked = [((each.score, each.lead), each.best == each.label) for each in judged]
        scores = [each.score for each in judged]
    histograms = {side: [0] * BINS for side in sides}
    for score, (_, is_positive) in zip(scores, ranked, strict=True):
        histograms[sides[is_positive]][min(int(score * BINS), BINS - 1)] += 1
    curve = roc_curve(ranked)

    return Metrics(
        accuracy=sum(each.best == each.label for each in judged) / len(judged),
        unsure=called[None] / len(judged),
        sure_accuracy=share(sure_and_right, len(judged) - called[None]),
        one_minus_auc=area_above(curve) if curve and len(names) == 2 else None,
        categories=categories,
        confusion=confusion,
        histograms=histograms,
        roc=_thinned(curve),
    )
