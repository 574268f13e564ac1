"""What only a scan of all the counts can tell."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from nbstore.storage import Model

# A category's id and a document count, then the rows that have them: how many there are, their
# occurrences, and how many features they stand for.
Line = tuple[int, int, int, int, int]


class Census:
    """The vocabulary that the minimum count leaves, and each category's share of it."""

    def __init__(self) -> None:
        self.vocabulary = 0
        self.occurrences = Counter[int]()
        self.presences = Counter[int]()
        # For each category: how many features are in so many of its documents.
        self.histograms: dict[int, dict[int, int]] = defaultdict(dict)

    def changed(self, lines: Iterable[Line]) -> "Census":
        """A copy with these lines added. Negative numbers take rows away."""
        census = Census()
        census.vocabulary = self.vocabulary
        census.occurrences, census.presences = self.occurrences.copy(), self.presences.copy()
        census.histograms.update((id, seen.copy()) for id, seen in self.histograms.items())
        for category, documents, rows, occurrences, features in lines:
            histogram = census.histograms[category]
            histogram[documents] = histogram.get(documents, 0) + rows
            census.occurrences[category] += occurrences
            census.presences[category] += documents * rows
            census.vocabulary += features
        return census

    def applied_to(self, model: Model) -> Model:
        counted = tuple(
            each._replace(occurrences=self.occurrences[each.id], presences=self.presences[each.id])
            for each in model.categories
        )
        return model._replace(vocabulary=self.vocabulary, categories=counted)
