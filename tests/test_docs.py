"""The examples in the docs give the output shown, and the scripts do what the docs say."""

import csv
import os
import re
import subprocess
import sys

import pytest

from nbstore import NaiveBayes, Watcher, import_folders
from tests.support import ROOT, SAMPLE, program

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?")
DATES = {
    "datetime('now', '-1 month')": "now() - interval '1 month'",
    "date(time, 'weekday 0', '-6 days')": "date_trunc('week', time)",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def output_of(command, db):
    """What a terminal shows, as if the present folder were the home /home/me."""
    home = os.getcwd()
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        env=os.environ | {"NBSTORE_DB": db, "HOME": home, "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    status = f"[exit {done.returncode}]\n" if done.returncode else ""
    return done.stdout.replace(home, "/home/me") + status


@pages_with("console")
def test_each_command_prints_what_is_shown(page, db, sample):
    subprocess.run(["./make-maildir", "Maildir"], check=True)
    session = "".join(blocks(page, "console"))
    examples = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", session, re.M)
    assert len(examples) == len(re.findall(r"^\$ ", session, re.M))
    for command, shown in examples:
        assert TIME.sub("", output_of(command, db)) == TIME.sub("", shown), command


@pages_with("pycon")
def test_each_line_of_python_gives_what_is_shown(page, db, sample, tmp_path):
    subprocess.run(["./make-maildir", "Maildir"], check=True)
    url = db.replace("postgresql:", "postgresql+psycopg:") if "://" in db else f"sqlite:///{db}"
    session = "\n".join(blocks(page, "pycon"))
    session = session.replace('"mail.db"', repr(db)).replace('"sqlite:///app.db"', repr(url))
    (tmp_path / "session.txt").write_text(session)
    command = [sys.executable, "-m", "doctest", tmp_path / "session.txt"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def in_the_stock_shell(db, query):
    if "://" in db:
        command = [program("psql"), "-X", "--csv", "-t", "-v", "ON_ERROR_STOP=1", db]
    else:
        command = [program("sqlite3"), "-bail", "-csv", db]
    output = subprocess.run(command, input=query, check=True, capture_output=True, text=True).stdout
    return list(csv.reader(output.splitlines()))


def test_the_recipes_run_in_the_stock_shell_and_the_verdicts_equal_pythons(
    db, backend, store, sample
):
    subprocess.run(["./make-maildir", "Maildir"], check=True)
    import_folders(store, "Maildir")
    Watcher(store, "Maildir").run_once()
    page = ROOT / "docs/sql.md"
    recipes = blocks(page, "sql")
    for date, on_postgres in DATES.items() if backend == "postgres" else ():
        assert f"On Postgres, write `{on_postgres}`" in page.read_text()
        recipes = [query.replace(date, on_postgres) for query in recipes]
    results = [in_the_stock_shell(db, query) for query in recipes]
    assert all(results)
    assert [len(store.sql(query)) for query in recipes] == list(map(len, results))

    text = "free cash for lunch, free"
    multinomial, weighted = ({name: float(x) for name, x in rows} for rows in results[-2:])
    verdict = NaiveBayes(store, "multinomial").classify(text)
    assert multinomial == pytest.approx(verdict.scores, abs=1e-9)
    assert next(iter(multinomial)) == verdict.category
    assert weighted == pytest.approx(NaiveBayes(store).explain(text).log_scores, abs=1e-9)


def test_the_import_script_imports(db):
    command = [sys.executable, ROOT / "scripts/import_folders.py", db, SAMPLE / "mail"]
    assert subprocess.check_output(command).startswith(b"40 learned")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
