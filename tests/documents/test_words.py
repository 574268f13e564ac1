import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbstore import Mail
from nbstore.documents import limits
from nbstore.documents.words import words
from tests.support import features_of, message


def bag(document, **settings):
    return features_of(document, **settings)


@pytest.mark.parametrize(
    ("spellings", "word"),
    [
        (["Café", "CAFÉ", unicodedata.normalize("NFD", "Café"), "cafe\u200b\u0301"], "café"),
        (
            [
                "ｆｒｅｅ",
                "ＦＲＥＥ",
                "𝐅𝐑𝐄𝐄",
                "fr\u200bee",
                "f\u00adree",
                "fr\ufeffe\u2060e",
                "«free»",
            ],
            "free",
        ),
        (["Straße", "STRASSE"], "strasse"),
        (["ПРИВЕТ", "Привет!"], "привет"),
        (["हिन्दी"], "हिन्दी"),
        (["مرحبا"], "مرحبا"),
    ],
)
def test_spellings_of_a_word_give_one_feature(spellings, word):
    assert [words(spelling) for spelling in spellings] == [[word]] * len(spellings)


@pytest.mark.parametrize(
    ("word", "sentence"),
    [
        ("发票", "本公司代开发票请联系"),
        ("会議", "明日の会議は中止です"),
        ("ﾒｰﾙ", "迷惑メールです"),
        ("ประชุม", "พรุ่งนี้มีการประชุมตอนเช้า"),
        ("viagra", "购买viagra优惠"),
    ],
)
def test_a_word_is_found_in_a_script_without_spaces(word, sentence):
    assert set(bag(word)) and set(bag(word)) < set(bag(sentence))
    assert set(bag(word, min_length=4)) == set(bag(word))


def test_a_word_is_the_same_in_mail_and_in_text():
    text = "Grüße, 2 FRIENDS: don't wait 你好"
    assert bag(text).items() <= bag(Mail(message(body=text))).items()
    assert bag(text) == bag(Mail(text.encode()))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "the 2 cats ran r2d2"),
        ({"min_length": 3, "max_length": 3}, "the ran"),
        ({"digits": False}, "the cats ran"),
        ({"stop_words": ("THE", "ran")}, "2 cats r2d2"),
        ({"lemmatize": "en", "digits": False}, "the cat run"),
    ],
)
def test_settings_shape_words_but_not_the_callers_features(settings, expected):
    assert list(bag("The 2 cats ran R2D2 " + "x" * 41, **settings)) == expected.split()
    assert bag(["The", "2", "cats"], **settings) == {"The": 1, "2": 1, "cats": 1}


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_features_that_sql_can_hold(text):
    for feature in bag(text):
        assert feature.encode() and "\0" not in feature and len(feature) <= 40


def test_text_past_the_limits_is_read_in_part():
    assert bag("early" + " " * limits.TEXT_CHARACTERS + "late") == {"early": 1}
    many = bag(" ".join(f"w{n}" for n in range(limits.FEATURES + 10)))
    assert len(many) == limits.FEATURES and "w0" in many


def test_phrases_are_pairs_stems_lengths_of_numbers_and_near_stems():
    found = bag("The refund of 250", phrases=True, stop_words=("the",))
    words = {"refund", "of", "250"}
    near = {"of+refu*", "250+of*", "250+refu*"}
    assert found.keys() == words | near | {"refund of", "of 250", "refu*", "999*"}
