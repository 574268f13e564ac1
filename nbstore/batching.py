"""Cutting a long job into pieces."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Thing = TypeVar("Thing")


def batched(
    things: Iterable[Thing], most: float, size: Callable[[Thing], int] | None = None
) -> Iterator[list[Thing]]:
    """Lists of `most` things, or of just enough things for their sizes to add up to `most`."""
    batch: list[Thing] = []
    total = 0
    for thing in things:
        batch.append(thing)
        total += size(thing) if size else 1
        if total >= most:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
