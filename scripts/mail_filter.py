#!/usr/bin/env python3
"""Keep sorting a Maildir's new mail, and learn from what its owner moves. Ctrl-C stops it.

Example: scripts/mail_filter.py mail.db ~/Maildir
"""

import argparse
import signal
import sys

from nbstore import NBStoreError, Store, Watcher

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("store", help="a SQLite file or a postgresql:// URL")
parser.add_argument("maildir")
arguments = parser.parse_args()

try:
    with Store(arguments.store) as store:
        watcher = Watcher(
            store,
            arguments.maildir,
            on_decision=lambda d: print(
                f"{d.action} {d.subject!r}: {d.target or d.folder!r}", flush=True
            ),
        )
        for stop_signal in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop_signal, lambda *_: watcher.stop())
        watcher.run()
except NBStoreError as error:
    print(error, file=sys.stderr)
    sys.exit(error.exit_code)
