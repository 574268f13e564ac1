"""nbstore beside the fastest peer for each kind of work."""

import os
import random
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from nbstore import Classifier, Mail, Store
from scripts.benchmarks.harness import (
    NBSTORE,
    Bench,
    Job,
    Usage,
    bogofilter,
    bogofilter_learning,
    duration,
    files_under,
    measure,
)

Texts = list[tuple[str, str]]
Stream = tuple[Callable[[Texts], object], Callable[[str], object]]
PROGRAMS = f"{sys.executable} {Path(__file__).with_name('programs.py')}"
STREAM_TEXTS, STREAM_BATCH = 4000, 500


def run(bench: Bench) -> None:
    bench.table("Speed", "work", "nbstore", "peer", "the peer's", "ratio")
    for part in mail, single, topics, rows, streams, measuring:
        part(bench)


def faster(bench: Bench, work: str, ours: Usage | float, peer: str, theirs: Usage | float) -> None:
    mine, other = (x.seconds if isinstance(x, Usage) else x for x in (ours, theirs))
    shown = (x if isinstance(x, Usage) else duration(x) for x in (ours, theirs))
    ratio = f"{other / mine:.2f}× as fast" if other >= mine else f"{mine / other:.2f}× the time"
    bench.row(work, next(shown), peer, next(shown), ratio)


def importing(db: Path, *roots: Path) -> Job:
    return Job(f"{NBSTORE} import {' '.join(map(str, roots))} --db {db}", before=f"rm -f {db}*")


def classifying(db: Path | str, *folders: Path) -> Job:
    return Job(f"{NBSTORE} classify --json {' '.join(map(str, folders))} --db {db}")


def scoring(wordlist: Path, folder: Path) -> Job:
    # Its exit code is the last verdict: 3 alone is an error.
    command = f"find {folder} -type f | sort | {bogofilter(wordlist)} -b -TT"
    return Job(f"{command}; test $? -lt 3")


def _lists_and_spam(bench: Bench) -> Path:
    """Recent list mail as ham, with older spam, in two halves."""
    root = bench.scratch / "lists-and-spam"
    spam = [
        path for path in files_under(bench.corpus("spamassassin")) if path.parent.name == "spam"
    ]
    for category, paths in ("ham", files_under(bench.corpus("list-mail"))), ("spam", spam):
        for number, path in enumerate(paths):
            folder = root / ("test" if number % 2 else "train") / category
            folder.mkdir(parents=True, exist_ok=True)
            os.link(path, folder / str(number))
    return root


def mail(bench: Bench) -> None:
    corpora = {
        f"`{name}`": bench.corpus(name) for name in ("trec-pilot", "trec-later", "spamassassin")
    }
    corpora["`list-mail` and spam"] = _lists_and_spam(bench)
    db, wordlist = bench.scratch / "mail.db", bench.scratch / "wordlist"
    for name, corpus in corpora.items():
        halves, size = [corpus / "train", corpus / "test"], len(files_under(corpus))
        usages = bench.side_by_side(importing(db, *halves), bogofilter_learning(wordlist, halves))
        faster(bench, f"import {name}, {size:,} messages", usages[0], "`bogofilter-bdb`", usages[1])
        measure(importing(db, halves[0]))
        measure(bogofilter_learning(wordlist, halves[:1]))
        ours, theirs = bench.side_by_side(classifying(db, halves[1]), scoring(wordlist, halves[1]))
        work = f"classify {len(files_under(halves[1])):,} of them"
        faster(bench, work, ours, "`bogofilter-bdb -b`", theirs)


def single(bench: Bench) -> None:
    """Means over messages that neither side has learned, and that we have not classified before."""
    paths = random.Random(0).sample(files_under(bench.mail / "test"), 5000 + 1400 * bench.runs)
    unseen = iter(paths)
    warm, after_write, peer = [], [], []
    with Store(shutil.copy(bench.trained, bench.scratch / "single.db")) as store:
        classifier = Classifier(store)

        def timed(path: Path) -> float:
            start = time.perf_counter()
            classifier.classify(Mail(path.read_bytes()))
            return time.perf_counter() - start

        for _ in range(5000):
            timed(next(unseen))
        for _ in range(bench.runs):
            some = [next(unseen) for _ in range(1000)]
            for path in some:
                path.read_bytes()  # or we would wait for the disk, and bogofilter would not
            warm.append(statistics.mean(map(timed, some)))
            program = bogofilter(bench.bogofilter_trained)
            loop = f"for f in {' '.join(path.parent.name + '/' + path.name for path in some)}"
            job = Job(f"cd {bench.mail}/test; {loop}; do {program} -TT <$f; done; test $? -lt 3")
            peer.append(measure(job).seconds / len(some))
        for _ in range(bench.runs):
            spans = []
            for _ in range(200):
                path, following = next(unseen), next(unseen)
                following.read_bytes()
                store.learn(Mail(path.read_bytes()), path.parent.name)
                spans.append(timed(following))
            after_write.append(statistics.mean(spans))
    for work, ours in (
        ("one message, warm process", warm),
        ("the same, just after a write", after_write),
    ):
        faster(
            bench, work, statistics.median(ours), "one `bogofilter-bdb`", statistics.median(peer)
        )


