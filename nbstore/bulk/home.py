"""What the import of a home mailbox does beyond learning its folders."""

from collections.abc import Iterable, Sequence
from itertools import islice

from nbstore.bulk import review
from nbstore.bulk.advice import advice_on_model, advice_on_settings
from nbstore.bulk.writing import Writer
from nbstore.classifiers.judge import Judge
from nbstore.documents.kinds import Features
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import Labelled, Outcome
from nbstore.sources.folders import is_personal
from nbstore.sources.home import MailFolder
from nbstore.sources.items import Found, LabelledSource, documents_in
from nbstore.sources.layout import Layout
from nbstore.sources.takeout import Takeout
from nbstore.storage import Access

_SAMPLE = 200


def topics_among(access: Access, sources: Iterable[LabelledSource]) -> dict[str, str]:
    """The settings that make each personal folder a category, unless it mostly holds spam."""
    judge, can_judge = Judge(access, review.JUDGED_BY), review.can_judge(access.model())
    settings: dict[str, str] = {}
    for source in sources:
        if isinstance(source, Takeout):
            settings |= {f"folder.{name}": name for name in source.personal_folders()}
        elif isinstance(source, MailFolder) and is_personal(source):
            found = (each for each in documents_in([source]) if isinstance(each, Found))
            verdicts = judge.verdicts([each.document for each in islice(found, _SAMPLE)])
            spam = sum(map(review.looks_like_spam, verdicts)) if can_judge else 0
            if not review.is_mostly_spam(len(verdicts), spam):
                settings[f"folder.{source.name}"] = source.name
    return settings


def finish(
    access: Access, writer: Writer, mailboxes: Sequence[Layout], started: int, *, dry_run: bool
) -> None:
    """Review what is in doubt, and add to the summary what the user should know."""
    summary = writer.summary
    _settle_disputes(access, writer)
    if not dry_run:
        withdrawn = review.review(access)
        for id in writer.met.get(withdrawn):
            entry, folder = withdrawn[id]
            summary.note_withdrawn(entry, folder, was_new=entry.learned >= started)
        summary.warnings += advice_on_model(access.model())
    for folder, messages in sorted(summary.in_doubt.items()):
        if folder and review.is_mostly_spam(messages, summary.like_spam[folder]):
            summary.spam_folders.append(folder)
    summary.warnings += advice_on_settings(access.model(), mailboxes)


def _settle_disputes(access: Access, writer: Writer) -> None:
    """Mail that was learned from Junk and now lies among the good mail may have been rescued, or
    come back with a backup. It changes sides if the rest of the model takes it for good."""
    verdicts = review.each_alone(access, [entry.id for entry in writer.disputed])
    with access.reading() as session:
        stored = session.entries(verdicts)
    batch = Batch(None)
    for entry in writer.disputed:
        if entry.id not in stored or review.looks_like_spam(verdicts[entry.id]):
            writer.summary.note(entry, Outcome.LIKE_SPAM)
        else:
            document = Features({}, stored[entry.id].extractor, entry.id)
            batch.add(Labelled(document, entry.category, entry.origin, entry.source), None)
    writer.learn(batch)
