"""check, expire, dump, load and upgrade."""

import os
import sys
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from nbstore.cli import options
from nbstore.cli.durations import Moment
from nbstore.cli.output import complain, say, say_each, say_json
from nbstore.sources import finding

if TYPE_CHECKING:
    from nbstore.storage import Store


@click.command("check")
@click.option("--repair", is_flag=True, help="Restore the counts from the ledger.")
@options.all_models_option
@options.json_option
@options.store_options
def check_command(repair: bool, all_models: bool, as_json: bool) -> None:
    """Recount the model from its ledger, and report any difference.

    \b
    Example:
      nbstore check --repair
    """
    stores = options.each_model(all_models)
    results = {name: store.check(repair=repair) for name, store in stores.items()}
    plain = ((name, {"ok": result.ok, **vars(result)}) for name, result in results.items())
    say_each(plain, _show_check, as_json=as_json, by_name=all_models)
    if not all(result.ok or result.repaired for result in results.values()):
        complain("the counts differ from the ledger; `nbstore check --repair` restores them")
        raise click.exceptions.Exit(os.EX_DATAERR)


def _show_check(result: dict[str, Any]) -> None:
    for example in result["examples"]:
        say(example)
    found = (
        f"{result['differences']} differences" if result["differences"] else "the counts are exact"
    )
    say(f"{result['documents']} documents: {found}{', now repaired' if result['repaired'] else ''}")


@click.command("expire")
@click.option("--older-than", type=Moment(), help="Forget what was received before this.")
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Keep N documents a category.")
@click.option("--dry-run", is_flag=True, help="Show what would be forgotten.")
@options.all_models_option
@options.json_option
@options.store_options
def expire_command(
    older_than: datetime | None, keep: int | None, dry_run: bool, all_models: bool, as_json: bool
) -> None:
    """Forget the oldest documents, and keep them out of later imports.

    \b
    Example:
      nbstore expire --older-than 2y --keep 20000
    """
    if older_than is None and keep is None:
        raise click.UsageError("give --older-than or --keep")

    def expired(store: "Store") -> dict[str, Any]:
        lost = store.expire(before=older_than, keep=keep, dry_run=dry_run)
        return {"expired": sum(lost.values()), "categories": lost, "dry_run": dry_run}

    results = ((name, expired(store)) for name, store in options.each_model(all_models).items())
    say_each(results, _show_expiry, as_json=as_json, by_name=all_models)


def _show_expiry(result: dict[str, Any]) -> None:
    say(f"{result['expired']} {'would expire' if result['dry_run'] else 'expired'}")
    for category, count in sorted(result["categories"].items()):
        say(f"  {category}: {count}")


@click.command("dump")
@options.all_models_option
@options.store_options
def dump_command(all_models: bool) -> None:
    """Write the model to standard output as JSON Lines, from one snapshot.

    \b
    Example:
      nbstore dump > backup.jsonl
    """
    store = options.open_store()
    store.dump(sys.stdout.buffer, all_models=all_models)
    if not all_models and (count := len(store.models())) > 1:
        complain(f"this is only {store.model!r} of {count} models; --all-models dumps them all")


@click.command("load")
@click.argument("file")
@options.all_models_option
@options.json_option
@options.store_options
def load_command(file: str, all_models: bool, as_json: bool) -> None:
    """Read a dump, all or nothing. A model that has documents merges with it.

    \b
    Example:
      nbstore load backup.jsonl --db postgresql://mail@localhost/nbstore
    """
    finding.require(file)
    with click.open_file(file, encoding="utf-8-sig") as lines:
        outcomes = options.open_store(create=True).load(lines, all_models=all_models)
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
