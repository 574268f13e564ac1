import gc
import io
import os
import re
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbstore import Classifier, Mail, Store, Verdict, filter_message, import_folders
from nbstore.documents import limits
from nbstore.errors import NotFoundError
from nbstore.methods import METHODS
from nbstore.spamd import protocol, verdicts
from nbstore.spamd.models import WARM_USERS, Models
from nbstore.spamd.protocol import Refusal
from nbstore.spamd.service import Service
from nbstore.stamp import UNREADABLE, header_for
from nbstore.storage import access_to
from scripts.servers.spamd import request
from tests.support import message, text, views, write_folders

SPAM, HAM = message("spam", 100), message("ham", 100)
AS_SPAM, AS_HAM = ("Message-class: spam", "Set: local"), ("Message-class: ham", "Set: local")


def train(store, ham="ham", spam="spam"):
    labels = {"ham": ham, "spam": spam}
    store.learn_many((Mail(message(c, n)), labels[c]) for c in labels for n in range(40))
    return store


def serving(store, method=None, per_user=False, max_models=0, max_tells=8, **options):
    """A function from the parts of a request to its answer."""
    models = Models(store, method, per_user=per_user, max_models=max_models)
    service = Service(models, max_tells=max_tells, **options)

    def ask(*parts, **more):
        return service.answer(
            protocol.read_request(io.BytesIO(request(*parts, **more)).read, 10**6)
        )

    return ask


def body(answer):
    return answer.reply.partition(b"\r\n\r\n")[2]


def refused(ask, *parts):
    with pytest.raises(Refusal) as refusal:
        ask(*parts)
    return refusal.value.exit_code


@pytest.fixture(scope="module")
def trained():
    with Store(":memory:") as store:
        yield train(store)


@pytest.fixture
def existing(store, db):
    """The trained store as the command opens it, which makes no model."""
    train(store)
    with Store(db, create=False) as opened:
        yield opened


def test_served_verdicts_equal_single_and_bulk_ones(existing):
    mixed = [message("ham", n, text("spam", n)[: 15 * n]) for n in range(50, 54)]
    raws = [SPAM, HAM, message("travel"), b"\x89PNG\0", *mixed]
    for method in METHODS:
        ask, classifier = serving(existing, method), Classifier(existing, method)
        for raw, bulk in zip(raws, classifier.classify_many(map(Mail, raws)), strict=True):
            processed = body(ask("PROCESS", raw))
            assert processed == filter_message(Classifier(existing, method), raw)
            assert processed == header_for(bulk) + b"\n" + raw
            assert header_for(bulk).endswith(body(ask("REPORT", raw)).splitlines()[0])


@given(st.sampled_from(["spam", "ham", "travel", None]), st.floats(0, 1))
def test_only_sure_spam_scores_above_the_threshold(category, score):
    verdict = Verdict(
        category, category or "spam", {"spam": score, category or "ham": score}, "auto"
    )
    _, flag, _, points, _, threshold = protocol.spam_field(verdicts.points(verdict)).split()
    assert float(points) != float(threshold)
    assert (flag == "True") == (float(points) > float(threshold)) == (category == "spam")


def test_each_verb_gets_its_reply(trained):
    ask = serving(trained)
    assert ask("PING", b"").reply == b"SPAMD/1.5 0 PONG\r\n"
    assert ask("SKIP", b"").reply == b""
    check = rb"SPAMD/1.1 0 EX_OK\r\nSpam: True ; \d+\.\d / 5\.0\r\n\r\n"
    assert re.fullmatch(check, ask("CHECK", SPAM).reply)
    assert body(ask("SYMBOLS", HAM)) == b"NBSTORE_HAM"
    assert body(ask("REPORT_IFSPAM", SPAM)) == body(ask("REPORT", SPAM)) != b""
    assert body(ask("REPORT_IFSPAM", HAM)) == b""
    assert body(ask("HEADERS", HAM)) == body(ask("PROCESS", HAM)).partition(b"\n\n")[0] + b"\n\n"


def test_a_report_for_exim_follows_the_spam_field_directly(trained):
    reply = serving(trained)("REPORT", SPAM, version="1.2").reply
    assert re.match(rb"SPAMD/1.1 0 EX_OK\r\nSpam: True ; \S+ / 5.0\r\n\r\nspam; score=", reply)


