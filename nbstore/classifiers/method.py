"""What every method is made of."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from nbstore.classifiers.evidence import Evidence, Histograms
from nbstore.classifiers.expressions import Number
from nbstore.settings import Settings
from nbstore.storage.model import Model


class Weights(NamedTuple):
    """The columns of a method's query.

    A row adds `own` to one sum: a category's, named by its id, or one of the method's private
    sums, named -1, -2 and so on. `shared` is the same on all rows of a feature, and is added once.
    """

    feature: Number
    sum: Number
    own: Number
    shared: Number | None = None


WeightsQuery = Callable[[Evidence], Weights]


class Sums(NamedTuple):
    """`Weights` summed over one document. `own` is in the order of the model's categories."""

    features: int
    known: int
    shared: float
    own: list[float]
    private: list[float]


class Scores(NamedTuple):
    """`logs` keep the order where `values` have all reached 0 or 1."""

    values: list[float]
    logs: list[float]


class Method(ABC):
    """One method, for one generation of one model."""

    name: ClassVar[str]
    # Only the first may have `shared` weights.
    queries: tuple[WeightsQuery, ...]
    private_sums: ClassVar[int] = 0
    counts_repeats: ClassVar[bool] = False
    needs_histograms: ClassVar[bool] = False

    def __init__(self, model: Model, histograms: Histograms) -> None:
        self.model = model
        self.settings: Settings = model.settings
        self.names = [category.name for category in model.categories]
        self.cutoffs = [self.settings.cutoff(self.name, name) for name in self.names]
        self.parameters: dict[str, float] = {
            key: self.settings[key] for key in ("alpha", "strength", "assumed", "min_count")
        }

    def evidence(self, sums: Sums) -> list[float]:
        """The features' share of each category's log score. It adds up feature by feature."""
        return [sums.shared + own for own in sums.own]

    @abstractmethod
    def combine(self, sums: Sums) -> Scores: ...

    @abstractmethod
    def decide(self, scores: Scores, leader: int) -> int | str:
        """The index of the winning category, or the reason to be unsure."""


def normalised(logs: Sequence[float]) -> list[float]:
    top = max(logs)
    values = [math.exp(value - top) for value in logs]
    total = sum(values)
    return [value / total for value in values]
