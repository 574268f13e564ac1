"""The public classifiers."""

from collections.abc import Collection, Iterable
from typing import Any

from nbstore.batching import batched
from nbstore.classifiers.scorer import Scorer
from nbstore.classifiers.verdict import Clue, Explanation, Verdict
from nbstore.documents.features import (
    Document,
    FeatureSettings,
    extract,
    extract_many,
    extractor_of,
)
from nbstore.documents.numbered import NumberedBags
from nbstore.errors import StoreUnavailableError, UsageError
from nbstore.settings import NAIVE_BAYES, SCORING_DEFAULTS, Settings, cutoff_key
from nbstore.storage import model, reports
from nbstore.storage.store import Store
from nbstore.storage.transaction import Transaction

_BATCH = 1000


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
        self._overrides = {key: checked[key] for key in given}
        self._scorer: Scorer | None = None

    def classify(self, document: Document) -> Verdict:
        """The verdict on a text, a `Mail` or a list of features."""
        return self._classify([document])[0]

    def classify_many(self, documents: Iterable[Document]) -> list[Verdict]:
        """A verdict for each document, in order, with one query for each batch of them."""
        if isinstance(documents, str):
            raise UsageError("classify_many needs several documents; use classify for one")
        batches = batched(documents, _BATCH)
        return [verdict for batch in batches for verdict in self._classify(batch)]

    def _classify(self, documents: list[Document]) -> list[Verdict]:
        # Feature settings all but never change, so they are checked afterwards, with the weights.
        settings = (
            self._scorer.model.settings.features if self._scorer else self.store.settings.features
        )
        bags = extract_many(documents, settings)
        while True:
            scorer, weights = self._weights(bags[0] if len(bags) == 1 else set[str]().union(*bags))
            if settings == scorer.model.settings.features:
                return [scorer.verdict(scorer.sums(bag, weights)) for bag in bags]
            settings = scorer.model.settings.features
            pairs = zip(documents, bags, strict=True)
            bags = [extract(each, settings) if extractor_of(each) else bag for each, bag in pairs]

    def classify_numbered(self, bags: NumberedBags, settings: FeatureSettings) -> list[Verdict]:
        """Verdicts for bags that were extracted elsewhere, with these settings."""
        scorer, weights = self._weights(bags.features)
        if settings != scorer.model.settings.features:
            raise StoreUnavailableError("the model's feature settings changed meanwhile; try again")
        weight = list(map(weights.__getitem__, bags.features)).__getitem__
        return [
            scorer.verdict(scorer.summed(map(weight, numbers), counts)) for numbers, counts in bags
        ]

    def explain(self, document: Document, limit: int | None = 15) -> Explanation:
        """The verdict, with the `limit` features that did most to decide it."""
        with self.store.database.read() as transaction:
            scorer = self.scorer(transaction)
            bag = extract(document, scorer.model.settings.features)
            weights = scorer.weights(transaction, bag)
            counts = reports.documents_with(transaction, scorer.model, bag)
        verdict, scores = scorer.scored(scorer.sums(bag, weights))
        names = scorer.method.names
        clues = []
        if len(names) > 1 and verdict.best:
            leader = names.index(verdict.best)
            rival = max(set(range(len(names))) - {leader}, key=scores.logs.__getitem__)
            for feature in filter(weights.__getitem__, bag):
                share = scorer.method.evidence(scorer.sums({feature: bag[feature]}, weights))
                documents = dict.fromkeys(names, 0) | counts[feature]
                clues.append(Clue(feature, share[leader] - share[rival], documents))
            clues.sort(key=lambda clue: (-round(abs(clue.influence), 9), clue.feature))
        overlap = {n: sum(n in seen for seen in counts.values()) / (len(bag) or 1) for n in names}
        log_scores = dict(zip(names, scores.logs, strict=True))
        return Explanation(verdict, clues[:limit], log_scores, overlap)

    def scorer(self, transaction: Transaction) -> Scorer:
        """The scorer for the model as this snapshot has it."""
        scorer, name = self._scorer, self.store.model
        if scorer is None or not _is_current(
            scorer, transaction.rows(model.model_version, name=name)
        ):
            stored = self.store.state(transaction)
            settings = Settings(stored.settings.stored | self._overrides)
            self._scorer = scorer = Scorer.of(transaction, stored._replace(settings=settings))
        return scorer

    def _weights(self, features: Collection[str]) -> tuple[Scorer, dict[str, int]]:
        """The current scorer, and its cache with at least these features in it."""
        database, known = self.store.database, self._scorer
        # A cache only grows, or is replaced whole, so other threads cannot take from this one.
        cache = known.cache if known else {}
        missing: Collection[str] = set(features).difference(cache)
        if (
            known
            and not missing
            and _is_current(known, database.rows(model.model_version, name=self.store.model))
        ):
            return known, cache
        with database.read() as transaction:
            scorer = self.scorer(transaction)
            if scorer is not known:
                cache, missing = scorer.cache, features
            if len(cache) + len(missing) > scorer.capacity:
                scorer.cache = cache = {f: cache[f] for f in features if f in cache}
            cache.update(scorer.weights(transaction, missing))
        return scorer, cache

    def _set_cutoff(self, category: str, value: float | None) -> None:
        self.store.configure({cutoff_key(self._overrides["method"], category): value})


class NaiveBayes(Classifier):
    """`weighted`, `multinomial`, `mixed`, `binary`, `bernoulli` or `complement` naive Bayes."""

    def __init__(self, store: Store, variant: str = "weighted", **options: Any) -> None:
        if variant not in NAIVE_BAYES:
            raise UsageError(f"there is no variant {variant!r}; use {', '.join(NAIVE_BAYES)}")
        super().__init__(store, variant, **options)

    def set_threshold(self, category: str, threshold: float | None) -> None:
        """Store how many times every rival's score this category needs to win. None resets it."""
        self._set_cutoff(category, threshold)


class Fisher(Classifier):
    """Fisher's method. Each category has a score of its own, so they do not sum to 1."""

    def __init__(self, store: Store, **options: Any) -> None:
        super().__init__(store, "fisher", **options)

    def set_minimum(self, category: str, minimum: float | None) -> None:
        """Store the score that this category must exceed to win. None resets it."""
        self._set_cutoff(category, minimum)


def _is_current(scorer: Scorer, versions: list[Any]) -> bool:
    return (versions[0] if versions else (0, 0)) == scorer.model.version
