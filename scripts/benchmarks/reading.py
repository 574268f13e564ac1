"""The words that nbstore reads in HTML mail, beside those that Chromium shows."""

from collections.abc import Iterator
from pathlib import Path

from nbstore.batching import batched
from nbstore.documents import html
from nbstore.documents.message import Message
from nbstore.documents.mime import HTML, parts
from nbstore.documents.words import words
from scripts.benchmarks.harness import Bench, files_under
from scripts.servers import chromium

CORPORA = ("list-mail", "spamassassin", "trec-pilot", "trec-later")


def pages_in(corpus: Path) -> Iterator[tuple[Path, str]]:
    for path in files_under(corpus):
        message = Message(path.read_bytes())
        for part in parts(message.data, message.fields, message.body_start):
            if part.media_type in HTML and part.text:
                yield path, part.text


def run(bench: Bench) -> None:
    bench.table(
        "Distinct words of HTML parts, beside Chromium's",
        "corpus",
        "parts",
        "lose a tenth of `innerText`",
        "lose a tenth of its legible words",
        "gain a fifth",
    )
    for name in CORPORA:
        count = lost = lost_legible = gained = 0
        for some in batched((page for _, page in pages_in(bench.corpus(name))), 500):
            for page, shown in zip(some, chromium.shown(some), strict=True):
                ours = set(words(html.read(page).text))
                theirs, legible = set(words(shown.inner_text)), set(words(shown.legible))
                count += 1
                lost += len(theirs - ours) > len(theirs) / 10
                lost_legible += len(legible - ours) > len(legible) / 10
                gained += len(ours - theirs) > len(theirs) / 5
        bench.row(name, f"{count:,}", lost, lost_legible, gained)
