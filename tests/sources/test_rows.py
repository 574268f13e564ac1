"""Rows from files as people save them, and from queries."""

import csv
import gzip
import io
import json

import pytest

from nbstore import Classifier, Mail, NBStoreError, Store, classify_paths, evaluate, import_folders
from tests.support import execute, message, nbstore, nbstore_json, one_line, text, views

ROWS = [
    ("Le café était déjà froid, très déçu", "food"),
    ('my card; the "gold" one\nis lost', "cards"),
    ("where is the crème brûlée", "food"),
]
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def as_csv(rows=ROWS, header=("text", "category"), **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([header, *rows])
    return file.getvalue()


def as_json_lines(*keys):
    return "".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in ROWS)


def saved(folder, name, data):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder / name


def learned_from(path):
    with Store(":memory:") as store:
        summary = import_folders(store, path)
        return views(store), [(f.source.rpartition(":")[2], f.reason) for f in summary.failures]


VARIATIONS = {
    "semicolons.csv": as_csv(delimiter=";"),
    "tabs.csv": as_csv(delimiter="\t"),
    "quoted.tsv": as_csv(delimiter="\t", quoting=csv.QUOTE_ALL),
    "bom.CSV": as_csv().encode("utf-8-sig"),
    "windows.csv": as_csv().encode("cp1252"),
    "late windows.csv": (as_csv([]) + ",\n" * 100_000 + as_csv()).encode("cp1252"),
    "unicode.csv": as_csv(delimiter="\t").encode("utf-16"),
    "old mac.csv": as_csv(lineterminator="\n").replace("\n", "\r"),
    "header.csv": as_csv(header=(" Text ", "LABEL")),
    "spaces.csv": as_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "title.csv": "sep=,\nTickets, by text and team\n\n" + as_csv(),
    "gaps.csv": as_csv([(), ROWS[0], ("", " "), *ROWS[1:], ()]),
    "more columns.csv": as_csv(
        [(n, c, t, "") for n, (t, c) in enumerate(ROWS)], ("", "label", "text")
    ),
    "repeats.csv": as_csv() + as_csv(),
    "packed.csv.gz": gzip.compress(as_csv().encode()),
    "plain.jsonl": as_json_lines("text", "category"),
    "windows.jsonl": ("\n" + as_json_lines("Text", "Label")).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_file_as_people_save_it_gives_the_counts_of_a_clean_one(tmp_path, name):
    clean = learned_from(saved(tmp_path, "clean.csv", as_csv()))
    assert learned_from(saved(tmp_path, name, VARIATIONS[name])) == clean
    assert clean[0][0]["crème", "food"] == (1, 1) and clean[1] == []


def test_a_bad_row_is_named_by_its_line_and_swallows_no_other(tmp_path):
    lines = [
        '"two\nlines",a',
        "no category,",
        ",a",
        "one,too,many",
        '"stray,a',
        "x,unsure",
        '"ok",b',
    ]
    (_, totals), failures = learned_from(saved(tmp_path, "t.csv", as_csv([]) + "\n".join(lines)))
    assert [line for line, _ in failures] == ["4", "5", "6", "7", "8"]
    assert {name: documents for name, (documents, _) in totals.items()} == {"a": 1, "b": 1}


def test_tsv_without_quoting_keeps_its_quotes_as_text(tmp_path):
    lines = 'label\ttext\na\t"Hi there\nb\tsee you"\nc\t"so" it goes\n'
    (_, totals), failures = learned_from(saved(tmp_path, "t.tsv", lines))
    assert (sorted(totals), failures) == (["a", "b", "c"], [])


def test_a_long_field_is_read_and_the_csv_modules_limit_stays(tmp_path):
    (counts, _), _ = learned_from(saved(tmp_path, "t.csv", as_csv([("word " * 50_000, "a")])))
    assert counts["word", "a"] == (1, 50_000) and csv.field_size_limit() == 131_072


@pytest.mark.parametrize(
    "name, data, complaint",
    [
        ("t.csv", "Subject;Body;Team\na;b;c\n", "no column 'text', but Subject, Body, Team; name"),
        ("t.csv", "text,team\na,b\n", "no column 'category', but text, team; name one with --cat"),
        ("t.csv", "text,text,label\na,b,c\n", "two columns 'text'"),
        ("t.jsonl", '{"body": "a", "label": "b"}', "no column 'text', but body, label"),
        ("t.jsonl", '[{"text": "a"}]', "one JSON array"),
        ("t.xlsx", b"PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, data, complaint):
    with pytest.raises(NBStoreError, match=complaint):
        learned_from(saved(tmp_path, name, data))


@on_sqlite
def test_columns_are_named_and_rows_come_through_a_pipe(db):
    rows = as_csv([(7, "lost", "my card", "cards")], ("Ticket No", "subject", "body", "team"))
    columns = "--text-column", "subject", "--text-column", "body", "--category-column", "team"
    done = nbstore(
        "import", "-", *columns, "--id-column", "ticket_no", "--db", db, stdin=rows.encode()
    )
    assert "`phrases` is now on" in one_line(done)
    assert views(db)[0]["lost my", "cards"] == (1, 1)
    assert execute(db, "SELECT id FROM learned_documents") == [("7",)]


def test_an_id_from_another_source_is_not_overwritten(db, store, tmp_path):
    header = "id", "text", "label"
    first = saved(tmp_path, "first.csv", as_csv([(1, "one", "a"), (1, "again", "a")], header))
    other = saved(tmp_path, "other.csv", as_csv([(1, "other", "b")], header))
    assert "an earlier row has its id" in import_folders(store, first).failures[0].reason
    assert "--id-prefix" in one_line(nbstore("import", other, "--db", db))
    assert "another source" in one_line(nbstore("forget", other, "--db", db, code=66))
    nbstore("import", other, "--id-prefix", "o-", "--db", db)
    assert store.categories() == {"a": 1, "b": 1}
    saved(tmp_path, "first.csv", as_csv([(1, "edited", "a")], header))
    assert import_folders(store, first).replaced == 1
    assert import_folders(store, other, relabel=True).moved == 1


@on_sqlite
def test_rows_add_no_category_to_a_mail_filter_unless_it_is_named(db, store, tmp_path):
    store.learn_many([(Mail(message(category)), category) for category in ("ham", "spam")])
    path = saved(tmp_path, "t.csv", as_csv([("pills", "spam"), *ROWS]))
    assert "--model" in one_line(nbstore("import", path, "--db", db, code=64))
    assert store.categories() == {"ham": 1, "spam": 1}
    nbstore("import", path, "--db", db, "--model", "default")
    assert len(store.categories()) == 4 and not store.settings["phrases"]


@on_sqlite
def test_phrases_are_left_off_where_the_user_has_chosen_or_the_texts_are_long(db, tmp_path):
    short, long = (saved(tmp_path, f"{n}.csv", as_csv([("a b " * n, "x")])) for n in (1, 50))
    for model, settings, path in (
        ("a", {"phrases": False}, short),
        ("b", {"method": "fisher"}, short),
        ("c", {}, long),
    ):
        with Store(db, model) as store:
            store.configure(settings)
            import_folders(store, path)
            assert store.count("a b", "x") == 0


@on_sqlite
def test_learn_and_forget_take_rows_and_a_text(db, store, tmp_path):
    path = saved(tmp_path, "t.csv", "text\nbuy now, please\nwin; big\n")
    nbstore("learn", "spam", path, "--db", db)
    for _ in range(2):
        nbstore("learn", "ham", "--text", "lunch?", "--db", db)
    assert store.categories() == {"ham": 1, "spam": 2} and store.count("please", "spam") == 1
    assert nbstore("forget", path, "--db", db).stdout == b"2 forgotten, 0 not known\n"
    (tmp_path / "in" / "spam").mkdir(parents=True)
    path.rename(tmp_path / "in" / "spam" / "t.csv")
    assert import_folders(store, tmp_path / "in").learned == 1


@on_sqlite
def test_classify_gives_a_line_for_each_row_and_formulas_stay_text(db, store, tmp_path):
    store.learn_many((text(c, n), c) for c in ("ham", "spam") for n in range(40))
    rows = [(1, text("spam", 99), "-5"), (2, "", "=1+1"), (3, text("ham", 99), "@x")]
    path = saved(tmp_path, "new.csv", as_csv(rows, ("id", "text", "score"), delimiter=";"))
    lines = nbstore("classify", "--json", path, "--db", db).stdout.splitlines()
    assert [(j["id"], j["category"]) for j in map(json.loads, lines)] == [
        ("1", "spam"),
        ("2", None),
        ("3", "ham"),
    ]
    header, *found = csv.reader(
        nbstore("classify", "--csv", path, "--db", db).stdout.decode().splitlines()
    )
    assert header == ["id", "text", "score", "verdict", "best", "nbstore_score"]
    assert [row[2:4] for row in found] == [["-5", "spam"], ["'=1+1", "unsure"], ["'@x", "ham"]]
    assert len(list(classify_paths(Classifier(store), path))) == 3


def test_a_query_is_learned_and_classified_in_the_applications_database(db, new_db):
    values = ", ".join(
        f"({n}, '{text(c, n)}', '{c}')" for n, c in enumerate(["ham", "travel"] * 20)
    )
    execute(
        db,
        "CREATE TABLE tickets (id integer, body text, team text)",
        f"INSERT INTO tickets VALUES {values}, (99, '{text('travel', 99)}', NULL)",
    )
    known = "SELECT id, body AS text, team AS category FROM tickets WHERE team LIKE '%a%'"
    assert nbstore_json("evaluate", "--query", known, "--db", db)["documents"] == 40
    assert nbstore_json("import", "--query", known, "--db", db)["learned"] == 40
    assert nbstore_json("import", "--query", known, "--db", db)["known"] == 40
    assert (
        nbstore_json("import", "--query", known, "--source", db, "--db", new_db())["learned"] == 40
    )
    asked = "classify", "--csv", "--db", db, "--query"
    lines = nbstore(
        *asked, "SELECT id, body AS text FROM tickets WHERE team IS NULL"
    ).stdout.splitlines()
    assert lines[1].startswith(b"99,") and b",travel,travel," in lines[1]
    assert (
        nbstore(*asked, "SELECT body AS text FROM tickets WHERE id < 0").stdout
        == b"text,verdict,best,score\r\n"
    )
    assert "read-only" in one_line(nbstore(*asked, "DELETE FROM tickets", code=64))


def test_evaluate_takes_a_table_or_pairs(tmp_path):
    pairs = [(text(c, n), c) for c in ("ham", "travel") for n in range(15)]
    for source in saved(tmp_path, "t.csv", as_csv(pairs)), iter(pairs):
        result = evaluate(source, methods="auto")
        assert (result.documents, result.methods["auto"].accuracy) == (30, 1)
        assert "`phrases` was on" in result.notes[0]


def test_a_label_that_is_typed_in_several_ways_is_one_category(tmp_path, store):
    labels = ["BILLING", "billing", "Billing.", "ｂｉｌｌｉｎｇ", "billing", "C++", "C#"]
    rows = [(f"text {number}", label) for number, label in enumerate(labels)]
    summary = import_folders(store, saved(tmp_path, "first.csv", as_csv(rows)))
    assert store.categories() == {"billing": 5, "C++": 1, "C#": 1}
    assert "the category 'BILLING' is read as 'billing'" in summary.notes

    store.learn("meant to be apart", "c#")
    import_folders(store, saved(tmp_path, "later.csv", as_csv([("a", "Billing"), ("b", "c#")])))
    assert store.categories() == {"billing": 6, "C++": 1, "C#": 1, "c#": 2}


def test_a_category_that_is_named_for_a_table_keeps_its_spelling(tmp_path, store):
    store.learn("a language", "C#")
    import_folders(store, {"c#": saved(tmp_path, "notes.csv", as_csv())})
    assert store.categories() == {"C#": 1, "c#": 3}
