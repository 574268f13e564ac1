"""A text and mail classifier whose counts live in SQLite or Postgres."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbstore.bulk.classifying import classify_paths as classify_paths
    from nbstore.bulk.importing import import_folders as import_folders
    from nbstore.classifiers.classifier import Classifier as Classifier
    from nbstore.classifiers.classifier import Fisher as Fisher
    from nbstore.classifiers.classifier import NaiveBayes as NaiveBayes
    from nbstore.classifiers.verdict import Explanation as Explanation
    from nbstore.classifiers.verdict import Verdict as Verdict
    from nbstore.documents.kinds import Mail as Mail
    from nbstore.errors import NBStoreError as NBStoreError
    from nbstore.evaluation.evaluating import evaluate as evaluate
    from nbstore.evaluation.tuning import tune as tune
    from nbstore.stamp import filter_message as filter_message
    from nbstore.storage import Store as Store
    from nbstore.storage import include_name as include_name
    from nbstore.storage import upgrade as upgrade
    from nbstore.watching.watcher import Watcher as Watcher

# Names load on first use, so that a command can start its workers before it imports SQLAlchemy.
_HOMES = {
    "Classifier": "classifiers.classifier",
    "Explanation": "classifiers.verdict",
    "Fisher": "classifiers.classifier",
    "Mail": "documents.kinds",
    "NBStoreError": "errors",
    "NaiveBayes": "classifiers.classifier",
    "Store": "storage",
    "Verdict": "classifiers.verdict",
    "Watcher": "watching.watcher",
    "classify_paths": "bulk.classifying",
    "evaluate": "evaluation.evaluating",
    "tune": "evaluation.tuning",
    "filter_message": "stamp",
    "import_folders": "bulk.importing",
    "include_name": "storage",
    "upgrade": "storage",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nbstore' has no attribute {name!r}")
    return getattr(import_module(f"nbstore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
