"""config."""

import json
from pathlib import Path
from typing import Any

import click

from nbstore.cli import options
from nbstore.cli.output import complain, say, say_json
from nbstore.documents.charsets import decode
from nbstore.errors import DocumentError, UsageError
from nbstore.settings import Settings
from nbstore.sources import finding
from nbstore.sources.items import shown


@click.command("config")
@click.argument("changes", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--reset", multiple=True, metavar="KEY", help="Restore a default. May be repeated.")
@click.option("--stop-words-file", metavar="FILE", help="Take stop_words from a text file.")
@click.option("--new", is_flag=True, help="Create the store and the model, to set them up first.")
@options.json_option
@options.store_options
def config_command(
    changes: tuple[str, ...],
    reset: tuple[str, ...],
    stop_words_file: str | None,
    new: bool,
    as_json: bool,
) -> None:
    """Show the model's stored settings, or set them.

    \b
    Scoring:   method, alpha, prior, min_count, strength, assumed
    Cut-offs:  minimum.auto, minimum.fisher, threshold.METHOD; each also with .CATEGORY
    Mail:      folder.FOLDER, allow
    Sharing:   base
    Features:  min_length, max_length, digits, stop_words, lemmatize, phrases (before learning)

    \b
    Example:
      nbstore config method=weighted threshold.weighted.spam=3
      nbstore config --new --model news digits=false lemmatize=en
    """
    values: dict[str, Any] = dict.fromkeys(reset)
    for change in changes:
        key, equals, value = change.rpartition("=")
        if not equals:
            raise UsageError(f"{change!r} has no value; write KEY=VALUE")
        values[key] = value
    if stop_words_file:
        finding.require(stop_words_file)
        text = decode(Path(stop_words_file).read_bytes())
        if "\0" in text:
            raise DocumentError(f"{shown(stop_words_file)} is not text; give a list of words")
        values["stop_words"] = [line.partition("#")[0] for line in text.splitlines()]
    from nbstore.watching.status import advice_on_stored_settings

    if new:
        Settings().changed(values)  # a slip must not leave a store behind
    store = options.open_store(create=new)
    if values or new:
        store.configure(values)
    for advice in advice_on_stored_settings(store):
        complain(advice)
    settings = store.settings.values
    if as_json:
        say_json(settings)
    else:
        for key, value in settings.items():
            say(f"{key} = {json.dumps(value, ensure_ascii=False)}")
