#!/usr/bin/env python3
"""Import a folder whose children are categories: import_folders.py STORE FOLDER"""

import sys

from nbstore import NBStoreError, Store, import_folders


def main(target: str, folder: str) -> None:
    with Store(target) as store:
        summary = import_folders(store, folder)
        print(f"{summary.learned} learned, {summary.known} already known, {summary.moved} moved")
        for failure in summary.failures:
            print(f"skipped {failure.source!r}: {failure.reason}", file=sys.stderr)
        print(store.categories())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except NBStoreError as error:
        sys.exit(str(error))
