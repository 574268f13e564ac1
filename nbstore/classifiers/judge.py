"""Documents to verdicts, by a model as it is at each call."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from nbstore.classifiers.numbered import NumberedBags
from nbstore.classifiers.scorer import Cache, Scorer
from nbstore.classifiers.verdict import Clue, Explanation, Verdict
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.features import extract
from nbstore.documents.kinds import Document
from nbstore.errors import StoreUnavailableError
from nbstore.settings import Settings
from nbstore.storage import Access, Session

CLUES = 15


class Judge:
    """What stands behind a `Classifier`. `overrides` lie over the model's stored settings."""

    def __init__(self, access: Access, overrides: Mapping[str, Any] | None = None) -> None:
        self.access, self._overrides = access, dict(overrides or {})
        self._scorer: Scorer | None = None

    def verdicts(self, documents: Sequence[Document]) -> list[Verdict]:
        # Feature settings all but never change, so they are checked afterwards, with the weights.
        settings = (self._scorer.stored if self._scorer else self.access.model()).settings.features
        while True:
            bags = [extract(document, settings) for document in documents]
            scorer, weights = self._weights(bags[0] if len(bags) == 1 else set[str]().union(*bags))
            if settings == scorer.stored.settings.features:
                return [scorer.method.judge(scorer.sums(bag, weights))[0] for bag in bags]
            settings = scorer.stored.settings.features

    def verdicts_on_bags(self, bags: NumberedBags, settings: FeatureSettings) -> list[Verdict]:
        """The same for bags that were extracted elsewhere, with these settings."""
        scorer, weights = self._weights(bags.features)
        if settings != scorer.stored.settings.features:
            raise StoreUnavailableError("the model's feature settings changed meanwhile; try again")
        weight = list(map(weights.__getitem__, bags.features)).__getitem__
        sums = (scorer.summed(map(weight, numbers), counts) for numbers, counts in bags)
        return [scorer.method.judge(each)[0] for each in sums]

    def explanation(self, document: Document, limit: int | None = CLUES) -> Explanation:
        with self.access.reading() as session:
            scorer = self._current(session)
            bag = extract(document, scorer.stored.settings.features)
            weights = scorer.weights(session, bag)
            counts = session.documents_with(bag)
        method, names = scorer.method, scorer.method.names
        verdict, scores = method.judge(scorer.sums(bag, weights))
        clues = []
        if len(names) > 1 and verdict.best:
            leader = names.index(verdict.best)
            rival = max(set(range(len(names))) - {leader}, key=scores.logs.__getitem__)
            for feature in filter(weights.__getitem__, bag):
                share = method.evidence(scorer.sums({feature: bag[feature]}, weights))
                documents = dict.fromkeys(names, 0) | counts[feature]
                clues.append(Clue(feature, share[leader] - share[rival], documents))
            clues.sort(key=lambda clue: (-round(abs(clue.influence), 9), clue.feature))
        overlap = {n: sum(n in seen for seen in counts.values()) / (len(bag) or 1) for n in names}
        log_scores = dict(zip(names, scores.logs, strict=True))
        return Explanation(verdict, clues[:limit], log_scores, overlap)

    def _weights(self, features: Collection[str]) -> tuple[Scorer, Cache]:
        with self.access.reading() as session:
            scorer = self._current(session)
            return scorer, scorer.weights(session, features)

    def _current(self, session: Session) -> Scorer:
        scorer = self._scorer
        if scorer is None or not session.resume(scorer.stored):
            settings = Settings(session.model.settings.stored | self._overrides)
            self._scorer = scorer = Scorer(session, settings)
        return scorer
