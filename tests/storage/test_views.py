"""What the SQL user gets beyond the counts."""

from datetime import UTC, datetime

import pytest
from scipy.stats import pearsonr

from tests.support import message, nbstore_json
from tests.watching.users import MaildirUser, train


def test_top_puts_a_common_telling_word_before_a_rare_one(store):
    store.configure(phrases=True)
    refunds = ["the refund"] * 3 + ["refund please"] * 3 + ["refund", "hurry", "hurry the"]
    texts = [*refunds, *["the card"] * 30, "refund"]
    labels = ["refunds"] * 9 + ["cards"] * 31
    store.learn_many(zip(texts, labels, strict=True))
    first, *others = store.top(20, "refunds")
    assert first[1:4] == ("refund", 7, 1) and not any("*" in each.feature for each in others)
    correlation = pearsonr(
        [float("refund" in t) for t in texts], [float(c == "refunds") for c in labels]
    )[0]
    query = "SELECT strength FROM telling_features WHERE feature = :word ORDER BY category"
    strengths = [row["strength"] for row in store.sql(query, {"word": "refund"})]
    assert strengths == pytest.approx([-(correlation**2), correlation**2])


def test_learned_documents_have_real_timestamps(store):
    store.learn("word", "a", id=7, received=datetime(2020, 5, 17, 12, tzinfo=UTC), source="here")
    (row,) = store.sql(
        "SELECT id, category, origin, source FROM learned_documents"
        " WHERE received > '2020-05-16' AND received < '2020-05-19' AND learned > received"
    )
    assert list(row.values()) == ["7", "a", "correction", "here"]


def test_mail_decisions_are_the_journal(store, tmp_path):
    user = MaildirUser(tmp_path / "Maildir")
    train(store)
    user.deliver(message("spam", Subject="pills"))
    user.catch_up(store)
    (row,) = store.sql(
        "SELECT action, target, subject FROM mail_decisions WHERE time > '2020-01-01'"
    )
    assert list(row.values()) == ["move", "Junk", "pills"]


def test_a_parameter_stays_text(store):
    store.learn("word", "a")
    query = "SELECT feature FROM counts WHERE feature LIKE 'w%' AND category = :name"
    assert (len(store.sql(query, name="a")), store.sql(query, name="' OR ''='")) == (1, [])


def test_trace_lists_the_documents_that_hold_a_feature(db, store):
    store.learn_many([("odd odd", "a", 1), ("even", "a", 2), ("odd", "b", 3)])
    found = nbstore_json("trace", "odd", "--db", db)
    assert [(each["id"], each["occurrences"]) for each in found] == [("1", 2), ("3", 1)]
