"""How often the defaults are wrong, beside bogofilter and scikit-learn, on each test half."""

import csv
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from nbstore import Classifier, NaiveBayes, Store, Verdict, classify_paths, import_folders
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.features import extract
from nbstore.documents.kinds import read_delivered
from nbstore.methods import METHODS
from scripts.benchmarks.ablation import calibration_error
from scripts.benchmarks.harness import (
    Bench,
    bogofilter,
    bogofilter_learning,
    files_under,
    measure,
    shell,
)

SPAM, TOPICS = ("spamassassin", "trec-pilot"), ("newsgroups", "enron-folders")
BOGOFILTER_CUTOFF = 0.99
SEEDS = 10
HALVES = ("train", "test")
# Each is a number of ham and a number of spam.
SMALL_MODELS = ((5, 5), (25, 25), (100, 100), (10, 200), (200, 10), (45, 900), (900, 45))


def run(bench: Bench) -> None:
    for part in spam, little_training, topics, zacharski, short_texts, calibration:
        part(bench)


def verdicts(bench: Bench, name: str, method: str) -> list[Verdict]:
    with Store(bench.scratch / "accuracy.db", name) as store:
        if not store.categories():
            import_folders(store, bench.corpus(name) / "train")
        found = dict(classify_paths(Classifier(store, method), bench.corpus(name) / "test"))
    return [found[str(path)] for path in files_under(bench.corpus(name) / "test")]


def labels(folder: Path) -> list[str]:
    return [path.parent.name for path in files_under(folder)]


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags) / len(flags):.1%}"


def spam(bench: Bench) -> None:
    bench.table(
        "Spam",
        "corpus",
        "filter",
        "1−AUC",
        "spam not called spam",
        "ham called spam",
        "right leader",
    )
    for name in SPAM:
        corpus, wordlist = bench.corpus(name), bench.scratch / "wordlist"
        truth = [label == "spam" for label in labels(corpus / "test")]
        measure(bogofilter_learning(wordlist, [corpus / "train"]))
        lines = shell(f"find {corpus}/test -type f | {bogofilter(wordlist)} -b -TT; test $? -lt 3")
        found = dict(line.split() for line in lines.splitlines())
        theirs = [float(found[str(path)]) for path in files_under(corpus / "test")]
        ours = verdicts(bench, name, "auto")
        for who, scores, called in (
            ("nbstore", [v.scores["spam"] for v in ours], [v.category == "spam" for v in ours]),
            ("bogofilter", theirs, [score >= BOGOFILTER_CUTOFF for score in theirs]),
        ):
            missed = [not call for call, is_spam in zip(called, truth, strict=True) if is_spam]
            alarms = [call for call, is_spam in zip(called, truth, strict=True) if not is_spam]
            right = [(score > 0.5) == is_spam for score, is_spam in zip(scores, truth, strict=True)]
            error = f"{1 - roc_auc_score(truth, scores):.3%}"
            bench.row(
                f"`{name}`",
                who,
                error,
                share(missed),
                f"{sum(alarms)} of {len(alarms):,}",
                share(right),
            )


def little_training(bench: Bench) -> None:
    title = f"Little training: ham called spam (worst of {SEEDS} draws) / spam caught (mean)"
    bench.table(title, "ham + spam learned", *(f"`{name}`" for name in SPAM))
    bags = {
        (name, half, label): [
            extract(read_delivered(path.read_bytes()), FeatureSettings())
            for path in files_under(bench.corpus(name) / half / label)
        ]
        for name in SPAM
        for half in ("train", "test")
        for label in ("ham", "spam")
    }
    for sizes in SMALL_MODELS:
        cells = []
        for name in SPAM:
            called: dict[str, list[float]] = {"ham": [], "spam": []}
            for chance in map(random.Random, range(SEEDS)):
                with Store(":memory:") as store:
                    for label, size in zip(called, sizes, strict=True):
                        drawn = chance.sample(bags[name, "train", label], size)
                        store.learn_many((bag, label) for bag in drawn)
                    for label, shares in called.items():
                        found = Classifier(store).classify_many(bags[name, "test", label])
                        shares.append(sum(v.category == "spam" for v in found) / len(found))
            cells.append(f"{max(called['ham']):.2%} / {sum(called['spam']) / SEEDS:.0%}")
        bench.row(" + ".join(map(str, sizes)), *cells)


