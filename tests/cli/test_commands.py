import csv
import io
import json
import os
import pty
import subprocess
import sys

import click
import pytest

from nbstore import Classifier, Mail, Store, cli, import_folders
from tests.support import (
    FOR_WORKERS,
    NBSTORE,
    ROOT,
    execute,
    message,
    nbstore,
    nbstore_json,
    one_line,
    views,
    write_folders,
)


@pytest.fixture
def trained(db, store, tmp_path, monkeypatch):
    import_folders(store, write_folders(tmp_path / "train", 40))
    monkeypatch.setenv("NBSTORE_DB", db)
    return store


def every_command(group=cli.nbstore, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield (*path, name)
        if isinstance(command, click.Group):
            yield from every_command(command, (*path, name))


def test_every_command_has_an_example_the_store_options_and_a_place_in_the_docs(capsys):
    manual = (ROOT / "docs/commands.md").read_text()
    for path in [(), *every_command()]:
        assert cli.run([*path, "--help"]) == 0
        text = capsys.readouterr().out
        assert f"nbstore {' '.join(path)}" in text.split("Example")[1], path
        assert "--db" in text and "--model" in text
        assert f"nbstore {' '.join(path)}" in manual


def imported_by(*arguments, stdin=b""):
    command = [sys.executable, "-X", "importtime", "-m", "nbstore", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}


def test_a_command_imports_only_what_it_needs(trained):
    assert "sqlalchemy" not in imported_by("--help")
    needless = {"alembic", "chardet", "rich", "multiprocessing", "imapclient"}
    modules = imported_by("filter", stdin=message())
    assert "sqlalchemy" in modules and not modules & needless


def test_import_then_classify_a_folder_in_order(db, tmp_path):
    write_folders(tmp_path / "train", FOR_WORKERS)
    write_folders(tmp_path / "test", FOR_WORKERS, start=FOR_WORKERS)
    done = nbstore("--db", db, "import", tmp_path / "train")
    assert (
        done.stdout.startswith(b"1000 learned, 0 already known, 0 moved, 0 skipped")
        and not done.stderr
    )
    output = nbstore("classify", "--json", "test", "--db", db, cwd=tmp_path).stdout
    lines = [json.loads(line) for line in output.splitlines()]
    paths = sorted((tmp_path / "test").rglob("*.eml"))
    assert [line["source"] for line in lines] == [str(path.relative_to(tmp_path)) for path in paths]
    assert [line["best"] for line in lines] == [path.parent.name for path in paths]
    with Store(db) as store:
        verdicts = Classifier(store).classify_many(Mail(path.read_bytes()) for path in paths)
    assert [(x["category"], x["scores"]) for x in lines] == [
        (v.category, v.scores) for v in verdicts
    ]


def test_workers_use_the_models_feature_settings(db, tmp_path):
    (tmp_path / "stop.txt").write_bytes("# common\r\nThe\r\nyour\r\n".encode("utf-16"))
    nbstore(
        "config", "--new", "--db", db, "--stop-words-file", tmp_path / "stop.txt", "max_length=4"
    )
    nbstore("import", write_folders(tmp_path / "mail", FOR_WORKERS), "--db", db)
    words = {feature for feature, _ in views(db)[0]}
    assert "loan" in words and not {"the", "your", "cheap"} & words
    lines = nbstore(
        "classify", "--json", "--method", "fisher", tmp_path / "mail", "--db", db
    ).stdout
    with Store(db) as store:
        expected = Classifier(store, "fisher").classify(Mail(message("ham", 0))).scores
    assert json.loads(lines.splitlines()[0])["scores"] == expected
    assert "new model" in one_line(nbstore("config", "max_length=9", "--db", db, code=64))


def test_config_shows_sets_and_resets(trained):
    changed = nbstore_json(
        "config", "alpha=0.5", "threshold.weighted.a.b=3", "minimum.fisher.spam=0.9"
    )
    assert (changed["alpha"], changed["threshold.weighted.a.b"], changed["prior"]) == (
        0.5,
        3,
        "learned",
    )
    assert b"alpha = 1.0" in nbstore("config", "--reset", "alpha").stdout


def test_learn_and_forget_from_standard_input(trained):
    (id,) = nbstore_json("learn", "spam", stdin=b"zebra crossing")["ids"]
    assert nbstore_json("learn", "spam", stdin=b"zebra crossing\r\n")["known"] == 1
    assert "--new" in one_line(nbstore("learn", "spma", stdin=b"zebra crossing", code=64))
    assert nbstore_json("learn", "travel", "--new", stdin=b"zebra crossing")["moved"] == 1
    assert nbstore_json("forget", "--id", id)["forgotten"] == 1
    assert nbstore_json("forget", stdin=message("ham", 3))["forgotten"] == 1
    assert trained.categories() == {"ham": 39, "spam": 40}


def test_classify_explains_and_takes_options(trained):
    line = nbstore_json(
        "classify", "--text", "cheap lunch pills", "--explain", "--method", "binary", "--alpha", "3"
    )
    assert (
        line["scores"]
        == Classifier(trained, "binary", alpha=3).classify("cheap lunch pills").scores
    )
    assert {clue["feature"] for clue in line["features"]} == {"cheap", "lunch", "pills"}
    shown = nbstore("classify", "--explain", stdin=message("spam", 99)).stdout.decode()
    assert shown.startswith("-: spam (") and "influence" in shown and "overlap: spam" in shown
    assert nbstore("classify", stdin=b"").stdout.startswith(b"-: unsure")


def test_one_unreadable_file_does_not_stop_the_others(trained, tmp_path):
    (tmp_path / "train/ham/00001.eml").unlink()
    (tmp_path / "train/ham/00001.eml").symlink_to("nowhere")
    done = nbstore("classify", tmp_path / "train", code=66)
    assert len(done.stdout.splitlines()) == 79 and "00001.eml" in one_line(done)
    assert "00001.eml" in one_line(nbstore("import", tmp_path / "train"))


def test_stats_and_top(trained):
    stats = nbstore_json("stats")
    assert (stats["documents"], stats["categories"]["ham"]["documents"]) == (80, 40)
    assert b"80 documents" in nbstore("stats").stdout
    top = nbstore_json("top", "spam", "-n", "3")
    assert len(top) == 3 and all(t["elsewhere"] == 0 and t["documents"] > 20 for t in top)
    assert top[0]["documents"] == trained.count(top[0]["feature"], "spam")
    assert len(nbstore("top").stdout.splitlines()) == 21


def test_sql_prints_a_table_csv_or_json(trained):
    query = (
        "SELECT category, sum(documents) AS n, NULL AS n, 0.5 AS half"
        " FROM category_counts WHERE category LIKE '%m' GROUP BY 1 ORDER BY 1;"
    )
    assert nbstore_json("sql", query)[1] == {"category": "spam", "n": 40, "n:3": None, "half": 0.5}
    assert nbstore("sql", "--csv", stdin=query.encode()).stdout.split()[1] == b"ham,40,,0.5"
    assert nbstore("sql", query).stdout.splitlines()[2].split() == [b"spam", b"40", b"0.5"]
    assert nbstore_json("sql", "SELECT 1 WHERE 1 = 0") == []


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM nbstore_documents",
        "SELECT 1; DELETE FROM nbstore_documents",
        "COMMIT; DROP VIEW counts",
        "WITH gone AS (DELETE FROM nbstore_documents RETURNING 1) SELECT * FROM gone",
        "SELECT * INTO copied FROM counts",
        "PRAGMA journal_mode = DELETE",
        "ATTACH '{folder}/made.db' AS made",
        "VACUUM INTO '{folder}/made.db'",
        "SELECT * FROM typo",
    ],
)
def test_sql_only_reads(trained, tmp_path, statement, capsys):
    assert cli.run(["sql", statement.format(folder=tmp_path)]) == os.EX_USAGE
    assert "read-only SELECT" in capsys.readouterr().err
    assert (
        trained.check().documents == 80 and views(trained) and not (tmp_path / "made.db").exists()
    )


