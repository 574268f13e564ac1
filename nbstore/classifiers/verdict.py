"""What a classifier answers."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nbstore.roles import SPAM


@dataclass(frozen=True, slots=True)
class Verdict:
    """`category` is None when unsure, and `reason` then says why. `best` is the leader anyway."""

    category: str | None
    best: str | None
    scores: dict[str, float]
    method: str
    reason: str | None = None
    spared: str | None = None  # `allowed` or `correspondent`, where it would have been spam
    spam_category: str = field(default=SPAM, repr=False, compare=False)  # the model's name for it

    @property
    def is_spam(self) -> bool:
        return self.category == self.spam_category

    @property
    def spam_score(self) -> float:
        return self.scores.get(self.spam_category, 0.0)

    @property
    def score(self) -> float:
        """The leader's score."""
        return 0.0 if self.best is None else self.scores[self.best]


class Clue(NamedTuple):
    """One feature's part in a verdict.

    `influence` is its evidence for the leader over the runner-up, as a natural logarithm.
    `documents` has, for each category, how many learned documents had it.
    """

    feature: str
    influence: float
    documents: dict[str, int]


@dataclass(frozen=True, slots=True)
class Explanation:
    """A verdict with its reasons, the strongest first.

    `log_scores` are the scores before normalising, as logarithms. `overlap` is the share of the
    document's distinct features that each category has seen.
    """

    verdict: Verdict
    features: list[Clue]
    log_scores: dict[str, float]
    overlap: dict[str, float]
