"""What a user should put right, for an import's summary and for `status`."""

from collections.abc import Sequence

from nbstore.sources.layout import Layout
from nbstore.storage import Model

_ENOUGH = 50  # of spam, and of the rest, for a good share of sure verdicts


def advice_on_model(model: Model) -> list[str]:
    model = model.with_base()
    spam = sum(each.documents for each in model.categories if each.name == model.roles.spam)
    good = model.documents - spam
    advice = []
    if not spam:
        advice.append(
            "no spam learned yet, so none is caught; move spam to Junk, or name the folder that "
            "has it: nbstore config folder.NAME=spam"
        )
    elif spam < _ENOUGH:
        advice.append(f"only {spam} spam learned, so most is still unsure; keep moving it to Junk")
    if not good:
        advice.append("no good mail learned yet; mail counts once it is read, or archived")
    return advice


def advice_on_settings(model: Model, mailboxes: Sequence[Layout]) -> list[str]:
    """The settings that match no category, or no folder of any of these mailboxes."""
    names = model.with_base().category_names.values()
    advice = [
        f"the setting {key} matches no category; remove it with `nbstore config --reset`"
        for key in model.settings.unmatched_cutoffs(names)
    ]
    unused = [set(layout.unused_settings()) for layout in mailboxes]
    advice += [
        f"the setting folder.{folder} matches no folder; check its spelling, or create the folder"
        for folder in sorted(set.intersection(*unused) if unused else ())
    ]
    return advice
