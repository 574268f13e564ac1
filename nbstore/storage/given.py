"""What a caller passes to be learned, in the types that they happen to have."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from itertools import repeat
from typing import Any, SupportsIndex
from uuid import UUID

from nbstore.documents.kinds import Given, as_document, require_several
from nbstore.errors import UsageError, blaming_position
from nbstore.ledger.entry import CORRECTION, Labelled
from nbstore.names import checked

Name = str | SupportsIndex | UUID
Time = datetime | date
_LONGEST_SOURCE = 4096
_SHAPE = "(document, category), with an id, a time and a source after them if you have those"


def as_name(kind: str, given: object) -> str:
    """Integers and UUIDs are stored as their text."""
    if isinstance(given, str | UUID):
        given = str(given)
    elif not isinstance(given, bool):
        with suppress(TypeError):
            given = str(operator.index(given))  # type: ignore[arg-type]
    return checked(kind, given)


def _as_seconds(given: Any) -> int | None:
    if given is None:
        return None
    with suppress(ValueError, OverflowError, AttributeError, TypeError):
        time = given.astype("datetime64[us]").item() if hasattr(given, "astype") else given
        if isinstance(time, date):
            time = (
                time if isinstance(time, datetime) else datetime.combine(time, datetime.min.time())
            )
            return int(time.timestamp())
    raise UsageError(f"received must be a datetime or a date, not {given!r:.50}")


def labelled(
    document: Given,
    category: Name,
    id: Name | None = None,
    received: Time | None = None,
    source: str | None = None,
) -> Labelled:
    if source is not None:
        if not isinstance(source, str) or "\0" in source or len(source) > _LONGEST_SOURCE:
            raise UsageError(f"a source must be a short str without NUL, not {source!r:.50}")
        source = source.encode(errors="replace").decode()
    id = None if id is None else as_name("document id", id)
    return Labelled(
        as_document(document),
        as_name("category", category),
        CORRECTION,
        source,
        id,
        _as_seconds(received),
    )


def each_labelled(pairs: Iterable[Any], received: Any, source: Any) -> Iterator[Labelled]:
    """`received` and `source` are one value for all the pairs, or one for each."""
    require_several(pairs, "learn_many", "zip(frame.text, frame.category)")
    times, sources = (iter(v) if _is_several(v) else repeat(v) for v in (received, source))
    for position, pair in enumerate(pairs):
        with blaming_position(position):
            is_sequence = _is_several(pair) and not isinstance(pair, Mapping)
            if not is_sequence or not 2 <= len(values := list(pair)) <= 5:
                raise UsageError(f"it must be {_SHAPE}")
            try:
                defaults = [None, next(times), next(sources)]
            except StopIteration:
                raise UsageError("received or source has too few values") from None
            found = labelled(*values, *defaults[len(values) - 2 :])
        yield found


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
