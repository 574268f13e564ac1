"""A document to its bag of features."""

from itertools import islice

from nbstore.documents import html, limits
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.kinds import Bag, Document, Features, Text
from nbstore.documents.message_features import message_features
from nbstore.documents.text_parts import without_armour
from nbstore.errors import blaming_the_document

# Raise this when the same document would give other features: an import then replaces them.
EXTRACTOR_VERSION = 2


def extract(document: Document, settings: FeatureSettings) -> Bag:
    """Each feature of a document, with how often it occurs."""
    if isinstance(document, Features):
        return document.bag
    with blaming_the_document:
        if isinstance(document, Text):
            bag = settings.count_text(without_armour(_visible(document)))
        else:
            bag = message_features(document, settings)
    return bag if len(bag) <= limits.FEATURES else dict(islice(bag.items(), limits.FEATURES))


def extractor_of(document: Document) -> int:
    return document.extractor if isinstance(document, Features) else EXTRACTOR_VERSION


def _visible(document: Text) -> str:
    is_file = document.id is not None
    if is_file and document.text[:200].lstrip().lower().startswith(("<!doctype html", "<html")):
        return html.read(document.text).text
    return document.text
