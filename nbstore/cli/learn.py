"""import, learn and forget."""

import os

import click

from nbstore.bulk.importing import Import
from nbstore.bulk.summary import REPEATED_ID, Summary
from nbstore.bulk.workers import Workers
from nbstore.cli import options, progress
from nbstore.cli.output import complain, say, say_json, say_table
from nbstore.cli.rows import RowOptions, row_options
from nbstore.errors import DocumentError, NotFoundError, UsageError
from nbstore.ledger.entry import CORRECTION, Outcome
from nbstore.names import is_unexpected
from nbstore.sources import finding
from nbstore.sources.folders import Request, Typed
from nbstore.sources.items import STANDARD_INPUT, LabelledSource, shown
from nbstore.sources.rows import Table
from nbstore.sources.takeout import Takeout

_CURES = dict.fromkeys([Outcome.TAKEN.value, REPEATED_ID], "keep sources apart with --id-prefix")
_MOST_CATEGORIES, _MOST_CLASHES = 20, 5  # that a summary lists


@click.command("import")
@click.argument("sources", nargs=-1, metavar="ROOT | TABLE | CATEGORY=PATH ...")
@click.option("--relabel", is_flag=True, help="Let the folders overrule earlier corrections.")
@click.option("--dry-run", is_flag=True, help="Show what would be learned as what.")
@click.option("--topics", is_flag=True, help="Make each personal mail folder a category.")
@options.workers_option
@options.json_option
@options.store_options
@row_options
def import_command(
    sources: tuple[str, ...],
    rows: RowOptions,
    relabel: bool,
    dry_run: bool,
    topics: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Learn labelled folders, mailboxes, or the rows of CSV, TSV, JSON Lines or a query.

    Each child of ROOT is a category. In a home mailbox Junk is spam, and the mail that you have
    read or filed is ham. Running it again learns only what is new.

    \b
    Example:
      nbstore import ~/Maildir
      nbstore import ham=mail/good spam=junk.mbox
      nbstore import tickets.csv --text-column body --category-column team --model tickets
    """
    if not (sources or rows.query):
        raise click.UsageError("give a folder, a table or --query")
    request = Request(*options.roots_and_named(sources)).with_tables(rows.table, rows.queried())
    with Workers(workers) as pool:
        job = Import(request, pool, relabel=relabel, dry_run=dry_run, topics=topics)
        job.start(is_empty=options.is_new_file(options.store_target()))
        store = options.open_store_or_empty() if dry_run else options.open_store(create=True)
        paths = [source.path for source in job.plan.sources]
        with progress.over_paths("Importing", paths) as advance:
            summary = job.run(store, advance, is_model_named=options.is_model_named())

    places = list(map(_place_of, job.plan.sources))
    places.sort(key=lambda place: place[1] is None)
    if as_json:
        plan = [{"path": path, "category": category} for path, category in places]
        say_json({**summary.as_dict(), "dry_run": dry_run, "folders": plan})
    elif dry_run:
        say_table(["path", "category"], ((path, name or "(left out)") for path, name in places))
        say("Nothing was learned. An import would give:")
    _report(summary, quiet=as_json)
    is_empty_mailbox = job.plan.mailboxes and not summary.skipped
    if not summary.found and not is_empty_mailbox:
        why = "; ".join(summary.reasons) or "there is no document"
        raise DocumentError(f"found nothing to import: {why}")


def _place_of(source: LabelledSource) -> tuple[str, str | None]:
    if isinstance(source, Table):
        return source.name or shown(source.path), source.category or "(by its rows)"
    return shown(source.path), "(by its labels)" if isinstance(source, Takeout) else source.category


def _report(summary: Summary, *, quiet: bool) -> None:
    for failure in summary.failures:
        cure = _CURES.get(failure.reason, "put that right and run this again")
        complain(f"skipped {failure.source}: {failure.reason}; {cure}")
    for warning in summary.notes + summary.warnings:
        complain(warning)
    if quiet:
        return
    replaced = f", {summary.replaced} replaced" if summary.replaced else ""
    say(
        f"{summary.learned} learned, {summary.known} already known, {summary.moved} moved"
        f"{replaced}, {summary.skipped} skipped"
    )
    for category, count in sorted(summary.categories.items())[:_MOST_CATEGORIES]:
        say(f"  {category}: {count}")
    if (more := len(summary.categories) - _MOST_CATEGORIES) > 0:
        say(f"  and {more} more categories")
    for reason, count in summary.reasons.most_common():
        say(f"  skipped, {reason}: {count}")
    for folder in summary.spam_folders:
        say(f"  {folder} mostly holds spam, so it is not learned as ham")
    for clash in summary.clashes[:_MOST_CLASHES]:
        say(f"  clash: {clash.source} is under {clash.category}, but {clash.kept_by} keeps it")


@click.command("learn")
@click.argument("category")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--text", help="Learn this text.")
@click.option("--new", is_flag=True, help="Allow a category that the model does not have yet.")
@options.json_option
@options.store_options
@row_options
def learn_command(
    category: str,
    paths: tuple[str, ...],
    text: str | None,
    new: bool,
    as_json: bool,
    rows: RowOptions,
) -> None:
    """Learn files, rows, a text or standard input as CATEGORY.

    This is a correction: a document that is known moves, and no import moves it back.

    \b
    Example:
      nbstore learn spam < message.eml
    """
    if not (paths or rows.query or text is not None):
        paths = (STANDARD_INPUT,)
    request = Request([], [(category, path) for path in paths], CORRECTION)
    request = request.with_tables(rows.table, rows.queried(), category)
    if text is not None:
        request = request._replace(texts=(Typed(text, category),))
    with Workers() as pool:
        job = Import(request, pool)
        job.start(is_empty=False)
        from nbstore.storage import access_to

        store = options.open_store(create=True)
        known = list(access_to(store).model().with_base().category_names.values())
        if is_unexpected(category, known) and not new:
            raise UsageError(
                f"there is no category {category!r} among {', '.join(known[:20])}; "
                "pass --new to add it"
            )
        with progress.over_paths("Learning", [table.path for table in request.tables]) as advance:
            summary = job.run(store, advance, is_model_named=new or options.is_model_named())
    if not job.ids and not summary.failures:
        why = ", ".join(summary.reasons) or "no files"
        raise DocumentError(f"there is nothing to learn ({why}); give mail or text")
    if as_json:
        say_json({**summary.as_dict(), "ids": job.ids})
    _report(summary, quiet=as_json)
    if summary.failures:
        raise click.exceptions.Exit(os.EX_NOINPUT)


@click.command("forget")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--id", "ids", multiple=True, metavar="ID", help="Forget by id. May be repeated.")
@options.json_option
@options.store_options
@row_options
def forget_command(
    paths: tuple[str, ...], ids: tuple[str, ...], as_json: bool, rows: RowOptions
) -> None:
    """Take documents out of the counts, exactly.

    They stay out of later imports until `nbstore learn` is given them.

    \b
    Example:
      nbstore forget message.eml
    """
    from nbstore.bulk.forgetting import ids_in
    from nbstore.storage import access_to

    wanted = dict.fromkeys(ids)
    places = finding.places(paths or ([] if ids or rows.query else [STANDARD_INPUT]))
    sources = [*(rows.table(place.path) or place for place in places), *rows.queried()]
    store = options.open_store()
    for id in ids_in(access_to(store), sources):
        if isinstance(id, str):
            wanted[id] = None
        elif id.failed:
            raise NotFoundError(
                f"forgot nothing, for {shown(id.source)}: {id.reason}; use --id instead"
            )
    forgotten = store.forget_many(wanted)
    unknown = len(wanted) - len(forgotten)
    if as_json:
        say_json({"forgotten": len(forgotten), "unknown": unknown, "ids": forgotten})
    else:
        say(f"{len(forgotten)} forgotten, {unknown} not known")
