"""A broken installation is named, and nbstore as a library leaves its process as it was."""

import os
import subprocess
import sys

import pytest

from nbstore import Store
from tests.support import FOR_WORKERS, message, nbstore, one_line, write_folders


@pytest.mark.parametrize(
    ("module", "words", "code"),
    [("simplemma", "'lemmas' extra", 64), ("webencodings", "broken", 78)],
)
def test_a_missing_library_is_not_blamed_on_the_mail(tmp_path, module, words, code):
    db, mail = tmp_path / "store.db", write_folders(tmp_path / "mail", 2)
    with Store(db) as store:
        store.configure(lemmatize="en")
    (tmp_path / f"{module}.py").write_text("raise ImportError('gone')")
    without = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    assert words in one_line(nbstore("import", mail, "--db", db, code=code, **without))
    if module == "simplemma":
        filtered = nbstore("filter", "--db", db, stdin=message(), code=75, **without)
        assert words in one_line(filtered) and filtered.stdout == message()


def test_the_library_changes_nothing_process_wide(tmp_path):
    code = """
import gc, imaplib, os, signal, sys, nbstore
def state():
    own = gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(), os.nice(0)
    return own, imaplib._MAXLINE, signal.getsignal(2), signal.pthread_sigmask(signal.SIG_BLOCK, [])
before, during = state(), []
[getattr(nbstore, name) for name in nbstore.__all__]
with nbstore.Store(":memory:") as store:
    nbstore.import_folders(store, sys.argv[1], workers=2, progress=lambda _: during.append(state()))
assert during and all(each == before for each in [*during, state()])
"""
    subprocess.run([sys.executable, "-c", code, write_folders(tmp_path, FOR_WORKERS)], check=True)
