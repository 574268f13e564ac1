"""What each term of `auto` earns: the training halves are measured again without it."""

import math
import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import ModuleType
from unittest.mock import patch

from sklearn.metrics import roc_auc_score

from nbstore import Store, import_folders
from nbstore.classifiers import auto_spam, auto_topics
from nbstore.evaluation import splits, trials
from nbstore.evaluation.trials import Example, Judged
from scripts.benchmarks.harness import Bench

Trials = Callable[[], list[list[Judged]]]
Figure = Callable[[list[list[Judged]]], str]


def one(*_: object) -> float:
    return 1.0


# The value that takes each term out. A guess of nothing would divide by nothing, so it is raised.
SPAM_TERMS: dict[str, object] = {
    "GUESS": 1.0,
    "SUBJECT_WEIGHT": 1.0,
    "EASILY_ADDED": (),
    "WORDS_FLOOR": 0.01,
    "HEADER_FLOOR": 0.01,
    "HEADER_VOTES": 1.0,
    "BENEFIT_OF_DOUBT": 0.0,
    "VOTES_OF_WORDS_ALONE": 1.0,
    "LEAST_DOUBT": 0.0,
    "DOUBT_OF_FEW": 0.0,
    "DOUBT_OF_MOSTLY_SPAM": 0.0,
    "DOUBT_OF_MOSTLY_HAM": 0.0,
}
TOPIC_TERMS: dict[str, object] = {
    "purity": one,
    "support": one,
    "brevity": one,
    "SUBJECT_WEIGHT": 1.0,
    "GAIN": 1.0,
    "HEAD_START": 0.0,
    "SHARE_FLOOR": 1e-9,
    "NOISE_OF_SPREAD": 0.0,
    "NOISE_OF_CHANCE": 0.001,
    "NOVELTY_POWER": 0.0,
    "LENGTH_POWER": 0.0,
}


def learned(bench: Bench, name: str) -> trials.Bench:
    with Store(":memory:") as store:
        if name in ("banking77", "sms"):
            store.configure(phrases=name == "sms")
            import_folders(store, bench.corpus("short-texts") / f"{name}-train.csv")
        else:
            import_folders(store, bench.corpus(name) / "train")
        return trials.Bench(store, None, workers=1)  # workers would not see the changed terms


def holding_out(model: trials.Bench, folds: Sequence[Sequence[Example]]) -> Trials:
    return lambda: [list(model.held_out("", [model.model.settings], [f])[0]) for f in folds]


def in_folds(model: trials.Bench) -> Trials:
    return holding_out(model, splits.folds(model.examples, 4, seed=0))


def with_only(model: trials.Bench, *draws: Sequence[int]) -> Trials:
    """Each draw says how many documents of each category stay learned."""
    by_category = defaultdict(list)
    for example in sorted(model.examples, key=lambda e: (e.category, e.source or "")):
        by_category[example.category].append(example)
    folds = []
    for seed, sizes in enumerate(draws):
        shuffled = (random.Random(seed).sample(each, len(each)) for each in by_category.values())
        folds.append([e for each, size in zip(shuffled, sizes, strict=True) for e in each[size:]])
    judged = holding_out(model, folds)
    tested = {name for name, size in zip(by_category, draws[0], strict=True) if size > 1}
    return lambda: [[each for each in fold if each.label in tested] for fold in judged()]


def spam_figures(folds: list[list[Judged]]) -> str:
    def error(fold: list[Judged]) -> float:
        odds = [each.log_gap if each.label == "spam" else -each.log_gap for each in fold]
        return float(1 - roc_auc_score([each.label == "spam" for each in fold], odds))

    every = [each for fold in folds for each in fold]
    alarms = statistics.mean(each.called == "spam" for each in every if each.label == "ham")
    missed = statistics.mean(each.called != "spam" for each in every if each.label == "spam")
    return f"{statistics.mean(map(error, folds)):.3%} / {alarms:.2%} / {missed:.0%}"


def topic_figures(folds: list[list[Judged]]) -> str:
    every = [(each.score, each.best == each.label) for fold in folds for each in fold]
    return f"{statistics.mean(right for _, right in every):.1%} / {calibration_error(every):.1%}"


def calibration_error(scored: Sequence[tuple[float, bool]]) -> float:
    """How far the leader's score is from the share of right leaders, over ten bins of scores."""
    gaps: dict[int, float] = defaultdict(float)
    for score, is_right in scored:
        gaps[min(math.floor(score * 10), 9)] += score - is_right
    return sum(map(abs, gaps.values())) / len(scored)


def ablate(
    bench: Bench,
    title: str,
    form: ModuleType,
    terms: dict[str, object],
    columns: dict[str, Trials],
    figure: Figure,
) -> None:
    bench.table(title, "without", *columns)
    bench.row("nothing", *(figure(run()) for run in columns.values()))
    for name, neutral in terms.items():
        with patch.object(form, name, neutral):
            bench.row(f"`{name}`", *(figure(run()) for run in columns.values()))


def run(bench: Bench) -> None:
    assassin, trec, sms = (learned(bench, name) for name in ("spamassassin", "trec-pilot", "sms"))
    columns = {
        "`spamassassin`": in_folds(assassin),
        "`trec-pilot`": in_folds(trec),
        "`sms`": in_folds(sms),
        "25 + 25 learned": with_only(assassin, *[(25, 25)] * 4),
        "lopsided": with_only(assassin, (10, 200), (200, 10), (45, 700), (900, 45)),
    }
    title = "The form for spam: 1−AUC / ham called spam / spam missed"
    ablate(bench, title, auto_spam, SPAM_TERMS, columns, spam_figures)

    news, enron, bank = (learned(bench, n) for n in ("newsgroups", "enron-folders", "banking77"))
    columns = {
        "`newsgroups`": in_folds(news),
        "`enron-folders`": in_folds(enron),
        "`banking77`": in_folds(bank),
        "15 learned of each": with_only(news, [15] * 20),
        "two categories": with_only(news, [0] * 3 + [100] * 2 + [0] * 15),
        "one stray document": with_only(news, [1] + [400] * 19),
    }
    title = "The form for topics: right leader / calibration error"
    ablate(bench, title, auto_topics, TOPIC_TERMS, columns, topic_figures)
