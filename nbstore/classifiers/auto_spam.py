"""`auto`'s form for spam against all other categories together.

Each feature speaks for spam or against it. A vote compares the two sides as a ratio, so that a
long message is no surer than a short one. The words have one vote and the other features another,
so that a long body cannot drown the header.

docs/methods.md works an example. `scripts/benchmark ablation` measures what each term earns.
"""

import math

from nbstore.classifiers.formulas import Columns, Counts, Number, Total, Weights, ln, where
from nbstore.classifiers.method import Sums
from nbstore.storage import Model

# What either side is credited with for any feature, in presences, so that no ratio is infinite.
GUESS = 0.075
# The larger side gets more of a guess, as its not having seen a feature says more.
GUESS_BY_SHARE = 0.25
# The smaller side knows fewer features, so what does speak for it counts for more.
BOOST_BY_SHARE = 0.2
# A subject's words repeat the body's, and each other.
SUBJECT_WEIGHT = 1 / 3
# These vote with the words: they say what a message is about, not how it was sent.
WORD_TAGS = ("", "start", "to", "mime")
# What each side of a vote starts from, so that a few features make no landslide.
FLOOR = 5.0
HEADER_VOTES = 2.0  # the words have one
VOTES_OF_WORDS_ALONE = 1.5  # in a text that has no header
# Doubt divides the log odds. It grows with little training, and with lopsided training.
LEAST_DOUBT, DOUBT_OF_FEW, DOUBT_OF_LOPSIDED = 0.46, 1.6, 0.03

_WORDS_FOR, _WORDS_AGAINST, _HEADER_FOR, _HEADER_AGAINST = -1, -2, -3, -4
_LEAST_SHARE = 1e-9  # a side may have only empty documents


def spam_weights(counts: Counts) -> Weights:
    """Each feature's log odds of spam, into one of four sums."""

    def log_odds(row: Columns, total: Total) -> dict[str, Number]:
        is_spam = row.category == counts.parameter("spam")
        spam = total(where(is_spam, row.weight, 0)) + counts.parameter("spam_guess")
        ham = total(where(is_spam, 0, row.weight)) + counts.parameter("ham_guess")
        return {"odds": ln(spam / ham * counts.parameter("ham_per_spam"))}

    row = counts.by_feature(log_odds)
    is_for = row.odds > 0
    which = where(
        counts.has_tag(row, *WORD_TAGS),
        where(is_for, _WORDS_FOR, _WORDS_AGAINST),
        where(is_for, _HEADER_FOR, _HEADER_AGAINST),
    )
    size = where(is_for, row.odds, -row.odds)
    return Weights(row, which, size * where(counts.has_tag(row, "subject"), SUBJECT_WEIGHT, 1.0))


class SpamForm:
    """`index` is the place of spam among the model's categories."""

    def __init__(self, model: Model, index: int) -> None:
        self.index, spam = index, model.categories[index]
        # Each side's share of all weight, where 1 is an even share.
        spam_share = max(2 * spam.weight / (model.weight or 1), _LEAST_SHARE)
        ham_share = max(2 - spam_share, _LEAST_SHARE)
        guess = GUESS * model.mean_weight
        self.parameters = {
            "spam": spam.id,
            "spam_guess": guess * spam_share**GUESS_BY_SHARE,
            "ham_guess": guess * ham_share**GUESS_BY_SHARE,
            "ham_per_spam": ham_share / spam_share,
        }
        self._spam_boost = spam_share**-BOOST_BY_SHARE
        self._ham_boost = ham_share**-BOOST_BY_SHARE
        self._doubt = _doubt(model.documents - spam.documents, spam.documents)

    def evidence(self, sums: Sums) -> float:
        words_for, words_against, header_for, header_against = sums.private
        return words_for - words_against + header_for - header_against

    def log_odds(self, sums: Sums) -> float:
        words_for, words_against, header_for, header_against = sums.private
        words = self._vote(words_for, words_against)
        if header_for or header_against:
            votes = words + HEADER_VOTES * self._vote(header_for, header_against)
        else:
            votes = VOTES_OF_WORDS_ALONE * words
        return votes / self._doubt

    def _vote(self, for_spam: float, against: float) -> float:
        return math.log((FLOOR + for_spam * self._spam_boost) / (FLOOR + against * self._ham_boost))


def _doubt(ham: int, spam: int) -> float:
    few = math.sqrt(1 / ham + 1 / spam)
    lopsided = math.log(spam / ham) ** 2
    return LEAST_DOUBT + DOUBT_OF_FEW * few + DOUBT_OF_LOPSIDED * lopsided