def test_users_text_stays_text_in_the_terminal_and_in_csv(trained, tmp_path):
    name = "\x1b]0;title\x07\x9b31m\u202e\nx"
    trained.learn(["=1+1", "@cmd", "-2", name], name)
    (path := tmp_path / "\x1b[2J.eml").write_bytes(message())
    for command in (
        ["stats"],
        ["top"],
        ["classify", "--explain", path],
        ["category", "list"],
        ["sql", "SELECT * FROM counts"],
    ):
        for flags in [], ["--json"]:
            assert not set("\x1b\x07\x9b\u202e") & set(nbstore(*command, *flags).stdout.decode())
    assert name in nbstore_json("stats")["categories"]
    output = nbstore(
        "sql", "--csv", "SELECT feature, -1 FROM counts WHERE length(category) > 9"
    ).stdout
    rows = list(csv.reader(io.StringIO(output.decode(), newline="")))[1:]
    assert sorted(rows) == sorted([text, "-1"] for text in ["'=1+1", "'@cmd", "'-2", name])


@pytest.mark.parametrize(
    "command",
    ["stats", "top", "classify", "forget", "check", "dump", "config", "upgrade", "model list"],
)
def test_only_learning_creates_a_store(db, command, capsys):
    assert (
        cli.run([*command.split(), "--db", db, *["--text=x"] * (command == "classify")])
        == os.EX_NOINPUT
    )
    assert "there is no store at" in capsys.readouterr().err
    assert (
        execute(db, "SELECT to_regclass('counts')") == [(None,)]
        if "://" in db
        else not os.path.exists(db)
    )


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("stats --model typo", 66, "no model 'typo'"),
        ("classify missing.eml", 66, "missing.eml"),
        ("import missing", 66, "missing"),
        ("top typo", 66, "no category"),
        ("classify --method typo", 64, "fisher"),
        ("config typo=1", 64, "no setting"),
        ("config alpha=-1", 64, "alpha must be"),
        ("typo", 64, "--help"),
        ("learn ham", 65, "nothing to learn"),
    ],
)
def test_bad_input_is_one_line(trained, command, code, words):
    assert words in one_line(nbstore(*command.split(), code=code))