def test_odd_names_and_features_stay_plain_text():
    with Store(":memory:") as store:
        train(store, ham="é,\r\nBcc: x")
        store.learn(Mail(raw := message("ham", 1, "привет", X_Mailer="\x1b[2J")), "é,\r\nBcc: x")
        ask = serving(store, "multinomial")
        assert body(ask("SYMBOLS", HAM)) == b"NBSTORE__BCC_X"
        assert re.fullmatch(rb"([ -~]+\n)+", body(ask("REPORT", raw)))


def test_a_message_that_the_library_refuses_passes_as_unsure(trained, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 100)
    answer = serving(trained)("PROCESS", SPAM)
    assert b"Spam: False ; 0.0 / 5.0" in answer.reply
    assert body(answer) == UNREADABLE + b"\n" + SPAM


def test_the_log_names_the_message_and_quotes_none_of_it(trained):
    log = serving(trained)("REPORT", SPAM).log
    assert re.fullmatch(
        rf"REPORT: spam; score=\S+ method=\w+; model='default'; bytes={len(SPAM)}; "
        "message-id='<spam-100@example.org>'",
        log,
    )


def test_other_filters_fields_change_only_on_request(trained):
    theirs = b"X-Spam-Flag: YES\nX-Spam-Status: Yes,\n\tscore=9\n"
    assert body(serving(trained)("PROCESS", theirs + HAM)).endswith(theirs + HAM)
    ask = serving(trained, spam_headers=True)
    _, status, rest = body(ask("PROCESS", theirs + HAM)).split(b"\n", 2)
    assert re.fullmatch(rb"X-Spam-Status: No, score=-\S+ required=5.0 tests=NBSTORE_HAM", status)
    assert rest == HAM
    flagged = body(ask("PROCESS", SPAM))
    assert b"\nX-Spam-Flag: YES\nX-Spam-Level: *****" in flagged
    assert Mail(flagged).id == Mail(SPAM).id


@pytest.mark.parametrize("raw", [SPAM, HAM.replace(b"\n", b"\r\n"), b" cheap pills\n", b""])
def test_spam_fields_twice_equal_spam_fields_once(trained, raw):
    ask = serving(trained, spam_headers=True)
    once = body(ask("PROCESS", raw))
    assert once.endswith(raw)
    assert body(ask("PROCESS", once)) == once


def test_tell_learns_moves_and_forgets_exactly(existing):
    ask, before = serving(existing), views(existing)
    for raw in SPAM, body(ask("PROCESS", SPAM)):
        assert b"DidSet: local\r\n" in ask("TELL", raw, *AS_SPAM).reply
        assert existing.categories() == {"ham": 40, "spam": 41}
    ask("TELL", SPAM, "Message-class: ham", "Set: local", "Remove: remote")
    assert existing.categories() == {"ham": 41, "spam": 40}
    assert b"DidRemove: local\r\n" in ask("TELL", SPAM, "Remove: local").reply
    assert b"DidRemove" not in ask("TELL", SPAM, "Remove: local").reply
    assert views(existing) == before


def test_no_import_undoes_a_tell(existing, tmp_path):
    serving(existing)("TELL", message("spam", 0), *AS_HAM)
    import_folders(existing, write_folders(tmp_path, 2))
    assert existing.categories() == {"ham": 41, "spam": 39}


def test_a_tell_that_is_unclear_or_unwanted_changes_nothing(trained):
    ask, before = serving(trained), trained.stats()
    assert refused(ask, "TELL", SPAM, "Set: local") == os.EX_PROTOCOL
    assert refused(ask, "TELL", SPAM, "Set: local", "Message-class: new") == os.EX_PROTOCOL
    assert refused(ask, "TELL", SPAM, *AS_SPAM, "Remove: local") == os.EX_PROTOCOL
    assert refused(ask, "TELL", b"\n", *AS_SPAM) == os.EX_DATAERR
    assert refused(serving(trained, learns=False), "TELL", SPAM, *AS_SPAM) == os.EX_NOPERM
    assert b"Did" not in ask("TELL", SPAM, "Message-class: spam", "Set: remote").reply
    assert trained.stats() == before


def test_tell_adds_no_third_category():
    with Store(":memory:") as store:
        assert refused(serving(train(store, spam="work")), "TELL", HAM, *AS_SPAM) == os.EX_DATAERR


