"""Short programs that the benchmark times as whole processes: programs.py NAME ARGUMENT..."""

import sys
from pathlib import Path


def labelled(folder: str) -> tuple[list[Path], list[str]]:
    paths = sorted(Path(folder).glob("*/*"))
    return paths, [path.parent.name for path in paths]


def topics_nbstore(corpus: str, db: str) -> None:
    from nbstore import Classifier, Store, classify_paths, import_folders

    with Store(db) as store:
        import_folders(store, f"{corpus}/train")
        for source, verdict in classify_paths(Classifier(store), f"{corpus}/test"):
            print(source, verdict.best)


def topics_sklearn(corpus: str) -> None:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB

    (train, labels), (test, _) = labelled(f"{corpus}/train"), labelled(f"{corpus}/test")
    vectorizer = CountVectorizer(input="filename", encoding="latin-1")
    model = MultinomialNB().fit(vectorizer.fit_transform(train), labels)
    for source, best in zip(test, model.predict(vectorizer.transform(test)), strict=True):
        print(source, best)


def rows_sklearn(train: str, test: str) -> None:
    import csv

    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    def column(path: str, name: str) -> list[str]:
        with open(path, newline="") as file:
            return [row[name] for row in csv.DictReader(file)]

    vectorizer = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
    learned = vectorizer.fit_transform(column(train, "text"))
    model = LinearSVC().fit(learned, column(train, "category"))
    print(*model.predict(vectorizer.transform(column(test, "text"))), sep="\n")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
