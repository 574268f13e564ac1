"""check, expire, dump, load and upgrade."""

import os
import sys
from datetime import datetime

import click

from nbstore.cli import options
from nbstore.cli.durations import Moment
from nbstore.cli.output import complain, say, say_json
from nbstore.sources import finding


@click.command("check")
@click.option("--repair", is_flag=True, help="Restore the counts from the ledger.")
@options.json_option
@options.store_options
def check_command(repair: bool, as_json: bool) -> None:
    """Recount the model from its ledger, and report any difference.

    \b
    Example:
      nbstore check --repair
    """
    result = options.open_store().check(repair=repair)
    if as_json:
        say_json({"ok": result.ok, **vars(result)})
    else:
        for example in result.examples:
            say(example)
        found = (
            f"{result.differences} differences" if result.differences else "the counts are exact"
        )
        say(f"{result.documents} documents: {found}{', now repaired' if result.repaired else ''}")
    if not result.ok and not result.repaired:
        complain("the counts differ from the ledger; `nbstore check --repair` restores them")
        raise click.exceptions.Exit(os.EX_DATAERR)


@click.command("expire")
@click.option("--older-than", type=Moment(), help="Forget what was received before this.")
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Keep N documents a category.")
@click.option("--dry-run", is_flag=True, help="Show what would be forgotten.")
@options.json_option
@options.store_options
def expire_command(
    older_than: datetime | None, keep: int | None, dry_run: bool, as_json: bool
) -> None:
    """Forget the oldest documents, and keep them out of later imports.

    \b
    Example:
      nbstore expire --older-than 2y --keep 20000
    """
    if older_than is None and keep is None:
        raise click.UsageError("give --older-than or --keep")
    lost = options.open_store().expire(before=older_than, keep=keep, dry_run=dry_run)
    if as_json:
        say_json({"expired": sum(lost.values()), "categories": lost, "dry_run": dry_run})
        return
    say(f"{sum(lost.values())} {'would expire' if dry_run else 'expired'}")
    for category, count in sorted(lost.items()):
        say(f"  {category}: {count}")


@click.command("dump")
@options.store_options
def dump_command() -> None:
    """Write the model to standard output as JSON Lines, from one snapshot.

    \b
    Example:
      nbstore dump > backup.jsonl
    """
    options.open_store().dump(sys.stdout.buffer)


@click.command("load")
@click.argument("file")
@options.json_option
@options.store_options
def load_command(file: str, as_json: bool) -> None:
    """Read a dump, all or nothing. A model that has documents merges with it.

    \b
    Example:
      nbstore load backup.jsonl --db postgresql://mail@localhost/nbstore
    """
    finding.require(file)
    with click.open_file(file, encoding="utf-8-sig") as lines:
        outcomes = options.open_store(create=True).load(lines)
    if as_json:
        say_json(outcomes)
    else:
        say(", ".join(f"{count} {what}" for what, count in ({"learned": 0} | outcomes).items()))


@click.command("upgrade")
@options.json_option
@options.store_options
def upgrade_command(as_json: bool) -> None:
    """Bring the store to this release's format, all or nothing.

    \b
    Example:
      nbstore upgrade --db mail.db
    """
    from nbstore.storage import upgrade

    before, after = upgrade(options.store_target())
    if as_json:
        say_json({"before": before, "after": after})
    else:
        say(
            f"the store is up to date (format {after})"
            if before == after
            else f"upgraded {before} to {after}"
        )
