from html.parser import HTMLParser

import pytest

from nbstore import NBStoreError, Store, evaluate

HOSTILE = '</td><script>alert("$body")</script><img src=//example.org>\x1b[31m\u202e'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text.append(data)


def evaluated(documents):
    with Store(":memory:") as store:
        store.learn_many(documents)
        return evaluate(store, folds=2, methods=["mixed", "fisher"])


@pytest.mark.parametrize("others", [1, 19])
def test_the_page_has_its_charts_and_keeps_names_as_text(tmp_path, overlapping, others):
    documents = overlapping(120, (HOSTILE, *(f"topic {n}" for n in range(others))))
    result = evaluated((features, category, HOSTILE + id) for features, category, id in documents)
    result.write_report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")

    assert not {"script", "img", "link", "a", "iframe"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert (page.tags.count("svg"), page.tags.count("polyline")) == (3, 2)
    assert {"Confusion matrix", "Score histogram", "ROC curve"} <= set(page.text)
    assert HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e") in page.text
    assert "Most likely mislabelled, by mixed" in page.text


def test_very_many_categories_get_a_list_and_no_matrix(tmp_path, overlapping):
    result = evaluated(overlapping(160, [f"c{n}-" for n in range(40)]))
    result.write_report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "Commonest confusions" in page.text
    assert page.tags.count("td") < 40 * 40


def test_only_the_owner_can_read_it_and_it_never_replaces_a_store(tmp_path, overlapping):
    result = evaluated(overlapping(8))
    (tmp_path / "old.html").write_text("old")
    (tmp_path / "old.html").chmod(0o644)
    for name in "new.html", "old.html":
        result.write_report(tmp_path / name)
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
    Store(tmp_path / "mail.db").close()
    with pytest.raises(NBStoreError, match="is a database"):
        result.write_report(tmp_path / "mail.db")
