"""What only a scan of all the counts can tell."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

from nbstore.storage import Model

# A category's id and a document count, then how many rows have them, and their occurrences.
Line = tuple[int, int, int, int]
Term = Callable[[int], float]  # of a row's document count; equal terms must compare equal


class Census:
    """The vocabulary that the minimum count leaves, and each category's share of it.

    With `whole`, the arguments are changes to that census, and negative numbers take away.
    """

    def __init__(
        self, vocabulary: int, lines: Iterable[Line], whole: "Census | None" = None
    ) -> None:
        self._whole = whole
        self.vocabulary: int = vocabulary + (whole.vocabulary if whole else 0)
        self.occurrences: dict[int, int] = defaultdict(int, whole.occurrences if whole else {})
        self.presences: dict[int, int] = defaultdict(int, whole.presences if whole else {})
        self._histograms: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._totals: dict[tuple[int, Term], float] = {}
        for category, documents, rows, occurrences in lines:
            self._histograms[category].append((documents, rows))
            self.occurrences[category] += occurrences
            self.presences[category] += documents * rows

    def total(self, category: int, term: Term) -> float:
        """The sum of a term over a category's rows."""
        if self._whole and category not in self._histograms:
            return self._whole.total(category, term)
        if (category, term) not in self._totals:
            terms = [rows * term(documents) for documents, rows in self._histograms[category]]
            before = self._whole.total(category, term) if self._whole else 0.0
            self._totals[category, term] = before + math.fsum(terms)
        return self._totals[category, term]

    def applied_to(self, model: Model) -> Model:
        counted = tuple(
            each._replace(occurrences=self.occurrences[each.id], presences=self.presences[each.id])
            for each in model.categories
        )
        return model._replace(vocabulary=self.vocabulary, categories=counted)
