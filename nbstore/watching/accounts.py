"""A mailbox to watch, as the command line or the config file describes it."""

import os
import subprocess
from dataclasses import dataclass, fields, replace
from typing import Any

from nbstore.errors import StoreError, UsageError
from nbstore.sources.items import shown
from nbstore.watching.imap.login import PASSWORD_VARIABLE, Address, Login, Secret
from nbstore.watching.mailbox import MailboxError
from nbstore.watching.maildir import Maildir

_COMMAND_SECONDS = 120


@dataclass(frozen=True)
class Account:
    mailbox: str
    model: str | None = None
    password_command: str | None = None
    password_file: str | None = None
    password_env: str | None = None
    oauth: bool = False
    ca_file: str | None = None

    @property
    def name(self) -> str:
        """The mailbox as the journal calls it."""
        if "://" in self.mailbox:
            return str(Address.parsed(self.mailbox))
        return shown(os.path.realpath(os.path.expanduser(self.mailbox)))

    def overridden(self, **options: Any) -> "Account":
        """A copy with those options of the command line that were given."""
        given = {key: value for key, value in options.items() if value}
        if any(key.startswith("password") for key in given):
            given = {"password_command": None, "password_file": None, "password_env": None} | given
        return replace(self, **given)

    def secret(self) -> Secret | None:
        """Asked anew at each connection, since tokens run out and passwords change."""
        if sum(map(bool, (self.password_command, self.password_file, self.password_env))) > 1:
            raise UsageError(f"{self.name} has two sources of its password; keep one")
        if self.password_command:
            return self._from_command
        if self.password_file:
            return self._from_file
        if self.password_env:
            return self._from_variable
        return os.environ.get(PASSWORD_VARIABLE) or None

    def check(self) -> None:
        """Raise for whatever is wrong and can be seen without connecting."""
        if "://" in self.mailbox:
            Login(self.mailbox, self.secret(), self.oauth, self.ca_file).required_secret()
        else:
            Maildir(self.mailbox)

    def _from_variable(self) -> str:
        if secret := os.environ.get(self.password_env or ""):
            return secret
        raise MailboxError(f"the variable in password_env of {self.name} is empty; set it")

    def _from_command(self) -> str:
        # Neither the command nor what it complains of is shown: either may hold the password.
        try:
            done = subprocess.run(
                self.password_command or "",
                shell=True,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_COMMAND_SECONDS,
            )
        except (subprocess.TimeoutExpired, OSError, ValueError):
            trouble = "did not finish"
        else:
            if not done.returncode:
                return self._first_line(done.stdout, "command")
            trouble = f"ended with status {done.returncode}"
        raise MailboxError(f"the password command of {self.name} {trouble}; run it to see why")

    def _from_file(self) -> str:
        try:
            with open(os.path.expanduser(self.password_file or ""), "rb") as file:
                return self._first_line(file.readline(100_000), "file")
        except OSError as error:
            raise MailboxError(
                f"cannot read the password file of {self.name}: {error.strerror}; check the path"
            ) from None

    def _first_line(self, output: bytes, source: str) -> str:
        line = output.partition(b"\n")[0].removesuffix(b"\r").decode("utf-8-sig", "surrogateescape")
        if not line:
            raise MailboxError(
                f"the password {source} of {self.name} gave nothing; put it on the first line"
            )
        return line


def configured(tables: object, path: str) -> list[Account]:
    """The accounts of the config file at `path`. Relative paths start beside it."""
    keys = [field.name for field in fields(Account)]
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise StoreError(f"{path} has a wrong 'accounts'; write [[accounts]] above each one")
    accounts = []
    for table in tables:
        for key, value in ({"mailbox": None} | table).items():
            if key not in keys or type(value) is not (bool if key == "oauth" else str):
                raise StoreError(
                    f"an account in {path} has a wrong or missing {key!r}; use {', '.join(keys)}"
                )
        paths = {
            key: os.path.join(os.path.dirname(path), os.path.expanduser(table[key]))
            for key in ("mailbox", "password_file", "ca_file")
            if key in table and "://" not in table[key]
        }
        accounts.append(Account(**table | paths))
    return accounts