def test_a_dry_run_or_a_wrong_path_creates_no_store(tmp_path):
    write_folders(tmp_path / "mail", 2)
    shown = nbstore("import", "mail", "--dry-run", "--db", "new.db", cwd=tmp_path).stdout.decode()
    assert "mail/spam  spam" in shown and "4 learned" in shown
    nbstore("import", "typo", "--db", "new.db", cwd=tmp_path, code=66)
    assert os.listdir(tmp_path) == ["mail"]


def test_the_store_comes_from_an_option_the_environment_the_config_file_or_the_data_folder(
    own_home, tmp_path, monkeypatch
):
    def learn_and_find(*options):
        nbstore(*options, "learn", "ham", stdin=message())
        (path,) = [*own_home.rglob("*.db"), *tmp_path.glob("*.db")]
        ((model,),) = execute(str(path), "SELECT name FROM nbstore_models")
        path.unlink()
        return path.name, model

    assert learn_and_find() == ("store.db", "default")
    (config := own_home / "config/nbstore/config.toml").parent.mkdir(parents=True)
    config.write_text('db = "file.db"\r\nmodel = "file"\r\n', encoding="utf-8-sig")
    assert learn_and_find() == ("file.db", "file")
    monkeypatch.setenv("NBSTORE_DB", str(tmp_path / "env.db"))
    assert learn_and_find() == ("env.db", "file")
    monkeypatch.setenv("NBSTORE_MODEL", "env")
    assert learn_and_find("--db", tmp_path / "option.db") == ("option.db", "env")
    monkeypatch.delenv("NBSTORE_MODEL")
    config.write_text('database = "typo.db"')
    assert "config.toml" in one_line(nbstore("stats", code=78))


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    command = [*NBSTORE, "import", write_folders(tmp_path / "mail"), "--db", tmp_path / "s.db"]
    done = subprocess.run(
        command, stderr=theirs, stdout=subprocess.PIPE, env=os.environ | {"TERM": "xterm"}
    )
    assert b"Importing" in os.read(ours, 10_000) and done.stdout.startswith(b"40 learned")
    os.close(ours)
    os.close(theirs)