def topics(bench: Bench) -> None:
    bench.table("Topics and folders", "right leader", *(f"`{name}`" for name in TOPICS))
    truths = [labels(bench.corpus(name) / "test") for name in TOPICS]
    for method in METHODS:
        pairs = [
            list(zip(verdicts(bench, name, method), truth, strict=True))
            for name, truth in zip(TOPICS, truths, strict=True)
        ]
        bench.row(f"`{method}`", *(share([v.best == label for v, label in each]) for each in pairs))
        if method == "auto":
            sure = [[v.category == label for v, label in each if v.category] for each in pairs]
            covered = [share([bool(v.category) for v, _ in each]) for each in pairs]
            cells = (f"{share(right)} of {part}" for right, part in zip(sure, covered, strict=True))
            bench.row("`auto` where it is sure", *cells)

    reading: dict[str, Any] = {"input": "filename", "encoding": "latin-1"}
    for peer, vectorizer, model in (
        ("`MultinomialNB`", CountVectorizer(**reading), MultinomialNB()),
        ("`ComplementNB`", CountVectorizer(**reading), ComplementNB()),
        ("tf-idf `LinearSVC`", TfidfVectorizer(sublinear_tf=True, **reading), LinearSVC()),
    ):
        results = []
        for corpus, truth in zip(map(bench.corpus, TOPICS), truths, strict=True):
            model.fit(
                vectorizer.fit_transform(files_under(corpus / "train")), labels(corpus / "train")
            )
            results.append(
                share(model.predict(vectorizer.transform(files_under(corpus / "test"))) == truth)
            )
        bench.row(f"scikit-learn {peer}", *results)


def zacharski(bench: Bench) -> None:
    """The set-up of A Programmer's Guide to Data Mining, chapter 7, with no stop words."""

    def features(path: Path) -> list[str]:
        words = (word.strip("'\".,?:-").lower() for word in path.read_text("latin-1").split())
        return [word for word in words if word]

    train, test = (files_under(bench.corpus("newsgroups") / half) for half in ("train", "test"))
    with Store(":memory:") as store:
        store.learn_many((features(path), path.parent.name) for path in train)
        classifier = NaiveBayes(store, "multinomial", prior="uniform", min_count=3)
        found = classifier.classify_many(map(features, test))
    right = [verdict.best == path.parent.name for verdict, path in zip(found, test, strict=True)]
    bench.row("Zacharski's set-up", share(right), "")


def judged(bench: Bench, name: str, **settings: bool) -> list[tuple[Verdict, str]]:
    """Each test document's verdict and label."""
    if name in TOPICS:
        train, test = bench.corpus(name) / "train", bench.corpus(name) / "test"
    else:
        train, test = (bench.corpus("short-texts") / f"{name}-{half}.csv" for half in HALVES)
    with Store(":memory:") as store:
        store.configure(settings)
        import_folders(store, train)
        found = [verdict for _, verdict in classify_paths(Classifier(store), test)]
    return list(zip(found, labels(test) if name in TOPICS else columns(test)[1], strict=True))


def columns(path: Path) -> tuple[list[str], list[str]]:
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["category"] for row in rows]


def short_texts(bench: Bench) -> None:
    title = "Short texts, from their CSV files"
    bench.table(
        title,
        "corpus",
        "classifier",
        "right leader",
        "sure verdicts",
        "spam caught",
        "ham called spam",
    )
    for name in "banking77", "sms":
        train, test = (columns(bench.corpus("short-texts") / f"{name}-{h}.csv") for h in HALVES)
        peer = make_pipeline(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), LinearSVC())
        theirs, truth = list(peer.fit(*train).predict(test[0])), test[1]
        found = [verdict for verdict, _ in judged(bench, name)]
        sure = [v.category == label for v, label in zip(found, truth, strict=True) if v.category]
        for who, best, called, how_sure in (
            (
                "nbstore",
                [v.best for v in found],
                [v.category for v in found],
                f"{share(sure)} right, of {len(sure) / len(found):.1%}",
            ),
            ("tf-idf with pairs, `LinearSVC`", theirs, theirs, ""),
        ):
            right = share([each == label for each, label in zip(best, truth, strict=True)])
            spam, ham = (
                [c == "spam" for c, t in zip(called, truth, strict=True) if t == kind]
                for kind in ("spam", "ham")
            )
            filtering = (share(spam), f"{sum(ham)} of {len(ham):,}") if spam else ("", "")
            bench.row(f"`{name}`", who, right, how_sure, *filtering)


def calibration(bench: Bench) -> None:
    names = *TOPICS, "banking77"
    bench.table("Right leader / calibration error", "`phrases`", *(f"`{name}`" for name in names))
    for phrases in False, True:
        cells = []
        for name in names:
            scored = [
                (v.score, v.best == label) for v, label in judged(bench, name, phrases=phrases)
            ]
            cells.append(
                f"{share([right for _, right in scored])} / {calibration_error(scored):.1%}"
            )
        bench.row("on" if phrases else "off", *cells)
