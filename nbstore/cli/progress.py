"""Progress bars, shown on a terminal only."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from threading import Thread


@contextmanager
def stages() -> Iterator[Callable[[str, int, int | None], object] | None]:
    """A function that takes a stage's name, the work just done in it, and its total if known."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    tasks: dict[str, TaskID] = {}

    def advance(stage: str, work: int, total: int | None) -> None:
        if stage not in tasks:
            for earlier in tasks.values():
                bars.update(earlier, visible=False)
            tasks[stage] = bars.add_task(stage, total=total)
        bars.update(tasks[stage], advance=work, total=total, refresh=True)

    # With no thread to refresh it, the workers can still fork.
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bars:
        yield advance


@contextmanager
def over_paths(stage: str, paths: Collection[str]) -> Iterator[Callable[[int], object] | None]:
    """A function that takes the bytes just read, of those under these paths."""
    with stages() as advance:
        if advance is None or not paths:
            yield None
            return
        total: list[int] = []  # the work does not wait for it
        Thread(target=lambda: total.append(_size(paths)), daemon=True).start()
        advance(stage, 0, None)
        yield lambda size: advance(stage, size, total[0] if total else None)


def _size(paths: Iterable[str]) -> int:
    given = set(paths)
    outermost = [path for path in given if os.path.dirname(path) not in given]
    found = (
        os.path.join(top, n) for path in outermost for top, _, names in os.walk(path) for n in names
    )
    return sum(os.path.getsize(path) for path in chain(outermost, found) if os.path.isfile(path))
