import math
from datetime import UTC, datetime, timedelta

import pytest
from scipy import stats

from nbstore import Classifier, NBStoreError, Store, tune
from nbstore.evaluation import tuning
from nbstore.evaluation.cutoffs import goal_for
from nbstore.evaluation.trials import Judged
from nbstore.methods import METHODS
from nbstore.roles import Roles

# Or a second that ends while they are learned would decide which documents are the newest.
ONE_MOMENT = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
def textbook_methods(monkeypatch):
    """These tests are about the choice, so they leave out the default method and save time."""
    monkeypatch.setattr(
        tuning, "METHODS", {m: METHODS[m] for m in ("weighted", "multinomial", "fisher")}
    )


@pytest.fixture
def memory():
    with Store(":memory:") as opened:
        opened.configure(method="multinomial")
        yield opened


def verdicts(store, documents):
    found = Classifier(store).classify_many(features for features, _, _ in documents)
    return [(each[1], verdict.category) for each, verdict in zip(documents, found, strict=True)]


def test_what_is_stored_keeps_the_rate_on_new_mail(store, overlapping):
    store.learn_many(overlapping(400), received=ONE_MOMENT)
    store.configure(method="multinomial")
    fresh, generation = overlapping(2000, seed=1), store.stats().generation
    assert verdicts(store, fresh).count(("ham", "spam")) > 100

    dry = tune(store, 0.04, dry_run=True, workers=1)
    assert (dry.stored, store.stats().generation) == (False, generation)
    result = tune(store, 0.04, workers=1)
    assert (result.stored, store.stats().generation) == (True, generation + 1)
    assert result.changes == dry.changes
    assert all(store.settings[key] == change.after for key, change in result.changes.items())
    assert result.false_alarm == "ham called spam"
    assert result.after.false_alarm_rate <= 0.04 < result.before.false_alarm_rate
    assert verdicts(store, fresh).count(("ham", "spam")) <= 40
    assert verdicts(store, fresh).count(("spam", "spam")) > 250
    assert "half the rate" in result.notes[-1]


@pytest.mark.parametrize("method", ["multinomial", "fisher"])
def test_among_topics_few_sure_verdicts_are_wrong(memory, overlapping, method):
    memory.learn_many(overlapping(450, ("a", "b", "c")), received=ONE_MOMENT)
    memory.configure(method=method)
    result = tune(memory, 0.08, workers=1)
    assert (result.stored, result.false_alarm) == (True, "wrong among sure verdicts")
    fresh = verdicts(memory, overlapping(1500, ("a", "b", "c"), seed=1))
    sure = [label == called for label, called in fresh if called]
    assert len(sure) > 300
    assert sure.count(False) <= 0.08 * len(sure)


def test_errors_among_the_newest_documents_tighten_the_cutoff(memory, overlapping):
    old, start = overlapping(200, telling=0.9), datetime(2020, 1, 1, tzinfo=UTC)
    # Recent good mail has a spam word, and words of its own that only other recent mail shares.
    recent = [
        (["spam1", "new", "topic", "words"], "ham", f"recent{n}") if n >= 80 else document
        for n, document in enumerate(overlapping(100, seed=1, telling=0.9))
    ]
    for day, (features, category, id) in enumerate(old + recent):
        memory.learn([*features, id], category, id=id, received=start + timedelta(day))
    result = tune(memory, 0.05, workers=1)
    assert result.before.false_alarms == 0
    assert "With the newest documents held out" in result.notes[0]
    assert memory.settings.cutoff(result.method.after, "spam")


def test_clearly_bad_parameters_are_replaced(memory, overlapping):
    memory.learn_many(overlapping(300, telling=0.5), received=ONE_MOMENT)
    memory.configure(min_count=70)
    result = tune(memory, 0.05, workers=1)
    assert result.changes["min_count"] == tuning.Change(70, memory.settings["min_count"])
    assert result.after.caught > result.before.caught + 0.05
    assert tune(memory, 0.05, workers=1).changes == {}


