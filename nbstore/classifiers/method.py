"""What every method is made of."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import ClassVar, NamedTuple

from nbstore.classifiers.census import Census
from nbstore.classifiers.formulas import Formula
from nbstore.classifiers.verdict import Verdict
from nbstore.methods import METHODS
from nbstore.storage import Model

_TIE = 1e-11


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
    """One method, for one state of one model: formulas for the weights, and how to combine them."""

    formulas: tuple[Formula, ...]  # only the first may have `shared` weights
    private_sums: ClassVar[int] = 0
    counts_repeats: ClassVar[bool] = False
    needs_census: ClassVar[bool] = False
    needs_exact_vocabulary: ClassVar[bool] = True  # which costs a query where there is a base

    def __init__(self, model: Model, census: Census | None) -> None:
        self.model = model if census is None else census.applied_to(model)
        self.census, self.settings = census, model.settings
        self.names = [category.name for category in model.categories]
        self.spam = model.roles.spam
        self.parameters: dict[str, float] = {
            key: self.settings[key] for key in ("alpha", "strength", "assumed", "min_count")
        }

    def cutoff(self, category: int) -> float | None:
        """The stored cut-off of the category at this index."""
        return self.settings.cutoff(self.settings["method"], self.names[category])

    def evidence(self, sums: Sums) -> list[float]:
        """The features' share of each category's log score. It adds up feature by feature."""
        return [sums.shared + own for own in sums.own]

    @abstractmethod
    def combine(self, sums: Sums) -> Scores: ...

    @abstractmethod
    def decide(self, scores: Scores, leader: int) -> int | str:
        """The index of the winning category, or the reason to be unsure."""

    def judge(self, sums: Sums) -> tuple[Verdict, Scores]:
        names, method = self.names, self.settings["method"]
        if not names:
            return Verdict(None, None, {}, method, "the model has learned nothing yet"), Scores(
                [], []
            )
        scores = self.combine(sums)
        # The largest of equals leads, so that rounding cannot make two databases differ.
        least = max(scores.logs) - _TIE
        leaders = [index for index, value in enumerate(scores.logs) if value >= least]
        leaders.sort(key=lambda index: -self.model.categories[index].documents)
        decision: int | str
        if len(names) == 1:
            decision = "the model has learned only one category"
        elif not sums.known:
            decision = "the model knows none of the document's features"
        elif len(leaders) > 1:
            decision = "the leading categories are tied"
        else:
            decision = self.decide(scores, leaders[0])
        category, why = (None, decision) if isinstance(decision, str) else (names[decision], None)
        values = dict(zip(names, scores.values, strict=True))
        return Verdict(
            category, names[leaders[0]], values, method, why, spam_category=self.spam
        ), scores


@cache
def method_class(name: str) -> type[Method]:
    module, _, attribute = METHODS[name].home.rpartition(".")
    found: type[Method] = getattr(import_module(f"nbstore.classifiers.{module}"), attribute)
    return found


def needs_census(model: Model) -> bool:
    return method_class(model.settings["method"]).needs_census or model.settings["min_count"] > 1


def method_for(model: Model, census: Census | None) -> Method:
    return method_class(model.settings["method"])(model, census)


def normalised(logs: Sequence[float]) -> list[float]:
    top = max(logs)
    values = [math.exp(value - top) for value in logs]
    total = sum(values)
    return [value / total for value in values]
