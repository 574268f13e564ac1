"""The default method: spam against the rest where there is spam, and topics among the rest."""

import math

from nbstore.classifiers.auto_spam import SpamForm, spam_weights
from nbstore.classifiers.auto_topics import TopicForm, topic_weights
from nbstore.classifiers.census import Census
from nbstore.classifiers.method import Method, Scores, Sums, normalised
from nbstore.storage import Model

# A verdict is sure above these. Calling good mail spam costs most, and calling it good least.
SPAM_CUTOFF, HAM_CUTOFF, TOPIC_CUTOFF = 0.96, 0.8, 0.92
FEW_DOCUMENTS = 5  # of the leader; no score from fewer is to be trusted


class Auto(Method):
    private_sums = 4
    needs_exact_vocabulary = False

    def __init__(self, model: Model, census: Census | None) -> None:
        super().__init__(model, census)
        self._spam: SpamForm | None = None
        self._topics: TopicForm | None = None
        self.formulas = ()
        has_spam = self.spam in self.names and len(self.names) > 1
        if self.names and not (has_spam and len(self.names) == 2):
            self._topics = TopicForm(self.model)
            self.formulas += (topic_weights,)
            self.parameters |= self._topics.parameters
        if has_spam:
            self._spam = SpamForm(self.model, self.names.index(self.spam))
            self.formulas += (spam_weights,)
            self.parameters |= self._spam.parameters

    def evidence(self, sums: Sums) -> list[float]:
        totals = self._topics.totals(sums) if self._topics else [0.0] * len(self.names)
        if self._spam:
            del totals[self._spam.index]
            totals.insert(self._spam.index, max(totals) + self._spam.evidence(sums))
        return totals

    def combine(self, sums: Sums) -> Scores:
        if not sums.known:
            logs = [math.log(category.documents) for category in self.model.categories]
            return Scores(normalised(logs), logs)
        logs = self._topics.gaps(sums) if self._topics else [0.0] * len(self.names)
        if not self._spam:
            return Scores(normalised(logs), logs)
        # The other categories share what spam leaves.
        odds = self._spam.log_odds(sums)
        del logs[self._spam.index]
        logs = [math.log(share) - math.log1p(math.exp(odds)) for share in normalised(logs)]
        logs.insert(self._spam.index, -math.log1p(math.exp(-odds)))
        return Scores(list(map(math.exp, logs)), logs)

    def decide(self, scores: Scores, leader: int) -> int | str:
        name, cutoff = self.names[leader], self.cutoff(leader)
        if cutoff is None:
            if self.model.categories[leader].documents < FEW_DOCUMENTS:
                return f"the model has learned too few documents of {name} to be sure"
            cutoff = self._usual_cutoff(name)
        if scores.values[leader] > cutoff:
            return leader
        return f"the score of {name} is not above {cutoff:g}"

    def _usual_cutoff(self, name: str) -> float:
        if name == self.spam:
            return SPAM_CUTOFF
        return TOPIC_CUTOFF if self._topics else HAM_CUTOFF
