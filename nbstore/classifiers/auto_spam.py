"""`auto`'s form for spam against all other categories together.

Each feature speaks for spam or against it. A vote compares the two sides as a ratio, so that a
long message is no surer than a short one. The words have one vote and the header has three, so
that padding the body with innocent words gains little.

docs/methods.md works an example, and docs/accuracy.md has what each term earns.
"""

import math

from nbstore.classifiers.formulas import Columns, Counts, Number, Total, Weights, ln, where
from nbstore.classifiers.method import Sums
from nbstore.storage import Model

# What either side is credited with for any feature, in presences, so that no ratio is infinite.
GUESS = 0.075
# A subject's words repeat the body's, and each other.
SUBJECT_WEIGHT = 1 / 3
# Padding can add these, so when they speak against spam they vote with the words.
EASILY_ADDED = ("start", "mark", "exclamations", "reply")
# What each side of a vote starts from, so that a few features make no landslide.
WORDS_FLOOR, HEADER_FLOOR = 2.0, 8.0
HEADER_VOTES = 3.1  # the words have one
BENEFIT_OF_DOUBT = 0.5  # votes against spam, as a false alarm costs more than a miss
VOTES_OF_WORDS_ALONE = 2.75  # in a text that has no header
# Doubt divides the log odds. It grows with little training, and with lopsided training: most where
# it is good mail that the model knows little of.
LEAST_DOUBT, DOUBT_OF_FEW = 0.46, 2.3
DOUBT_OF_MOSTLY_SPAM, DOUBT_OF_MOSTLY_HAM = 0.06, 0.015

_WORDS_FOR, _WORDS_AGAINST, _HEADER_FOR, _HEADER_AGAINST = -1, -2, -3, -4


def spam_weights(counts: Counts) -> Weights:
    """Each feature's log odds of spam, into one of four sums."""

    def log_odds(row: Columns, total: Total) -> dict[str, Number]:
        is_spam, guess = row.category == counts.parameter("spam"), counts.parameter("guess")
        spam = total(where(is_spam, row.weight, 0)) + guess
        ham = total(where(is_spam, 0, row.weight)) + guess
        return {"odds": ln(spam / ham * counts.parameter("ham_per_spam"))}

    row = counts.by_feature(log_odds)
    is_for = row.odds > 0
    which = where(
        is_for,
        where(counts.has_tag(row, ""), _WORDS_FOR, _HEADER_FOR),
        where(counts.has_tag(row, "", *EASILY_ADDED), _WORDS_AGAINST, _HEADER_AGAINST),
    )
    size = where(is_for, row.odds, -row.odds)
    return Weights(row, which, size * where(counts.has_tag(row, "subject"), SUBJECT_WEIGHT, 1.0))


class SpamForm:
    """`index` is the place of spam among the model's categories."""

    def __init__(self, model: Model, index: int) -> None:
        self.index, spam = index, model.categories[index]
        self.parameters = {
            "spam": spam.id,
            "guess": GUESS * model.mean_weight,
            # A side may have only empty documents.
            "ham_per_spam": ((model.weight - spam.weight) or 1) / (spam.weight or 1),
        }
        self._doubt = _doubt(model.documents - spam.documents, spam.documents)

    def evidence(self, sums: Sums) -> float:
        words_for, words_against, header_for, header_against = sums.private
        return words_for - words_against + header_for - header_against

    def log_odds(self, sums: Sums) -> float:
        words_for, words_against, header_for, header_against = sums.private
        words = _vote(words_for, words_against, WORDS_FLOOR)
        if header_for or header_against:
            votes = words + HEADER_VOTES * _vote(header_for, header_against, HEADER_FLOOR)
        else:
            votes = VOTES_OF_WORDS_ALONE * words
        return (votes - BENEFIT_OF_DOUBT) / self._doubt


def _vote(for_spam: float, against: float, floor: float) -> float:
    return math.log((floor + for_spam) / (floor + against))


def _doubt(ham: int, spam: int) -> float:
    few = math.sqrt(1 / ham + 1 / spam)
    of_lopsided = DOUBT_OF_MOSTLY_SPAM if spam > ham else DOUBT_OF_MOSTLY_HAM
    return LEAST_DOUBT + DOUBT_OF_FEW * few + of_lopsided * math.log(spam / ham) ** 2