def topics(bench: Bench) -> None:
    posts, bodies = bench.corpus("newsgroups"), bench.scratch / "bodies"
    for path in files_under(posts):
        copy = bodies / path.relative_to(posts)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes().partition(b"\n\n")[2])
    db = bench.scratch / "topics.db"
    for work, corpus in (
        ("learn and predict the newsgroups", posts),
        ("the same as text files, with no headers", bodies),
    ):
        ours, theirs = bench.side_by_side(
            Job(f"{PROGRAMS} topics_nbstore {corpus} {db}", before=f"rm -f {db}*"),
            Job(f"{PROGRAMS} topics_sklearn {corpus}"),
        )
        faster(bench, work, ours, "`MultinomialNB`", theirs)


def rows(bench: Bench) -> None:
    train, test = (bench.corpus("short-texts") / f"banking77-{n}.csv" for n in ("train", "test"))
    learn = importing(db := bench.scratch / "rows.db", train)
    ours, theirs = bench.side_by_side(
        Job(f"{learn.command} 2>&1 && {NBSTORE} classify --csv {test} --db {db}", learn.before),
        Job(f"{PROGRAMS} rows_sklearn {train} {test}"),
    )
    faster(bench, "`banking77`, from CSV to verdicts", ours, "`LinearSVC`", theirs)


def nbstore_stream(bench: Bench) -> Stream:
    store = bench.enter_context(Store(bench.scratch / f"stream{time.time_ns()}.db"))
    return store.learn_many, Classifier(store).classify


def river_stream() -> Stream:
    from river import feature_extraction, naive_bayes

    words, model = feature_extraction.BagOfWords(), naive_bayes.MultinomialNB()

    def learn(batch: Texts) -> None:
        for text, label in batch:
            model.learn_one(words.transform_one(text), label)

    return learn, lambda text: model.predict_one(words.transform_one(text))


def play(stream: Stream, texts: Texts) -> float:
    """Classify each batch one by one, then learn it."""
    learn, classify = stream
    start = time.perf_counter()
    for at in range(0, len(texts), STREAM_BATCH):
        batch = texts[at : at + STREAM_BATCH]
        for text, _ in batch if at else ():
            classify(text)
        learn(batch)
    return time.perf_counter() - start


def streams(bench: Bench) -> None:
    for name in "spamassassin", "newsgroups":
        paths = random.Random(0).sample(files_under(bench.corpus(name)), STREAM_TEXTS)
        texts = [
            (path.read_text("latin-1").partition("\n\n")[2], path.parent.name) for path in paths
        ]
        rounds = [
            [play(nbstore_stream(bench), texts), play(river_stream(), texts)]
            for _ in range(min(bench.runs, 3))
        ]
        ours, river = map(statistics.median, zip(*rounds, strict=True))
        work = (
            f"a stream of {len(texts):,} texts in {len({label for _, label in texts})} categories"
        )
        faster(bench, work, ours, "river", river)


def measuring(bench: Bench) -> None:
    trec, posts = bench.corpus("trec-pilot"), bench.corpus("newsgroups")
    commands = "evaluate --method auto", "evaluate --method all", "tune --dry-run"
    for corpus, roots in (trec, [trec / "train", trec / "test"]), (posts, [posts / "train"]):
        measure(importing(db := bench.scratch / "measured.db", *roots))
        jobs = (Job(f"{NBSTORE} {command} --db {db}") for command in commands)
        classify, *usages = bench.side_by_side(classifying(db, *roots), *jobs)
        for command, usage in zip(commands, usages, strict=True):
            faster(bench, f"`{command}`, `{corpus.name}`", usage, "our `classify`", classify)
