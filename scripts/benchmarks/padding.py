"""Spam that is padded with innocent words, beside bogofilter."""

import email
import email.policy
import random
from collections.abc import Callable, Iterator
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from pathlib import Path

from nbstore import Classifier, Store, classify_paths, import_folders
from scripts.benchmarks.harness import (
    Bench,
    bogofilter,
    bogofilter_learning,
    files_under,
    measure,
    shell,
)

CORPORA = ("trec-pilot", "spamassassin")
Trick = Callable[[Message, list[str]], None]


def _lines(words: list[str], start: str = "") -> str:
    return "".join(f"\n{start}{' '.join(words[at : at + 10])}" for at in range(0, len(words), 10))


def _append(message: Message, text: str) -> None:
    """To each text part, where a reader sees it."""
    for part in message.walk():
        body = part.get_payload(decode=True)
        if part.get_content_maintype() == "text" and isinstance(body, bytes):
            shown = text.replace("<", " ").encode("ascii", "ignore")
            if part.get_content_subtype() == "html":
                shown = b'<pre style="color:black;background:white">%b</pre>' % shown
            del part["Content-Transfer-Encoding"]
            part.set_payload((body + b"\n" + shown).decode("ascii", "surrogateescape"))


def as_it_is(message: Message, words: list[str]) -> None:
    pass


def visible_words(message: Message, words: list[str]) -> None:
    _append(message, _lines(words))


def unseen_alternative(message: Message, words: list[str]) -> None:
    seen = Message()
    for name in "Content-Type", "Content-Transfer-Encoding":
        if name in message:
            seen[name] = message[name]
            del message[name]
    seen.set_payload(message._payload)  # type: ignore[attr-defined]
    message["Content-Type"] = MIMEMultipart("alternative", boundary="=_padded")["Content-Type"]
    message.set_payload([MIMEText(_lines(words).encode("ascii", "ignore").decode()), seen])


def forged_reply(message: Message, words: list[str]) -> None:
    subject = message.get("Subject", "")
    del message["Subject"]
    message["Subject"] = f"Re: {subject}"
    message["In-Reply-To"] = message["References"] = "<earlier@example.org>"
    _append(message, _lines(words[:300], "> "))


TRICKS: dict[str, Trick] = {
    "none": as_it_is,
    "500 words in a plain alternative that nobody sees": unseen_alternative,
    "500 visible words after the text": visible_words,
    "reply headers and 300 quoted words": forged_reply,
}


def padded(spam: list[Path], usenet: list[Path], trick: Trick) -> Iterator[bytes]:
    chance = random.Random(0)
    for path in spam:
        words: list[str] = []
        while len(words) < 500:
            words += chance.choice(usenet).read_text("latin-1").partition("\n\n")[2].split()
        message = email.message_from_bytes(path.read_bytes())
        trick(message, words[:500])
        yield message.as_bytes(policy=email.policy.compat32.clone(max_line_length=None))


def run(bench: Bench) -> None:
    bench.table(
        "Spam caught when it is padded with Usenet", "corpus", "padding", "nbstore", "bogofilter"
    )
    usenet = files_under(bench.corpus("newsgroups") / "train")
    for name in CORPORA:
        corpus, peer = bench.corpus(name), bench.scratch / f"padding-{name}"
        measure(bogofilter_learning(peer, [corpus / "train"]))
        spam = files_under(corpus / "test" / "spam")
        with Store(f"{peer}.db") as store:
            import_folders(store, corpus / "train")
            for title, trick in TRICKS.items():
                (folder := bench.scratch / f"{name}-{trick.__name__}").mkdir()
                for number, raw in enumerate(padded(spam, usenet, trick)):
                    (folder / f"{number}.eml").write_bytes(raw)
                ours = sum(v.is_spam for _, v in classify_paths(Classifier(store), folder))
                lines = shell(f"find {folder} -type f | {bogofilter(peer)} -b -T || true")
                theirs = lines.count(" S ")
                bench.row(name, title, f"{ours / len(spam):.1%}", f"{theirs / len(spam):.1%}")
