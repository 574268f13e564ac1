"""An IMAP account's own folders, under the names that they would have on disk."""

import unicodedata
from typing import Any

from nbstore.sources.folder_names import ARCHIVE, INBOX, JUNK, LEFT_OUT, SENT
from nbstore.sources.mailboxes import from_utf7
from nbstore.watching.mailbox import RefusedError

_ROLES = {
    b"\\junk": JUNK,
    b"\\spam": JUNK,
    b"\\archive": ARCHIVE,
    b"\\trash": LEFT_OUT,
    b"\\sent": SENT,
    b"\\drafts": LEFT_OUT,
}
# Gmail's All Mail and its like are views of other folders, so no setting can bring them in.
_NO_FOLDERS = {b"\\noselect", b"\\nonexistent", b"\\all", b"\\flagged", b"\\important"}


class Folders:
    """`on_server` has each name as the server lists it, which is not always valid UTF-7."""

    def __init__(self, client: Any) -> None:
        self._client = client
        client.folder_encode = False
        self._prefix, self._separator = b"", "/"
        self._foreign: tuple[bytes, ...] = ()
        if client.has_capability("NAMESPACE"):
            personal, others, shared = client.namespace()
            self._prefix = personal[0][0] if personal else b""
            # What other people move in shared folders is not this user's vote.
            self._foreign = tuple(p for p, _ in (*(others or ()), *(shared or ())) if p)
        self.refresh()

    def refresh(self) -> None:
        self.on_server: dict[str, bytes] = {INBOX: INBOX.encode()}
        self.roles: dict[str, str | None] = {INBOX: None}
        for flags, separator, listed in self._client.list_folders():
            marks, between = {flag.lower() for flag in flags}, separator or b"/"
            listed = listed.encode() if isinstance(listed, str) else listed  # a name of digits
            if listed.upper() == INBOX.encode():
                self._separator = between.decode()
            elif not marks & _NO_FOLDERS and not (listed + between).startswith(self._foreign):
                name = from_utf7(listed.removeprefix(self._prefix)).replace(between.decode(), "/")
                name = unicodedata.normalize("NFC", name)
                if self.on_server.setdefault(name, listed) == listed:
                    self.roles[name] = next((_ROLES[m] for m in _ROLES if m in marks), None)

    def __getitem__(self, folder: str) -> bytes:
        listed = self.on_server.get(folder, b"\xff")
        if not listed.isascii():
            raise RefusedError("it is gone, or has a name that IMAP does not allow; rename it")
        return listed

    def create(self, folder: str) -> None:
        """Make a folder, unless the user just has."""
        from imapclient import imap_utf7

        if self._separator != "/" and self._separator in folder:
            raise RefusedError(
                f"no folder's name has {self._separator!r} on this server; map another folder to it"
            )
        self.refresh()
        if folder not in self.on_server:
            listed = self._prefix + imap_utf7.encode(folder.replace("/", self._separator))
            self._client.create_folder(listed)
            self._client.subscribe_folder(listed)  # or many clients would hide the mail in it
            self.on_server[folder], self.roles[folder] = listed, None
