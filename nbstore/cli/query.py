"""stats, top, trace and sql."""

import sys
from contextlib import closing
from itertools import chain

import click

from nbstore.cli import options
from nbstore.cli.output import json_text, say, say_csv, say_json, say_table


@click.command("stats")
@options.json_option
@options.store_options
def stats_command(as_json: bool) -> None:
    """Show how much the model has learned.

    \b
    Example:
      nbstore stats --model alice
    """
    stats = options.open_store().stats()
    if as_json:
        say_json(stats)
        return
    say(f"model {stats.model}: {stats.documents} documents, {stats.features} features")
    rows = ((name, *totals) for name, totals in stats.categories.items())
    say_table(["category", "documents", "occurrences"], rows)


@click.command("top")
@click.argument("category", required=False)
@click.option("-n", "--limit", type=click.IntRange(1), default=10, help="Features a category.")
@options.json_option
@options.store_options
def top_command(category: str | None, limit: int, as_json: bool) -> None:
    """Show the most telling features of each category, or of one.

    \b
    Example:
      nbstore top spam -n 20
    """
    found = options.open_store().top(limit, category)
    if as_json:
        say_json(found)
    else:
        rows = ((*telling[:4], round(telling.strength, 3)) for telling in found)
        say_table(["category", "feature", "documents", "elsewhere", "strength"], rows)


@click.command("trace")
@click.argument("feature")
@click.argument("category", required=False)
@options.json_option
@options.store_options
def trace_command(feature: str, category: str | None, as_json: bool) -> None:
    """List the documents that hold a feature, in every category or in one.

    `nbstore learn` gives one another category, and `nbstore forget --id` takes it out.

    \b
    Example:
      nbstore trace invoice spam
    """
    found = options.open_store().trace(feature, category)
    if as_json:
        say_json(found)
    else:
        rows = ((*each[:4], f"{each.received:%Y-%m-%d}", each.source) for each in found)
        say_table(["id", "category", "origin", "occurrences", "received", "source"], rows)


@click.command("sql")
@click.argument("query", required=False)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.json_option
@options.store_options
def sql_command(query: str | None, as_csv: bool, as_json: bool) -> None:
    """Run one read-only SELECT, given here or on standard input.

    The views are counts, category_counts, probabilities, telling_features, learned_documents and
    mail_decisions. They hold every model.

    \b
    Example:
      nbstore sql "SELECT * FROM counts WHERE feature = 'invoice'"
    """
    from nbstore.storage import access_to

    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query in (None, "-") else query
    if not text or not text.strip():
        raise click.UsageError("there is no query")
    with closing(access_to(options.open_store()).user_query(text)) as rows:
        names = next(rows)
        if as_csv:
            say_csv(chain([names], rows))
        elif as_json:
            write, opening = sys.stdout.buffer.write, b"["
            for row in rows:
                write(opening + json_text(dict(zip(names, row, strict=True))))
                opening = b",\n "
            write(b"[]\n" if opening == b"[" else b"]\n")
        else:
            say_table(names, rows)
