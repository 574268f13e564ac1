from contextlib import suppress

import pytest

from nbstore.watching import watcher
from scripts.servers.dovecot import Dovecot
from tests.support import program
from tests.watching.users import IMAPUser, MaildirUser, train


@pytest.fixture(scope="session")
def dovecot():
    program("dovecot"), program("openssl")
    with Dovecot() as server:
        yield server


@pytest.fixture(params=["maildir", "imap"])
def kind(request):
    return request.param


@pytest.fixture
def user(kind, backend, request, tmp_path, own_home, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(own_home / "state"))
    for name in "POLL_SECONDS", "AGENDA_SECONDS", "SETTLING_SECONDS":
        monkeypatch.setattr(watcher, name, getattr(watcher, name) / 20)
    if kind == "maildir":
        yield MaildirUser(tmp_path / "Maildir")
        return
    someone = IMAPUser(request.getfixturevalue("dovecot"))
    monkeypatch.setenv("NBSTORE_IMAP_PASSWORD", someone.server.password)
    yield someone
    with suppress(OSError):
        someone.client.shutdown()


@pytest.fixture
def watched(store, user):
    """A trained store whose watcher has had its first start on an empty mailbox."""
    train(store)
    user.catch_up(store)
    return store