def test_a_cutoff_that_is_too_strict_is_eased_only_with_enough_documents(memory, overlapping):
    memory.learn_many(overlapping(200, telling=0.9), received=ONE_MOMENT)
    memory.configure({"threshold.multinomial.spam": 1e200})
    result = tune(memory, workers=1)
    assert (result.supported, result.stored, result.changes) == (False, False, {})
    assert "1,600 ham documents, and 100 were tested" in result.notes[-1]
    result = tune(memory, 0.05, workers=1)
    assert (result.supported, result.before.caught) == (True, 0)
    assert result.after.caught > 0.9


def test_labels_that_mean_nothing_change_nothing(memory, overlapping):
    memory.learn_many(overlapping(200, telling=0), received=ONE_MOMENT)
    result = tune(memory, 0.01, workers=1)
    assert (result.changes, result.after) == ({}, result.before)
    assert any("No settings reach that rate" in note for note in result.notes)


def test_one_mislabelled_document_does_not_stop_all_spam_being_caught(memory, overlapping):
    memory.learn_many(overlapping(240, telling=0.45), received=ONE_MOMENT)
    memory.learn([f"spam{n}" for n in range(30)] * 4, "ham")
    result = tune(memory, 0.02, workers=1)
    assert result.after.false_alarm_rate <= 0.02 < result.before.false_alarm_rate
    assert result.after.caught > 0.5
    assert any("no room for chance" in note for note in result.notes)


def test_a_read_only_store_fails_before_the_work_but_allows_a_dry_run(tmp_path, overlapping):
    with Store(tmp_path / "mail.db") as store:
        store.learn_many(overlapping(8), received=ONE_MOMENT)
    stages = []
    with Store(f"sqlite:///{tmp_path}/mail.db?mode=ro") as store:
        with pytest.raises(NBStoreError, match="read-only"):
            tune(store, progress=lambda stage, *_: stages.append(stage))
        assert stages == ["Loading"]
        assert tune(store, dry_run=True).tested == 8


def test_settings_changed_during_the_run_are_not_overwritten(memory, overlapping):
    def meddle(stage, *_):
        if stage == "Checking":
            memory.configure(alpha=7)

    memory.learn_many(overlapping(200), received=ONE_MOMENT)
    with pytest.raises(NBStoreError, match="changed meanwhile"):
        tune(memory, 0.05, workers=1, progress=meddle)
    assert memory.settings.stored == {"method": "multinomial", "alpha": 7}


@pytest.mark.parametrize("rate", [0, -1, 0.6, math.nan])
def test_a_rate_must_be_a_small_share(memory, rate):
    with pytest.raises(NBStoreError, match="false-alarm rate must be"):
        tune(memory, rate)


def leaning_to_spam(label, lead):
    return Judged(label, "spam", "spam", 1.0, lead, 0.0, 0.0)


def test_a_cutoff_leaves_the_room_for_chance_that_scipy_gives():
    judged = [leaning_to_spam("ham", n + 1) for n in range(600)]
    judged += [leaning_to_spam("spam", n + 1.5) for n in range(600)]
    bar, _ = goal_for(["ham", "spam"], Roles(), 0.05).fit("mixed", judged)
    alarms = sum(each.lead > bar for each in judged[:600])
    assert stats.poisson.cdf(alarms, 30) <= 0.2 < stats.poisson.cdf(alarms + 1, 30)


def test_a_cutoff_never_parts_equal_scores_and_always_fits_a_setting():
    goal = goal_for(["good", "Junk"], Roles("good", "Junk"), 0.01)
    judged = [Judged(label, "Junk", "Junk", 1.0, 5000.0, 0.0, 0.0) for label in ("good", "Junk")]
    bar, caught = goal.fit("mixed", judged)
    assert caught == 0
    assert math.isfinite(goal.cutoffs("mixed", bar)["threshold.mixed.Junk"])
    assert goal.cutoffs("fisher", goal.fit("fisher", judged)[0]) == {"minimum.fisher.Junk": 1}
