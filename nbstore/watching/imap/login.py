"""Connecting to an IMAP server: its address, verified TLS, and a secret that no message shows."""

import imaplib
import os
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from nbstore.errors import UsageError
from nbstore.watching.mailbox import MailboxError, MailboxUnavailableError

Secret = str | Callable[[], str]
_PORTS = {"imaps": 993, "imap": 143}
_CONNECT_SECONDS, _READ_SECONDS = 15, 120
PASSWORD_VARIABLE = "NBSTORE_IMAP_PASSWORD"
_GIVE_PASSWORD = f"give --password-command or --password-file, or set {PASSWORD_VARIABLE}"
_OVERLOADS = ("[unavailable]", "[inuse]", "[limit]", "[overquota]", "throttled")
_FAULTS_OF_THE_SERVER = ("[SERVERBUG]", "socket error")


class Address(NamedTuple):
    scheme: str  # `imap` stands for STARTTLS; there is no connection without TLS
    user: str
    host: str
    port: int

    @classmethod
    def parsed(cls, url: str) -> Self:
        """No error repeats the URL, which may hold a password."""
        if ":" in unquote(url.partition("://")[2].rpartition("@")[0]):
            raise UsageError(f"other users can see a password in a URL; {_GIVE_PASSWORD}")
        with suppress(ValueError, KeyError):
            parts = urlsplit(url)
            user, host = unquote(parts.username or "", errors="strict"), parts.hostname or ""
            rest = parts.path.strip("/") + parts.query + parts.fragment
            if user and user.isprintable() and host.encode("idna") and not rest:
                usual = _PORTS[parts.scheme]
                return cls(parts.scheme, user, host, parts.port or usual)
        raise UsageError(
            "that is no mailbox's URL; write imaps://USER@HOST[:PORT], or imap:// for STARTTLS"
        )

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{self.user}@{host}{port}"


class Login:
    """`secret` is a password, or with `oauth` a token. A function is asked at each connection."""

    def __init__(self, url: str, secret: Secret | None, oauth: bool, ca_file: str | None) -> None:
        self.address = Address.parsed(url)
        self._secret, self._oauth = secret, oauth
        try:
            self._tls = ssl.create_default_context(cafile=ca_file and os.path.expanduser(ca_file))
        except OSError as error:
            raise MailboxError(
                f"cannot use {ca_file}: {error.strerror}; give a file of certificates in PEM"
            ) from None
        self._ca_file = ca_file
        if ca_file:
            # From 3.13 on, Python refuses a CA that lacks extensions which home-made ones often do.
            self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def required_secret(self) -> Secret:
        if self._secret is None:
            raise UsageError(f"{self.address} needs a password; {_GIVE_PASSWORD}")
        return self._secret

    def connect(self) -> Any:
        """An `IMAPClient` that is logged in."""
        from imapclient import IMAPClient, SocketTimeout

        source = self.required_secret()
        secret = source if isinstance(source, str) else source()
        scheme, _, host, port = self.address
        timeout = SocketTimeout(_CONNECT_SECONDS, _READ_SECONDS)
        client = None
        try:
            client = IMAPClient(
                host, port, ssl=scheme == "imaps", ssl_context=self._tls, timeout=timeout
            )
            client._imap.debug = 0  # or whatever is said goes to the application's debug log
            client.normalise_times = False
            if scheme == "imap":
                if not client.has_capability("STARTTLS"):
                    raise MailboxError(f"{self.address} does not offer STARTTLS; use imaps://")
                client.starttls(self._tls)
            self._log_in(client, secret)
        except BaseException as error:
            hang_up(client)
            if isinstance(error, OSError | imaplib.IMAP4.error):
                raise self.explained(error) from None
            raise
        return client

    def _log_in(self, client: Any, secret: str) -> None:
        from imapclient.exceptions import LoginError

        user = self.address.user
        try:
            if self._oauth:
                client.oauth2_login(user, secret)
            elif (user + secret).isascii() and secret.isprintable():
                client.login(user, secret)
            else:
                client.plain_login(user, secret)
        except UnicodeError:
            raise MailboxError(f"the password of {self.address} is not UTF-8; save it so") from None
        except LoginError as error:
            answer = said(error, secret)
            if is_overload(answer) or any(code in answer for code in _FAULTS_OF_THE_SERVER):
                raise MailboxUnavailableError(
                    f"{self.address} takes no login now ({answer}); try again later"
                ) from None
            what = "token" if self._oauth else "password"
            raise MailboxError(
                f"{self.address} refused the login ({answer}); check the user and the {what}"
            ) from None

    def _cure_for(self, complaint: str) -> str:
        if "mismatch" in complaint:
            return "use the host's name as its certificate has it"
        if "expired" in complaint or "not yet valid" in complaint:
            return "check this machine's clock, or have the certificate renewed"
        if self._ca_file:
            return f"{self._ca_file} must have the CA that signed it, with any in between"
        return "if a private CA signed it, give that CA's certificate with --ca-file"

    def explained(self, error: Exception) -> MailboxError:
        if isinstance(error, ssl.SSLCertVerificationError):
            return MailboxError(
                f"the certificate of {self.address} is not trusted ({error.verify_message}); "
                + self._cure_for(error.verify_message)
            )
        if getattr(error, "reason", None) == "WRONG_VERSION_NUMBER":
            return MailboxError(f"{self.address} does not speak TLS; use imap:// for STARTTLS")
        cause = getattr(error, "strerror", None) or said(error)
        return MailboxUnavailableError(
            f"cannot reach {self.address}: {cause}; check the URL and that the server is up"
        )


def is_overload(answer: str) -> bool:
    return any(word in answer.lower() for word in _OVERLOADS)


def said(error: Exception, secret: str = "") -> str:
    """A server's words as one short line of plain text, without the secret if it repeats that."""
    text = str(error)
    if secret:
        quoted = secret.replace("\\", "\\\\").replace('"', '\\"')
        forms = {secret, quoted, *(repr(s.encode())[2:-1] for s in (secret, quoted))}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, "***")
    if text.startswith(("b'", 'b"')):
        text = text[2:-1]
    return ascii(" ".join(text.split()))[1:-1][:200].rstrip(".") or type(error).__name__


def hang_up(client: Any) -> None:
    if client is not None:
        with suppress(OSError):
            client.shutdown()
