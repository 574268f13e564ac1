"""What is settled before the rows of some tables are learned."""

import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from nbstore.documents.phrases import MOST_WORDS
from nbstore.documents.words import words
from nbstore.errors import UsageError
from nbstore.sources.rows import Row, Table

if TYPE_CHECKING:
    from nbstore.storage import Access, Model, Store

PHRASES_ARE_ON = "the texts are short, so the setting `phrases` is now on for this model"
_SAMPLE = 1000


def rows_of(tables: Iterable[Table]) -> Iterator[Row]:
    return (row for table in tables for row in table.items() if isinstance(row, Row))


def turn_phrases_on(store: "Store", texts: Iterable[object]) -> bool:
    """Do so if these texts are short and the model is empty, and say whether it was done."""
    from nbstore.storage import access_to

    if is_wanted := _wants_phrases(access_to(store).model(), texts):
        store.configure(phrases=True)
    return is_wanted


def _wants_phrases(model: "Model", texts: Iterable[object]) -> bool:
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


def categories_in(tables: Iterable[Table]) -> Counter[str]:
    """Those that the rows give. One that is named for a whole table is not among them."""
    rows = rows_of(table for table in tables if table.is_labelled)
    return Counter(row.category for row in rows if row.category)


def respellings(model: "Model", found: Counter[str]) -> dict[str, str]:
    """People type one label in several ways. The model's spelling wins, or else the commonest."""
    known = list(model.with_base().category_names.values())
    usual: dict[str, str] = {}
    for name in [*known, *sorted(found, key=lambda name: (-found[name], name))]:
        usual.setdefault(_plain(name), name)
    new = (name for name in found if name not in known)
    return {name: usual[_plain(name)] for name in new if name != usual[_plain(name)]}


def _plain(category: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", category).casefold().rstrip(".").split())


def protect_mail(access: "Access", categories: Iterable[str]) -> None:
    """Trying a CSV file must not spoil the spam filter."""
    with access.reading() as session:
        model, has_mail = session.model, session.has_mail()
    if has_mail and (new := set(categories) - set(model.category_names.values())):
        raise UsageError(
            f"the model {model.name!r} filters mail, and these rows would add the "
            f"category {min(new)!r}; name a model for them with --model"
        )
