"""An import, from the request to its summary."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from nbstore.bulk import tables
from nbstore.bulk.reading import Reader
from nbstore.bulk.summary import Summary
from nbstore.bulk.summing import read_and_sum
from nbstore.bulk.workers import Workers
from nbstore.bulk.writing import Progress, Writer
from nbstore.clock import now
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.ledger.entry import CORRECTION
from nbstore.ledger.precedence import Rule
from nbstore.roles import Roles
from nbstore.settings import Settings
from nbstore.sources.folders import Folders, Request, is_personal
from nbstore.sources.items import LabelledSource
from nbstore.sources.takeout import Takeout

if TYPE_CHECKING:
    from nbstore.storage import Access, Store


def import_folders(
    store: "Store",
    folders: Folders,
    *,
    relabel: bool = False,
    dry_run: bool = False,
    topics: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Learn a root whose children are categories, a table, or a mapping of categories to paths.

    It is safe to run again, and it never undoes a correction unless `relabel` is set. `topics`
    makes each personal folder of a home mailbox a category. `progress` is called with the number
    of bytes just read.
    """
    with Workers(workers) as pool:
        job = Import(Request.of(folders), pool, relabel=relabel, dry_run=dry_run, topics=topics)
        return job.run(store, progress, is_model_named=store.model != "default")


class Import:
    """One run of a request. `plan` says what it reads, and `ids` which corrections it made."""

    def __init__(
        self,
        request: Request,
        workers: Workers,
        *,
        relabel: bool = False,
        dry_run: bool = False,
        topics: bool = False,
    ) -> None:
        self._request, self._workers = request, workers
        self._dry_run, self._topics = dry_run, topics
        self._rule = Rule.RELABEL if relabel else Rule.USUAL
        self._reader, self._started = Reader(workers, read_and_sum), now()

    def start(self, *, is_empty: bool) -> None:
        """Set the workers going before the store is open, on a guess at the model."""
        self.plan = self._request.plan(Settings(), Roles())
        if not self._request.tables:  # rows may well turn `phrases` on
            self._reader.start(self.plan.sources, self._first_reading(FeatureSettings(), is_empty))

    def _first_reading(self, settings: FeatureSettings, is_empty: bool) -> FeatureSettings | None:
        """Where most may be known already, ids come first, and only new documents are parsed."""
        if self._request.tables:
            return settings  # a row's id says nothing of its text
        reads_all = is_empty or self._request.origin == CORRECTION
        return settings if reads_all and not self._dry_run else None

    def run(
        self, store: "Store", progress: Progress | None = None, *, is_model_named: bool = False
    ) -> Summary:
        from nbstore.bulk import home
        from nbstore.storage import access_to

        access = access_to(store)
        model = access.model()
        writer = Writer(access, self._rule, progress, dry_run=self._dry_run)
        if self._request.tables:
            writer.summary.notes += self._prepare_tables(store, is_model_named=is_model_named)
        self.plan = self._request.plan(model.settings, model.roles)
        with closing(writer.met):
            if writer.superseding.is_needed:
                self._reader = Reader(self._workers, partial(read_and_sum, with_readings=True))
            sources = self.plan.sources
            if self._topics:
                sources = self._map_topics(store, writer)
            self._learn(access, writer, sources)
            if not self._dry_run:
                writer.summary.note_superseded(writer.superseding.finish())
            if self.plan.mailboxes:
                home.finish(
                    access, writer, self.plan.mailboxes, self._started, dry_run=self._dry_run
                )
        self.ids = writer.corrected
        return writer.summary

    def _prepare_tables(self, store: "Store", *, is_model_named: bool) -> list[str]:
        """Settle what depends on all the rows, and return what the user should know of that."""
        from nbstore.storage import access_to

        access, given = access_to(store), self._request.tables
        found = tables.categories_in(given)
        usual = tables.respellings(access.model(), found)
        if not is_model_named:
            named = [table.category for table in given if table.category]
            tables.protect_mail(access, [*named, *(usual.get(name, name) for name in found)])
        respelled = tuple(table._replace(respelled=tuple(usual.items())) for table in given)
        self._request = self._request._replace(tables=respelled)
        notes = [f"the category {name!r} is read as {usual[name]!r}" for name in usual]
        texts = (row.text for row in tables.rows_of(given))
        if not self._dry_run and tables.turn_phrases_on(store, texts):
            notes.append(tables.PHRASES_ARE_ON)
        return notes

    def _map_topics(self, store: "Store", writer: Writer) -> tuple[LabelledSource, ...]:
        """Give each personal folder a category, and return the sources that are left to learn."""
        from nbstore.bulk import home
        from nbstore.storage import access_to

        access = access_to(store)
        model, sources = access.model(), self.plan.sources
        waiting = {each.path for each in sources if is_personal(each) or isinstance(each, Takeout)}
        # The other folders go first, so that the model can tell which of these hold spam.
        self._learn(access, writer, [each for each in sources if each.path not in waiting])
        topics = home.topics_among(access, sources)
        if not self._dry_run:
            store.configure(topics)
        self.plan = self._request.plan(model.settings.changed(topics), model.roles)
        return tuple(each for each in self.plan.sources if each.path in waiting)

    def _learn(self, access: "Access", writer: Writer, sources: Sequence[LabelledSource]) -> None:
        model = access.model()
        settings = model.settings.features
        first = self._first_reading(settings, is_empty=not model.categories)
        results = self._reader.results(sources, first)
        if first or self._dry_run:
            writer.take(results, settings)
        else:
            writer.take_ids(results, settings, self._workers)
