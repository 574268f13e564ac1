"""Documents to verdicts, by a model as it is at each call."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nbstore.classifiers.method import Scores
from nbstore.classifiers.numbered import NumberedBags
from nbstore.classifiers.scorer import Cache, Scorer
from nbstore.classifiers.verdict import Clue, Explanation, Verdict
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.features import extract
from nbstore.documents.kinds import Bag, Document
from nbstore.errors import StoreUnavailableError
from nbstore.ledger.correspondence import ALLOWED, SPARED, Sender, why_spared
from nbstore.storage import Access, Session

CLUES = 15


class Judge:
    """What stands behind a `Classifier`. `overrides` lie over the model's stored settings."""

    def __init__(self, access: Access, overrides: Mapping[str, Any] | None = None) -> None:
        self.access, self._overrides = access, dict(overrides or {})
        self._scorer: Scorer | None = None

    def verdicts(self, documents: Sequence[Document]) -> list[Verdict]:
        # Feature settings all but never change, so they are checked afterwards, with the weights.
        settings = self._scorer.stored.settings.features if self._scorer else FeatureSettings()
        while True:
            bags = [extract(document, settings) for document in documents]
            scorer, weights = self._weights(bags[0] if len(bags) == 1 else set[str]().union(*bags))
            if settings == scorer.stored.settings.features:
                verdicts = [scorer.method.judge(scorer.sums(bag, weights))[0] for bag in bags]
                return self._sparing(scorer, verdicts, lambda at: documents[at].sender)
            settings = scorer.stored.settings.features

    def verdicts_on_bags(
        self, bags: NumberedBags, senders: Sequence[str | None], settings: FeatureSettings
    ) -> list[Verdict]:
        """The same for bags that were extracted elsewhere, with these settings."""
        scorer, weights = self._weights(bags.features)
        if settings != scorer.stored.settings.features:
            raise StoreUnavailableError("the model's feature settings changed meanwhile; try again")
        weight = list(map(weights.__getitem__, bags.features)).__getitem__
        sums = (scorer.summed(map(weight, numbers), counts) for numbers, counts in bags)
        verdicts = [scorer.method.judge(each)[0] for each in sums]
        return self._sparing(scorer, verdicts, senders.__getitem__)

    def explanation(self, document: Document, limit: int | None = CLUES) -> Explanation:
        def look(session: Session) -> tuple[Scorer, Bag, Cache, dict[str, dict[str, int]]]:
            scorer = self._current(session)
            bag = extract(document, scorer.stored.settings.features)
            return (
                scorer,
                bag,
                scorer.weights(session, bag),
                session.documents_with(bag, in_base=True),
            )

        scorer, bag, weights, counts = self.access.read(look)
        method, names = scorer.method, scorer.method.names
        verdict, scores = method.judge(scorer.sums(bag, weights))
        clues = [
            Clue(feature, influence, dict.fromkeys(names, 0) | counts[feature])
            for feature, influence in _influences(scorer, bag, weights, verdict, scores)[:limit]
        ]
        (verdict,) = self._sparing(scorer, [verdict], lambda _: document.sender)
        overlap = {n: sum(n in seen for seen in counts.values()) / (len(bag) or 1) for n in names}
        log_scores = dict(zip(names, scores.logs, strict=True))
        return Explanation(verdict, clues, log_scores, overlap)

    def deciding_features(self, bag: Bag, limit: int) -> list[str]:
        """The features that speak most for the leader."""
        scorer, weights = self._weights(bag)
        found = _influences(scorer, bag, weights, *scorer.method.judge(scorer.sums(bag, weights)))
        return [feature for feature, influence in found if influence > 0][:limit]

    def _sparing(
        self, scorer: Scorer, verdicts: list[Verdict], sender_of: Callable[[int], str | None]
    ) -> list[Verdict]:
        """The same verdicts, but for spam from a spared sender, which is unsure."""
        spam = {at: a for at, v in enumerate(verdicts) if v.is_spam and (a := sender_of(at))}
        if spam:
            with self.access.reading() as session:
                session.model = scorer.stored
                known = session.senders(spam.values())
            allow = scorer.method.settings.allow
            for at, address in spam.items():
                if why := why_spared(address, known.get(address, Sender()), allow):
                    verdicts[at] = _spared(verdicts[at], address, why)
        return verdicts

    def _weights(self, features: Collection[str]) -> tuple[Scorer, Cache]:
        def look(session: Session) -> tuple[Scorer, Cache]:
            scorer = self._current(session)
            return scorer, scorer.weights(session, features)

        return self.access.read(look)

    def _current(self, session: Session) -> Scorer:
        scorer = self._scorer
        # After a caller's rollback, a generation's number comes again with other counts.
        if scorer is None or self.access.database.callers or not session.resume(scorer.stored):
            self._scorer = scorer = Scorer(session, self._overrides)
        return scorer


def _spared(verdict: Verdict, address: str, why: str) -> Verdict:
    reason = f"allow covers {address}" if why == ALLOWED else f"you have written to {address}"
    return replace(verdict, category=None, reason=SPARED + reason, spared=why)


def _influences(
    scorer: Scorer, bag: Bag, weights: Cache, verdict: Verdict, scores: Scores
) -> list[tuple[str, float]]:
    """Each known feature's evidence for the leader over the runner-up, the largest first."""
    names = scorer.method.names
    if len(names) < 2 or verdict.best is None:
        return []
    leader = names.index(verdict.best)
    rival = max(set(range(len(names))) - {leader}, key=scores.logs.__getitem__)
    found = []
    for feature in filter(weights.__getitem__, bag):
        share = scorer.method.evidence(scorer.sums({feature: bag[feature]}, weights))
        found.append((feature, share[leader] - share[rival]))
    return sorted(found, key=lambda pair: (-round(abs(pair[1]), 9), pair[0]))
