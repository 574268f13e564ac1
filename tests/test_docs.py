"""The examples in the docs run, and the scripts do what the docs say."""

import csv
import os
import re
import subprocess
import sys

import pytest

from nbstore import NaiveBayes, import_folders
from tests.support import ROOT, SAMPLE, program

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, db, sample):
    code = "\n".join(blocks(page, "python")).replace('"mail.db"', repr(db))
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_examples_run(db, sample):
    script = "\n".join(blocks("docs/commands.md", "sh"))
    done = subprocess.run(
        ["sh", "-ec", script], env=os.environ | {"NBSTORE_DB": db}, check=True, capture_output=True
    )
    assert b"new/offer.eml: spam" in done.stdout and b"new/meeting.eml: ham" in done.stdout


def in_the_stock_shell(db, query):
    if "://" in db:
        command = [program("psql"), "-X", "--csv", "-t", "-v", "ON_ERROR_STOP=1", db]
    else:
        command = [program("sqlite3"), "-bail", "-csv", db]
    output = subprocess.run(command, input=query, check=True, capture_output=True, text=True).stdout
    return list(csv.reader(output.splitlines()))


def test_the_recipes_run_in_the_stock_shell_and_the_verdicts_equal_pythons(db, store):
    import_folders(store, SAMPLE / "mail")
    results = [in_the_stock_shell(db, query) for query in blocks("docs/sql.md", "sql")]
    assert all(results)
    assert [len(store.sql(query)) for query in blocks("docs/sql.md", "sql")] == list(
        map(len, results)
    )
    assert results[0] == [["ham", str(store.count("meeting", "ham")), "4"]]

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
