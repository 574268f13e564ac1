import pytest

from nbstore.roles import roles_of


@pytest.mark.parametrize(
    ("categories", "folders", "ham", "spam"),
    [
        ([], {}, "ham", "spam"),
        (["Ham", "Spam"], {}, "Ham", "Spam"),
        (["ham", "junk"], {}, "ham", "junk"),
        (["junk", "spam", "ham"], {}, "ham", "spam"),
        (["good", "spam"], {}, "good", "spam"),
        (["travel", "spam"], {"Trips": "travel"}, "ham", "spam"),
        (["work", "travel", "spam"], {}, "ham", "spam"),
        (["good", "bad"], {}, "ham", "spam"),
        (["good", "bad"], {"ham": "good", "spam": "bad"}, "good", "bad"),
        (["good", "bad", "travel"], {"INBOX": "good", "Junk": "bad"}, "good", "bad"),
        (["ham"], {"spam": "ham", "Junk": ""}, "ham", "spam"),
    ],
)
def test_which_category_is_ham_and_which_is_spam(categories, folders, ham, spam):
    assert roles_of(categories, folders) == (ham, spam)
