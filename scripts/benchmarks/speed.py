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
    for part in bulk, small_corpus, single, topics, streams, one_shot:
        part(bench)


def faster(bench: Bench, work: str, ours: Usage | float, peer: str, theirs: Usage | float) -> None:
    mine, other = (x.seconds if isinstance(x, Usage) else x for x in (ours, theirs))
    shown = (x if isinstance(x, Usage) else duration(x) for x in (ours, theirs))
    ratio = f"{other / mine:.2f}× as fast" if other >= mine else f"{mine / other:.2f}× the time"
    bench.row(work, next(shown), peer, next(shown), ratio)


def importing(db: Path, *roots: Path) -> Job:
    return Job(f"{NBSTORE} import {' '.join(map(str, roots))} --db {db}", before=f"rm -f {db}*")


def classifying(db: Path | str, folder: Path) -> Job:
    return Job(f"{NBSTORE} classify --json {folder} --db {db}")


def scoring(backend: str, wordlist: Path, folder: Path) -> Job:
    # Its exit code is the last verdict: 3 alone is an error.
    command = f"find {folder} -type f | sort | {bogofilter(backend, wordlist)} -b -TT"
    return Job(f"{command}; test $? -lt 3")


def bulk(bench: Bench) -> None:
    roots, db, url = (
        [bench.mail / "train", bench.mail / "test"],
        bench.scratch / "bulk.db",
        bench.postgres.url("bulk"),
    )
    psql = f"psql -Xq {bench.postgres.url()} -c 'SET client_min_messages = error'"
    empty = f"{psql} -c 'DROP DATABASE IF EXISTS bulk' -c 'CREATE DATABASE bulk' -c CHECKPOINT"
    first = importing(db, *roots)
    ours, again, bdb, sqlite, postgres = bench.side_by_side(
        first,
        Job(first.command),
        bogofilter_learning("bdb", bench.scratch / "bdb", roots),
        bogofilter_learning("sqlite", bench.scratch / "sqlite", roots),
        Job(first.command.replace(str(db), url), before=empty),
    )
    work = f"import {len(files_under(bench.mail)):,} messages"
    faster(bench, work, ours, "`bogofilter-bdb`", bdb)
    faster(bench, work, ours, "`bogofilter-sqlite`", sqlite)
    faster(bench, "import them again", again, "our first import", ours)
    faster(
        bench, "import them into Postgres", postgres._replace(megabytes=0), "ours on SQLite", ours
    )
    sizes = db.stat().st_size, (bench.scratch / "sqlite/wordlist.db").stat().st_size
    mine, theirs = (f"{size / 1e6:.1f} MB" for size in sizes)
    bench.row(
        "store size", mine, "`bogofilter-sqlite`", theirs, f"{sizes[0] / sizes[1]:.2f}× the size"
    )

    measure(Job(f"{NBSTORE} import {roots[0]} --db {url}", before=empty))
    ours, bdb, postgres = bench.side_by_side(
        classifying(bench.trained, roots[1]),
        scoring("bdb", bench.bogofilter_trained, roots[1]),
        classifying(url, roots[1]),
    )
    faster(
        bench, f"classify {len(files_under(roots[1])):,} messages", ours, "`bogofilter-bdb -b`", bdb
    )
    faster(
        bench, "classify them on Postgres", postgres._replace(megabytes=0), "ours on SQLite", ours
    )


def small_corpus(bench: Bench) -> None:
    corpus, db, wordlist = (
        bench.corpus("trec-pilot"),
        bench.scratch / "trec.db",
        bench.scratch / "trec",
    )
    usages = bench.side_by_side(
        importing(db, corpus / "train"),
        bogofilter_learning("sqlite", wordlist, [corpus / "train"]),
        classifying(db, corpus / "test"),
        scoring("sqlite", wordlist, corpus / "test"),
    )
    faster(bench, "import `trec-pilot/train`", usages[0], "`bogofilter-sqlite`", usages[1])
    faster(bench, "classify `trec-pilot/test`", usages[2], "`bogofilter-sqlite -b`", usages[3])

    tenth = bench.scratch / "tenth"
    for number, path in enumerate(files_under(corpus)[::10]):
        (tenth / path.parent.name).mkdir(parents=True, exist_ok=True)
        os.link(path, tenth / path.parent.name / str(number))
    few, all_of_it = (
        measure(importing(db, *roots), memory=True).megabytes
        for roots in ([tenth], [corpus / "train", corpus / "test"])
    )
    ratio = f"{all_of_it / few:.2f}× the memory"
    bench.row(
        "import 10,000 messages", f"{all_of_it:.0f} MB", "ours for 1,000", f"{few:.0f} MB", ratio
    )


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
            program = bogofilter("bdb", bench.bogofilter_trained)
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
        faster(bench, work, ours, "scikit-learn", theirs)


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


def simplebayes_stream() -> Stream:
    from simplebayes import SimpleBayes

    model = SimpleBayes()

    def learn(batch: Texts) -> None:
        for text, label in batch:
            model.train(label, text)

    return learn, model.classify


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
        # simplebayes allows no dot in a category's name.
        texts = [
            (path.read_text("latin-1").partition("\n\n")[2], path.parent.name.replace(".", "-"))
            for path in paths
        ]
        rounds = [
            [play(nbstore_stream(bench), texts), play(river_stream(), texts)]
            for _ in range(min(bench.runs, 3))
        ]
        ours, river = map(statistics.median, zip(*rounds, strict=True))
        simplebayes = play(simplebayes_stream(), texts)  # once, as it takes over a minute
        work = (
            f"a stream of {len(texts):,} texts in {len({label for _, label in texts})} categories"
        )
        faster(bench, work, ours, "river", river)
        faster(bench, work, ours, "simplebayes", simplebayes)


def one_shot(bench: Bench) -> None:
    paths = random.Random(0).sample(files_under(bench.corpus("trec-pilot") / "test"), 20)
    jobs = (
        Job("; ".join(f"{command} <{path}" for path in paths))
        for command in (
            f"{NBSTORE} filter --db {bench.trained}",
            f"{sys.executable} -c 'import sqlalchemy'",
        )
    )
    ours, theirs = (usage.seconds / len(paths) for usage in bench.side_by_side(*jobs, memory=False))
    faster(bench, "one-shot `nbstore filter`", ours, '`python -c "import sqlalchemy"`', theirs)
