"""The public classifiers."""

from collections.abc import Iterable
from typing import Any

from nbstore.batching import batched
from nbstore.classifiers.judge import CLUES, Judge
from nbstore.classifiers.verdict import Explanation, Verdict
from nbstore.documents.kinds import Given, as_document, as_documents, require_several
from nbstore.errors import UsageError
from nbstore.methods import METHODS, cutoff_key
from nbstore.settings import SCORING_DEFAULTS, Settings
from nbstore.storage import Store, access_to

_BATCH = 1000
_VARIANTS = [name for name, each in METHODS.items() if each.home.startswith("naive_bayes.")]


class Classifier:
    """Verdicts from a store's model, by its stored method (`auto` unless set) or by `method`.

    Options (`alpha`, `prior`, `min_count`, `strength`, `assumed`) override the stored settings
    for this classifier alone. Keep one for as long as you like and share it between threads: it
    caches weights, and sees any process's training on its next call.
    """

    def __init__(self, store: Store, method: str | None = None, **options: Any) -> None:
        if unknown := options.keys() - SCORING_DEFAULTS.keys():
            raise UsageError(
                f"there is no option {min(unknown)!r}; use {', '.join(SCORING_DEFAULTS)}"
            )
        given = {key: v for key, v in {"method": method, **options}.items() if v is not None}
        checked = Settings().changed(given)
        self.store = store
        self._judge = Judge(access_to(store), {key: checked[key] for key in given})

    def classify(self, document: Given) -> Verdict:
        """The verdict on a text, a `Mail` or a list of features."""
        return self._judge.verdicts([as_document(document)])[0]

    def classify_many(self, documents: Iterable[Given]) -> list[Verdict]:
        """A verdict for each document, in order, with one query for each batch of them."""
        require_several(documents, "classify_many", "frame.text")
        is_a_column = getattr(documents, "shape", ())[1:] == (1,)
        batches = batched(as_documents(documents.ravel() if is_a_column else documents), _BATCH)  # type: ignore[attr-defined]
        return [verdict for batch in batches for verdict in self._judge.verdicts(batch)]

    def explain(self, document: Given, limit: int | None = CLUES) -> Explanation:
        """The verdict, with the `limit` features that did most to decide it."""
        return self._judge.explanation(as_document(document), limit)


class NaiveBayes(Classifier):
    """`weighted`, `multinomial`, `mixed`, `binary`, `bernoulli` or `complement` naive Bayes."""

    def __init__(self, store: Store, variant: str = "weighted", **options: Any) -> None:
        if variant not in _VARIANTS:
            raise UsageError(f"there is no variant {variant!r}; use {', '.join(_VARIANTS)}")
        super().__init__(store, variant, **options)
        self._variant = variant

    def set_threshold(self, category: str, threshold: float | None) -> None:
        """Store how many times every rival's score this category needs to win. None resets it."""
        self.store.configure({cutoff_key(self._variant, category): threshold})


class Fisher(Classifier):
    """Fisher's method. Each category has a score of its own, so they do not sum to 1."""

    def __init__(self, store: Store, **options: Any) -> None:
        super().__init__(store, "fisher", **options)

    def set_minimum(self, category: str, minimum: float | None) -> None:
        """Store the score that this category must exceed to win. None resets it."""
        self.store.configure({cutoff_key("fisher", category): minimum})


def judge_of(classifier: Classifier) -> Judge:
    return classifier._judge
