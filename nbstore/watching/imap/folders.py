"""An IMAP account's own folders, under the names that they would have on disk."""

import unicodedata
from typing import Any

from nbstore.sources.folder_names import ARCHIVE, INBOX, JUNK, NO_VOTE
from nbstore.watching.mailbox import RefusedError

_ROLES = {
    b"\\junk": JUNK,
    b"\\spam": JUNK,
    b"\\archive": ARCHIVE,
    b"\\trash": NO_VOTE,
    b"\\sent": NO_VOTE,
    b"\\drafts": NO_VOTE,
}
# Gmail's All Mail and its like are views of other folders, so no setting can bring them in.
_NO_FOLDERS = {b"\\noselect", b"\\nonexistent", b"\\all", b"\\flagged", b"\\important"}


class Folders:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._prefix, self._separator = "", "/"
        self._foreign: tuple[str, ...] = ()
        if client.has_capability("NAMESPACE"):
            personal, others, shared = client.namespace()
            self._prefix = personal[0][0] if personal else ""
            # What other people move in shared folders is not this user's vote.
            self._foreign = tuple(p for p, _ in (*(others or ()), *(shared or ())) if p)
        self.refresh()

    def refresh(self) -> None:
        self.on_server: dict[str, str] = {INBOX: INBOX}
        self.roles: dict[str, str | None] = {INBOX: None}
        for flags, separator, listed in self._client.list_folders():
            marks = {flag.lower() for flag in flags}
            between = separator.decode() if separator else "/"
            if listed.upper() == INBOX:
                self._separator = between
            elif not marks & _NO_FOLDERS and not (listed + between).startswith(self._foreign):
                name = listed.removeprefix(self._prefix).replace(between, "/")
                name = unicodedata.normalize("NFC", name)
                if self.on_server.setdefault(name, listed) == listed:
                    self.roles[name] = next((_ROLES[m] for m in _ROLES if m in marks), None)

    def create(self, folder: str) -> str:
        """Make a folder, unless the user just has, and give its name on the server."""
        if self._separator != "/" and self._separator in folder:
            raise RefusedError(
                f"no folder's name has {self._separator!r} on this server; map another folder to it"
            )
        self.refresh()
        if folder not in self.on_server:
            listed = self._prefix + folder.replace("/", self._separator)
            self._client.create_folder(listed)
            self._client.subscribe_folder(listed)  # or many clients would hide the mail in it
            self.on_server[folder], self.roles[folder] = listed, None
        return self.on_server[folder]
