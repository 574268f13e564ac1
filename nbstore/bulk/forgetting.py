"""Finding the ids of the documents in some sources."""

from collections.abc import Iterable, Iterator

from nbstore.batching import batched
from nbstore.documents.features import extract
from nbstore.ledger.entry import Entry, Outcome
from nbstore.ledger.precedence import is_anothers_id
from nbstore.sources.items import Found, Skipped, Source, documents_in
from nbstore.sources.rows import Table
from nbstore.storage import Access

_AT_ONCE = 1000


def ids_in(access: Access, sources: Iterable[Source]) -> Iterator[str | Skipped]:
    """A row's id is left out where the model knows it from another source, with other text."""
    for source in sources:
        for some in batched(documents_in([source]), _AT_ONCE):
            with access.reading() as session:
                settings = session.model.settings.features
                known = session.entries([f.id for f in some if isinstance(f, Found) and f.id])
            for found in some:
                if isinstance(found, Skipped):
                    yield found
                    continue
                id = found.id or found.document.id or ""
                if id in known and isinstance(source, Table):
                    labelled = source._replace(category=known[id].category).label(found)
                    if is_anothers_id(
                        known[id], Entry.of(labelled, extract(found.document, settings))
                    ):
                        yield Skipped(found.source, Outcome.TAKEN.value, failed=True)
                        continue
                yield id
