"""What is settled before the rows of some tables are learned."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from nbstore.documents.phrases import MOST_WORDS
from nbstore.documents.words import words
from nbstore.errors import UsageError
from nbstore.sources.rows import Row, Table

if TYPE_CHECKING:
    from nbstore.storage import Access, Model

PHRASES_ARE_ON = "the texts are short, so the setting `phrases` is now on for this model"
_SAMPLE = 1000


def rows_of(tables: Iterable[Table]) -> Iterator[Row]:
    return (row for table in tables for row in table.items() if isinstance(row, Row))


def wants_phrases(model: "Model", texts: Iterable[object]) -> bool:
    """Whether to turn `phrases` on: they cannot be added once something is learned."""
    settings = model.settings
    if (
        model.categories
        or model.base
        or "phrases" in settings.stored
        or settings["method"] != "auto"
    ):
        return False
    lengths = [len(words(text)) for text in islice(texts, _SAMPLE) if isinstance(text, str)]
    return bool(lengths) and statistics.median(lengths) <= MOST_WORDS * 2 / 3


def protect_mail(access: "Access", tables: Sequence[Table]) -> None:
    """Trying a CSV file must not spoil the spam filter."""
    with access.reading() as session:
        model, has_mail = session.model, session.has_mail()
    known = set(model.category_names.values())
    for table in tables if has_mail else ():
        for row in rows_of([table]):
            if (category := table.category or row.category) not in known:
                raise UsageError(
                    f"the model {model.name!r} filters mail, and {row.source} would add the "
                    f"category {category!r}; name a model for these rows with --model"
                )