def test_tell_goes_by_the_models_names_for_ham_and_spam():
    with Store(":memory:") as store:
        ask = serving(train(store, ham="Ham", spam="junk"))
        ask("TELL", SPAM, *AS_SPAM), ask("TELL", HAM, *AS_HAM)
        assert store.categories() == {"Ham": 41, "junk": 41}


def test_waiting_tells_are_bounded_and_hold_up_no_verdict(existing, store):
    ask = serving(existing, max_tells=20)
    with ThreadPoolExecutor(21) as pool:
        with access_to(store).writing():
            tells = [pool.submit(ask, "TELL", message("spam", n), *AS_SPAM) for n in range(50, 71)]
            assert next(as_completed(tells)).exception().exit_code == os.EX_TEMPFAIL
            assert b"Spam: True" in ask("CHECK", SPAM).reply
        assert sum(tell.exception() is None for tell in tells) == 20
    assert existing.categories()["spam"] == 60


def test_user_picks_the_model_only_on_request(existing, db):
    with Store(db, "alice") as contrary:
        train(contrary, ham="spam", spam="ham")
    assert b"Spam: True" in serving(existing)("CHECK", SPAM, "User: alice").reply
    ask = serving(existing, per_user=True)
    assert b"Spam: False" in ask("CHECK", SPAM, "User: alice").reply
    assert b"Spam: True" in ask("CHECK", SPAM, "User: bob").reply
    assert b"Spam: True" in ask("CHECK", SPAM).reply
    ask("TELL", SPAM, *AS_SPAM, "User: alice")
    assert existing.models() == {"alice": 81, "default": 80}
    existing.delete_model("alice")
    assert "model='default'" in ask("CHECK", SPAM, "User: alice").log


def test_no_request_makes_a_model_by_default(existing):
    ask = serving(existing, per_user=True)
    ask("CHECK", SPAM, "User: bob")
    ask("TELL", SPAM, "Remove: local", "User: bob")
    assert refused(ask, "TELL", SPAM, *AS_SPAM, "User: bob") == os.EX_NOUSER
    assert refused(ask, "CHECK", SPAM, "User: a\0b") == os.EX_NOUSER
    assert existing.models() == {"default": 80}


def test_new_models_stand_on_the_shared_one_up_to_the_limit(existing):
    ask = serving(existing, per_user=True, max_models=3)
    with ThreadPoolExecutor(6) as pool:
        tells = [pool.submit(ask, "TELL", SPAM, *AS_SPAM, f"User: u{n}") for n in range(6)]
    assert sum(tell.exception() is None for tell in tells) == 2
    assert sorted(existing.models().values()) == [1, 1, 80]
    user = min(existing.models().keys() - {"default"})
    assert b"Spam: False" in ask("CHECK", HAM, f"User: {user}").reply
    existing.delete_category("spam")
    assert body(ask("SYMBOLS", message("spam", 77), f"User: {user}")) == b"NBSTORE_UNSURE"


def test_a_login_and_its_local_part_can_name_one_model(existing):
    models = Models(existing, None, per_user=True, local_domains=["Example.org"])
    users = "pat", "Pat@example.ORG", "pat@example.net", "default@example.org"
    assert list(map(models.name_for, users)) == ["pat", "pat", *users[2:]]


def test_a_deleted_model_is_an_error_unless_users_have_their_own(existing):
    existing.delete_model("default")
    with pytest.raises(NotFoundError):
        serving(existing)("CHECK", SPAM)
    ask = serving(existing, per_user=True, max_models=1)
    assert body(ask("SYMBOLS", SPAM, "User: bob")) == b"NBSTORE_UNSURE"
    ask("TELL", SPAM, *AS_SPAM, "User: bob")
    assert existing.models() == {"bob": 1}


def test_many_users_share_one_pool_and_a_few_caches(existing):
    ask = serving(existing, per_user=True)
    for number in range(2 * WARM_USERS):
        existing.copy_model("default", f"u{number}")
        assert f"model='u{number}'" in ask("CHECK", SPAM, f"User: u{number}").log
    alive = [
        thing
        for thing in gc.get_objects()
        if type(thing) is Classifier
        and access_to(thing.store).database is access_to(existing).database
    ]
    assert len(alive) == WARM_USERS + 1
