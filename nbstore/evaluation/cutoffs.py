"""What a false alarm is, and the cut-offs that keep false alarms to a wanted rate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from nbstore.errors import UsageError
from nbstore.evaluation.metrics import share
from nbstore.evaluation.trials import Judged
from nbstore.methods import cutoff_key, has_threshold
from nbstore.roles import Roles

# A cut-off is chosen so that the true rate is within the wanted one four times in five.
_CONFIDENCE = NormalDist().inv_cdf(0.8)
_CLEARLY = NormalDist().inv_cdf(0.95)
# The share of spam that a new method may call good mail for sure. Past that it is unsure.
_MISSED_SPAM = 0.01
_LARGEST_LEAD = 700.0  # a threshold is e to this power, and has to fit a float


def _poisson_limit(count: int, z: float) -> float:
    """Byar's approximation: the upper limit for `count - 1` events, or with -z the lower limit
    for `count` of them."""
    return count * (1 - 1 / (9 * count) + z / (3 * math.sqrt(count))) ** 3


@dataclass(frozen=True)
class Rates:
    """`false_alarms` out of `chances`, with the shares of documents `caught` and left `unsure`."""

    false_alarms: int
    chances: int
    false_alarm_rate: float | None
    caught: float
    unsure: float
    accuracy: float


class Goal(ABC):
    """A wanted false-alarm rate, and what is to be caught within it."""

    usual_rate: float
    false_alarm: str
    caught: str
    chances: str

    def __init__(self, names: Sequence[str], rate: float | None) -> None:
        self.names, self.rate = names, rate or self.usual_rate
        self.needed = math.ceil(_poisson_limit(1, _CONFIDENCE) / self.rate)

    @abstractmethod
    def is_at_risk(self, judged: Judged) -> bool:
        """Whether a false alarm could befall this document."""

    @abstractmethod
    def is_wanted(self, judged: Judged) -> bool:
        """Whether this document is one to catch."""

    @abstractmethod
    def guards(self, category: str | None) -> bool:
        """Whether a wrong verdict of this category is a false alarm."""

    @abstractmethod
    def _chances(self, at_risk: int, sure: int) -> int:
        """What the number of false alarms is divided by."""

    def rates(self, judged: Sequence[Judged]) -> Rates:
        alarms = [each.called == each.label for each in judged if self.guards(each.called)]
        chances = self._chances(sum(map(self.is_at_risk, judged)), len(alarms))
        return Rates(
            false_alarms=alarms.count(False),
            chances=chances,
            false_alarm_rate=share(alarms.count(False), chances),
            caught=share(alarms.count(True), sum(map(self.is_wanted, judged))) or 0.0,
            unsure=sum(each.called is None for each in judged) / len(judged),
            accuracy=sum(each.best == each.label for each in judged) / len(judged),
        )

    def is_missed(self, rates: Rates, *, clearly: bool = False) -> bool:
        count = rates.false_alarms
        least = _poisson_limit(count, -_CLEARLY) if clearly and count else count
        return least > self.rate * rates.chances

    def fit(
        self, method: str, judged: Sequence[Judged], *, cautious: bool = True
    ) -> tuple[float, float]:
        """The lowest confidence to demand that keeps the rate, and the share that it catches.

        If `cautious`, the rate must hold with room for chance, or with no false alarm at all.
        """
        at_risk = sum(map(self.is_at_risk, judged))
        ranked = sorted(
            (
                (_confidence(method, each), each.best == each.label)
                for each in judged
                if self.guards(each.best) and each.lead > 0
            ),
            reverse=True,
        )
        bar, wrong = math.inf, 0
        for sure, (confidence, is_right) in enumerate(ranked, 1):
            wrong += not is_right
            # Nothing is known of confidences below the last.
            following = ranked[sure][0] if sure < len(ranked) else confidence * 0.999
            feared = _poisson_limit(wrong + 1, _CONFIDENCE) if cautious and wrong else wrong
            keeps_rate = feared <= self.rate * self._chances(at_risk, sure)
            if keeps_rate and is_right and following < confidence:
                bar = (confidence + following) / 2
        return bar, self.caught_above(method, judged, bar)

    def caught_above(self, method: str, judged: Sequence[Judged], bar: float) -> float:
        wanted = list(filter(self.is_wanted, judged))
        caught = sum(j.best == j.label and _confidence(method, j) >= bar for j in wanted)
        return share(caught, len(wanted)) or 0.0

    def cutoffs(self, method: str, bar: float) -> dict[str, float]:
        """The settings that demand this confidence."""
        value = math.exp(min(bar, _LARGEST_LEAD)) if has_threshold(method) else min(bar, 1.0)
        return {cutoff_key(method, name): value for name in self.names if self.guards(name)}

    def other_cutoffs(self, method: str, judged: Sequence[Judged], bar: float) -> dict[str, float]:
        """What a method that is new to the model needs for the categories that are not guarded."""
        return {}


def _confidence(method: str, judged: Judged) -> float:
    """The number that a method compares with its cut-off; for a threshold, its logarithm."""
    return min(judged.lead, _LARGEST_LEAD) if has_threshold(method) else judged.score


class _FewWrongVerdicts(Goal):
    """All categories share one cut-off: one each would be fitted to a handful of errors."""

    usual_rate = 0.03
    false_alarm = "wrong among sure verdicts"
    caught = "sure and right"
    chances = "sure verdicts"

    def is_at_risk(self, judged: Judged) -> bool:
        return True

    def is_wanted(self, judged: Judged) -> bool:
        return True

    def guards(self, category: str | None) -> bool:
        return category is not None

    def _chances(self, at_risk: int, sure: int) -> int:
        return sure


class _FewWronglyCalled(Goal):
    """Of two categories, few of the other's documents may be called `guarded`."""

    usual_rate = 0.001

    def __init__(self, names: Sequence[str], rate: float | None, guarded: str) -> None:
        super().__init__(names, rate)
        self._guarded = guarded
        (self._other,) = set(names) - {guarded}
        self.false_alarm = f"{self._other} called {guarded}"
        self.caught = f"{guarded} caught"
        self.chances = f"{self._other} documents"

    def is_at_risk(self, judged: Judged) -> bool:
        return judged.label == self._other

    def is_wanted(self, judged: Judged) -> bool:
        return judged.label == self._guarded

    def guards(self, category: str | None) -> bool:
        return category == self._guarded

    def _chances(self, at_risk: int, sure: int) -> int:
        return at_risk

    def other_cutoffs(self, method: str, judged: Sequence[Judged], bar: float) -> dict[str, float]:
        mirror = _FewWronglyCalled(self.names, _MISSED_SPAM, self._other)
        own, caught = mirror.fit(method, judged, cautious=False)
        if not has_threshold(method):
            own = min(own, bar)  # or a leader that fails its minimum could hand spam the verdict
        return mirror.cutoffs(method, own) if caught > 0.5 else {}


def check_rate(rate: float | None) -> None:
    if rate is not None and not 1e-9 <= rate <= 0.5:
        raise UsageError(
            f"the false-alarm rate must be above 0 and at most 0.5, not {rate:g}; "
            "0.001 is one in a thousand"
        )


def goal_for(names: Sequence[str], roles: Roles, rate: float | None) -> Goal:
    if len(names) == 2 and roles.spam in names:
        return _FewWronglyCalled(names, rate, roles.spam)
    return _FewWrongVerdicts(names, rate)
