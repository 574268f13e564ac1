"""Which documents are held out. A choice depends on the documents and the seed, never on their
order; each category gives its share; and documents with the same features stay together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from itertools import chain
from typing import Any

from nbstore.errors import UsageError
from nbstore.evaluation.trials import Example

Twins = list[Example]
_DAY = 24 * 3600


def _shuffled(id: str, seed: int) -> bytes:
    return blake2b(f"{seed}:{id}".encode(), digest_size=12).digest()


def _strata(examples: Iterable[Example], seed: int) -> list[list[Twins]]:
    """For each category, its sets of twins in the seed's order."""
    twins: dict[str, Twins] = defaultdict(list)
    for example in sorted(examples):
        twins[example.twin].append(example)
    strata = defaultdict(list)
    for id in sorted(twins, key=lambda id: _shuffled(id, seed)):
        strata[twins[id][0].category].append(twins[id])
    return [strata[category] for category in sorted(strata)]


def _require(strata: list[list[Twins]], least: int, purpose: str, cure: str) -> None:
    sizes = sorted(map(len, strata), reverse=True)
    if (second := [*sizes, 0, 0][1]) < least:
        raise UsageError(
            f"too few documents for {purpose}: two categories need {least} distinct ones each, "
            f"and the second largest has {second}; {cure}"
        )


def folds(examples: Iterable[Example], count: int, seed: int) -> list[list[Example]]:
    strata = _strata(examples, seed)
    _require(strata, count, f"{count} folds", "use fewer folds or more documents")
    dealt = list(chain.from_iterable(strata))
    return [list(chain.from_iterable(dealt[start::count])) for start in range(count)]


def held_out(
    examples: Iterable[Example],
    share: float,
    seed: int,
    first: Callable[[Twins], Any] = lambda _: 0,
) -> list[Example]:
    """A share of each category, taken in the order `first`. Each keeps something to learn from."""
    strata = _strata(examples, seed)
    _require(strata, 2, "a split", "add documents")
    held: list[Example] = []
    for stratum in strata:
        count = min(max(round(share * len(stratum)), 1), len(stratum) - 1)
        held += chain.from_iterable(sorted(stratum, key=first)[:count])
    return held


def newest(examples: Iterable[Example], share: float, seed: int) -> list[Example]:
    return held_out(examples, share, seed, lambda twins: -min(each.received for each in twins))


def is_dated(examples: Sequence[Example]) -> bool:
    """Whether the newest really are later. Undated files bear the time of one copy or import."""
    times = sorted(example.received for example in examples)
    return times[len(times) * 5 // 6] - times[len(times) // 3] > _DAY


def check_sample(size: int | None) -> None:
    if size is not None and size < 2:
        raise UsageError(f"a sample needs 2 documents or more, not {size}")


def sample(examples: Sequence[Example], size: int | None, seed: int) -> list[Example]:
    """At most `size` documents, with every category in its proportion."""
    if size is None or size >= len(examples):
        return list(examples)
    totals, taken = Counter(example.category for example in examples), Counter[str]()
    places = []
    # In an order of its own, or a sample would lie within the split of the same seed.
    for example in sorted(examples, key=lambda example: _shuffled(f"sample:{example.id}", seed)):
        places.append((taken[example.category] / totals[example.category], example))
        taken[example.category] += 1
    return sorted(example for _, example in sorted(places)[:size])
