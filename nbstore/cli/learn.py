"""import, learn and forget."""

import os

import click

from nbstore.bulk.importing import Import
from nbstore.bulk.summary import Summary
from nbstore.bulk.workers import Workers
from nbstore.cli import options, progress
from nbstore.cli.output import complain, say, say_json, say_table
from nbstore.errors import DocumentError, NotFoundError, UsageError
from nbstore.ledger.entry import CORRECTION
from nbstore.names import is_unexpected
from nbstore.sources import finding
from nbstore.sources.folders import Request
from nbstore.sources.items import STANDARD_INPUT, Found, documents_in, shown
from nbstore.sources.takeout import Takeout


@click.command("import")
@click.argument("sources", nargs=-1, required=True, metavar="ROOT | CATEGORY=PATH ...")
@click.option("--relabel", is_flag=True, help="Let the folders overrule earlier corrections.")
@click.option("--dry-run", is_flag=True, help="Show what would be learned as what.")
@click.option("--topics", is_flag=True, help="Make each personal mail folder a category.")
@options.workers_option
@options.json_option
@options.store_options
def import_command(
    sources: tuple[str, ...],
    relabel: bool,
    dry_run: bool,
    topics: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Learn labelled folders, Maildirs and mbox files.

    Each child of ROOT is a category. In a home mailbox Junk is spam, and the mail that you have
    read or filed is ham. Running it again learns only what is new.

    \b
    Example:
      nbstore import ~/Maildir
      nbstore import ham=mail/good spam=junk.mbox
    """
    request = Request(*options.roots_and_named(sources))
    with Workers(workers) as pool:
        job = Import(request, pool, relabel=relabel, dry_run=dry_run, topics=topics)
        job.start(is_empty=options.is_new_file(options.store_target()))
        store = options.open_store_or_empty() if dry_run else options.open_store(create=True)
        paths = [source.path for source in job.plan.sources]
        with progress.over_paths("Importing", paths) as advance:
            summary = job.run(store, advance)

    places = [
        (shown(source.path), "(by its labels)" if isinstance(source, Takeout) else source.category)
        for source in job.plan.sources
    ]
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
        why = "; ".join(summary.reasons) or "there are no files"
        raise DocumentError(f"found nothing to import: {why}")


def _report(summary: Summary, *, quiet: bool) -> None:
    for failure in summary.failures:
        complain(f"skipped {failure.source}: {failure.reason}; put that right and run this again")
    for warning in summary.warnings:
        complain(warning)
    if quiet:
        return
    replaced = f", {summary.replaced} replaced" if summary.replaced else ""
    say(
        f"{summary.learned} learned, {summary.known} already known, {summary.moved} moved"
        f"{replaced}, {summary.skipped} skipped"
    )
    for category, count in sorted(summary.categories.items()):
        say(f"  {category}: {count}")
    for reason, count in summary.reasons.most_common():
        say(f"  skipped, {reason}: {count}")
    for folder in summary.spam_folders:
        say(f"  {folder} mostly holds spam, so it is not learned as ham")
    for clash in summary.clashes:
        say(f"  clash: {clash.source} is under {clash.category}, but {clash.kept_by} keeps it")


@click.command("learn")
@click.argument("category")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--new", is_flag=True, help="Allow a category that the model does not have yet.")
@options.json_option
@options.store_options
def learn_command(category: str, paths: tuple[str, ...], new: bool, as_json: bool) -> None:
    """Learn files, or standard input, as CATEGORY.

    This is a correction: a document that is known moves, and no import moves it back.

    \b
    Example:
      nbstore learn spam < message.eml
    """
    named = [(category, path) for path in paths or [STANDARD_INPUT]]
    with Workers() as pool:
        job = Import(Request([], named, CORRECTION), pool)
        job.start(is_empty=False)
        from nbstore.storage import access_to

        store = options.open_store(create=True)
        known = list(access_to(store).model().with_base().category_names.values())
        if is_unexpected(category, known) and not new:
            raise UsageError(
                f"there is no category {category!r} among {', '.join(known[:20])}; "
                "pass --new to add it"
            )
        summary = job.run(store)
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
def forget_command(paths: tuple[str, ...], ids: tuple[str, ...], as_json: bool) -> None:
    """Take documents out of the counts, exactly.

    They stay out of later imports until `nbstore learn` is given them.

    \b
    Example:
      nbstore forget message.eml
    """
    wanted = dict.fromkeys(ids)
    sources = finding.places(paths or ([] if ids else [STANDARD_INPUT]))
    store = options.open_store()
    for document in documents_in(sources):
        if isinstance(document, Found):
            wanted[document.document.id or ""] = None
        elif document.failed:
            raise NotFoundError(
                f"cannot read {shown(document.source)}: {document.reason}; use --id instead"
            )
    forgotten = store.forget_many(wanted)
    unknown = len(wanted) - len(forgotten)
    if as_json:
        say_json({"forgotten": len(forgotten), "unknown": unknown, "ids": forgotten})
    else:
        say(f"{len(forgotten)} forgotten, {unknown} not known")
