"""What one round of observing and deciding works with."""

from collections.abc import Callable
from dataclasses import dataclass

from nbstore.documents.feature_settings import FeatureSettings
from nbstore.sources.layout import Layout
from nbstore.spool import Spool
from nbstore.watching.letters import Letter
from nbstore.watching.mailbox import Mailbox
from nbstore.watching.records import Records


@dataclass(frozen=True)
class Round:
    mailbox: Mailbox
    records: Records
    layout: Layout
    settings: FeatureSettings
    spool: Spool[Letter]
    check_stop: Callable[[], None]  # raises once the watcher is to stop
