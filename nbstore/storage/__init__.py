"""The counts and the ledger in a database. Other packages import only from here.

`Store` is what users call. nbstore's own code takes an `Access` to a model, and works in its
`Session`s. The rest is what a package needs to write queries of its own.
"""

from nbstore.storage.access import Access, Session
from nbstore.storage.counts import COUNTS
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Category, Model
from nbstore.storage.opening import include_name, queried, upgrade
from nbstore.storage.store import Store, access_to, other_model

__all__ = [
    "COUNTS",
    "Access",
    "Category",
    "Dialect",
    "Model",
    "Session",
    "Store",
    "access_to",
    "in_model",
    "include_name",
    "other_model",
    "queried",
    "upgrade",
]
