"""status."""

import time
from datetime import datetime
from typing import TYPE_CHECKING

import click

from nbstore.cli import options
from nbstore.cli.durations import Moment
from nbstore.cli.output import say, say_each

if TYPE_CHECKING:
    from nbstore.watching.status import Status

_MEANINGS = {
    "junked": "moved to Junk",
    "rescued": "good mail that you took out of Junk",
    "missed": "spam that you junked yourself",
    "unsure": "left in the inbox",
    "held": "corrections that await your word",
    "spared": "looked like spam, but from someone you know",
    "filed": "moved to a mapped folder",
}
_SHOWN_IF_ANY = ("spared", "filed")


@click.command("status")
@click.option("--since", type=Moment(), default="7d", help="Count from then on.  [default: 7d]")
@options.all_models_option
@options.json_option
@options.store_options
def status_command(since: datetime, all_models: bool, as_json: bool) -> None:
    """Show whether the mail filter is working, and what needs doing.

    \b
    Example:
      nbstore status --since 30d
    """
    from nbstore.watching.status import status_of

    stores = options.each_model(all_models)
    results = ((name, status_of(store, since)) for name, store in stores.items())
    say_each(results, _show, as_json=as_json, by_name=all_models)


def _moment(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def _show(status: "Status") -> None:
    learned = ", ".join(f"{count} {name}" for name, count in status.categories.items())
    say(f"learned: {learned or 'nothing'}")
    for mailbox in status.mailboxes:
        when = "is running" if mailbox.running else f"last ran at {_moment(mailbox.last_ran)}"
        say(f"the watcher of {mailbox.mailbox} {when}")
    if status.mailboxes:
        say(f"since {_moment(status.since)}:")
        for kind, meaning in _MEANINGS.items():
            if (count := getattr(status, kind)) or kind not in _SHOWN_IF_ANY:
                say(f"{count:>7} {kind:<8} {meaning}")
    else:
        say("no watcher has run; `nbstore watch` sorts a mailbox")
    for advice in status.advice:
        say(f"to do: {advice}")
