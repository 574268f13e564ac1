import json

import pytest

from nbstore import Store
from nbstore.cli import run
from tests.support import nbstore_json, write_folders


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command in this process and in a temporary folder, and gives what it printed."""

    def call(*arguments, code=0):
        assert run(list(map(str, arguments))) == code
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return call


def test_a_folder_needs_no_store_and_creates_none(tmp_path, own_home):
    root = write_folders(tmp_path / "mail", 6)
    result = nbstore_json("evaluate", root, "--report", tmp_path / "page.html")
    assert result["methods"]["binary"]["confusion"] == {"ham": {"ham": 2}, "spam": {"spam": 2}}
    assert "<svg" in (tmp_path / "page.html").read_text()
    assert not list(own_home.iterdir())


def test_a_folder_is_measured_with_the_models_settings(command, db, tmp_path):
    write_folders(tmp_path, 6)
    with Store(db) as store:
        store.configure({"method": "mixed", "threshold.mixed.junk": 1e300})
    out = command("evaluate", "good=ham", "junk=spam", "--db", db, "--folds", 2, "--json").out
    result = json.loads(out)
    assert result["method"] == "mixed"
    assert result["methods"]["mixed"]["confusion"]["junk"] == {"unsure": 6}


def test_a_read_only_store_is_measured_and_names_stay_text(command, tmp_path, overlapping):
    with Store(tmp_path / "mail.db") as store:
        store.learn_many(overlapping(30, ("ham", "\x1b[2Jspam")))
    before = (tmp_path / "mail.db").read_bytes()
    printed = command("evaluate", "--db", "sqlite:///mail.db?mode=ro", "--method", "fisher")
    assert printed.out.startswith("Left out each of 30 documents in turn.")
    assert "1-AUC" in printed.out
    assert "\\x1b[2Jspam" in printed.out
    assert "\x1b" not in printed.out
    assert printed.err == ""
    assert (tmp_path / "mail.db").read_bytes() == before


def test_tune_shows_before_and_after_and_a_dry_run_stores_nothing(command, tmp_path, overlapping):
    with Store(tmp_path / "mail.db") as store:
        store.learn_many(overlapping(160))
        store.configure(method="weighted")
        tune = "tune", "--db", "mail.db", "--false-alarm-rate", 0.05, "--workers", 1
        out = command(*tune, "--dry-run").out
        assert "Wanted: at most 5% ham called spam." in out
        assert ["before", "after"] in [line.split() for line in out.splitlines()]
        assert "this is a dry run" in out
        assert store.settings.stored == {"method": "weighted"}
        changes = json.loads(command(*tune, "--json").out)["changes"]
        assert changes
        assert all(store.settings[key] == change["after"] for key, change in changes.items())


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("evaluate", 66, "there is no store"),
        ("tune", 66, "there is no store"),
        ("evaluate mail --db typo.db", 66, "there is no store at typo.db"),
        ("--model typo evaluate mail --db empty.db", 66, "there is no model 'typo'"),
        ("evaluate nowhere", 66, "cannot read nowhere"),
        ("evaluate ham=mail/ham", 64, "only the category 'ham'"),
        ("evaluate mail/ham mail/spam", 64, "CATEGORY=PATH"),
        ("evaluate mail --folds 4", 64, "too few documents for 4 folds"),
        ("evaluate mail --method svm", 64, "'svm' is not one of"),
        ("evaluate mail --alpha 0", 64, "alpha must be"),
        ("evaluate mail --report nowhere/page.html", 64, "cannot write"),
        ("tune --db empty.db", 64, "found no documents"),
    ],
)
def test_bad_input_gets_one_line(command, tmp_path, arguments, code, words):
    write_folders(tmp_path / "mail", 3)
    with Store(tmp_path / "empty.db") as store:
        store.configure(alpha=2)
    printed = command(*arguments.split(), code=code)
    (line,) = printed.err.splitlines()
    assert words in line
    assert printed.out == ""
