"""`auto`'s form for topics.

A feature gives each category points by how often it was seen there, and counts by how well it
tells categories apart. The gaps between the totals are measured against their noise, which makes
the leader's score about the chance that it is right.

docs/methods.md works an example, and docs/accuracy.md has what each term earns.
"""

import math

from nbstore.classifiers.formulas import Columns, Counts, Number, Total, Weights, ln, sqrt, where
from nbstore.classifiers.method import Sums
from nbstore.storage import Model

SUBJECT_WEIGHT = 2.0  # a subject names the topic
# How much the first sighting in a category is worth; the logarithm damps the later ones.
GAIN = 5.0
# A large category has seen more of everything, so the others get a head start. The floor, as a
# part of an even share, keeps a category of one stray document from winning by it.
HEAD_START, SHARE_FLOOR = 0.35, 0.1
# The noise in a gap has two parts: the spread of all totals, and chance in the features' counts.
# Chance is larger where the model meets many features for the first time.
NOISE_OF_SPREAD, NOISE_OF_CHANCE, NOVELTY_POWER, LEAST_NOVELTY = 0.41, 1.4, 0.85, 0.01
# Short documents among many categories spread their totals more for the same noise.
LENGTH_POWER = 0.1
LARGEST_GAP = 30.0  # so that no score reaches 0 or 1, and long documents keep their ranking


def purity(row: Columns, total: Total) -> Number:
    """1 for a feature of one category only, and 1/K for one spread evenly over K."""
    rate = row.weight / row.category_weight
    return total(rate * rate) / (total(rate) * total(rate))


def support(row: Columns, total: Total) -> Number:
    """A feature that has been seen often is known better."""
    return sqrt(sqrt(total(row.occurrences)))


def brevity(row: Columns, total: Total, mean_weight: Number) -> Number:
    """A feature of short documents says more than one that only long ones get round to."""
    return sqrt(total(row.weight) / mean_weight / total(row.documents))


def topic_weights(counts: Counts) -> Weights:
    """A feature's points in each category, times its importance."""
    mean_weight = counts.parameter("mean_weight")

    def of_feature(row: Columns, total: Total) -> dict[str, Number]:
        importance = purity(row, total) * support(row, total) * brevity(row, total, mean_weight)
        emphasis = where(counts.has_tag(row, "subject"), SUBJECT_WEIGHT, 1.0)
        return {"importance": importance * emphasis, "everywhere": total(row.documents)}

    row = counts.with_feature(of_feature)
    share = row.category_weight / counts.parameter("all_weight")
    sightings = row.weight / mean_weight / sqrt(row.everywhere * share)
    points = ln(1 + GAIN * sightings)
    return Weights(row, row.category, row.importance * points, shared=row.importance)


class TopicForm:
    def __init__(self, model: Model) -> None:
        all_weight, count = model.weight or 1, len(model.categories)
        self.parameters = {"all_weight": all_weight, "mean_weight": model.mean_weight}
        self._head_starts = [
            -HEAD_START * math.log(category.weight / all_weight + SHARE_FLOOR / count)
            for category in model.categories
        ]
        novelty = LEAST_NOVELTY + model.vocabulary / (model.presences or 1)
        self._chance = NOISE_OF_CHANCE * novelty**NOVELTY_POWER
        # Of two totals, the spread is the gap itself and says nothing of its noise.
        length = model.presences / model.documents / count
        self._spread = NOISE_OF_SPREAD * max(0, 1 - 2 / count) * length**LENGTH_POWER

    def totals(self, sums: Sums) -> list[float]:
        pairs = zip(sums.own, self._head_starts, strict=True)
        return [points + sums.shared * head_start for points, head_start in pairs]

    def gaps(self, sums: Sums) -> list[float]:
        """Each category's log score: how far it is behind the leader, in units of noise."""
        totals = self.totals(sums)
        if not sums.shared:
            return totals
        top, mean = max(totals), sum(totals) / len(totals)
        deviation = math.dist(totals, [mean] * len(totals)) / math.sqrt(len(totals))
        noise = self._spread * deviation + self._chance * math.sqrt(sums.shared)
        gaps = ((total - top) / noise for total in totals)
        return [gap / math.hypot(1, gap / LARGEST_GAP) for gap in gaps]
