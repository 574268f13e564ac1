"""A throwaway Postfix on loopback, which delivers all mail for example.org to one Maildir."""

import os
import shutil
import signal
import smtplib
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from scripts.servers.postgres import free_port

_MAIN = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
daemon_directory = {root}/usr/lib/postfix/sbin
shlib_directory = {root}/usr/lib/postfix
meta_directory = {folder}
import_environment = MAIL_CONFIG LD_LIBRARY_PATH
mail_owner = daemon
setgid_group = mail
myhostname = mail.example.org
mydestination =
inet_protocols = ipv4
smtpd_peername_lookup = no
alias_maps =
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.org
virtual_mailbox_base = {folder}/mail
virtual_mailbox_maps = static:Maildir/
virtual_uid_maps = static:65534
virtual_gid_maps = static:65534
"""
_MASTER = """
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
anvil unix - - n - 1 anvil
virtual unix - n n - - virtual
"""
_QUEUES = "active bounce corrupt defer deferred flush hold incoming private public trace"


def installation() -> str | None:
    """Where Debian's package is installed, or has been unpacked."""
    roots = "/opt/postfix", "/"
    return next((r for r in roots if os.path.exists(f"{r}/usr/lib/postfix/sbin/master")), None)


class Postfix:
    """Use it as a context manager, as root. `settings` is added to `main.cf`."""

    def __init__(self, settings: str) -> None:
        self.port, self._settings = free_port(), settings

    def __enter__(self) -> Self:
        root = installation()
        self.folder = folder = Path(tempfile.mkdtemp(prefix="nbstore-postfix-"))
        folder.chmod(0o755)
        for name in "data", *(f"queue/{queue}" for queue in _QUEUES.split()), "queue/pid", "mail":
            (folder / name).mkdir(parents=True)
            shutil.chown(folder / name, "nobody" if name == "mail" else "daemon")
        (folder / "main.cf").write_text(_MAIN.format(folder=folder, root=root) + self._settings)
        (folder / "master.cf").write_text(_MASTER.format(port=self.port))
        for name in "main.cf", "master.cf":
            os.utime(folder / name, (0, 0))  # or Postfix waits for a new file to settle
        self._process = subprocess.Popen(
            [f"{root}/usr/lib/postfix/sbin/master", "-d", "-c", folder],
            env={"LD_LIBRARY_PATH": f"{root}/usr/lib/postfix"},
            start_new_session=True,
        )
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def deliver(self, raw: bytes, user: str) -> bytes | None:
        """The message as it reaches the Maildir, or None if it is refused."""
        deadline, is_sent = time.monotonic() + 60, False
        while time.monotonic() < deadline and self._process.poll() is None:
            if not is_sent:
                try:
                    with smtplib.SMTP("127.0.0.1", self.port, "localhost", 60) as client:
                        lines = raw.replace(b"\n", b"\r\n")
                        is_sent = not client.sendmail("a@example.org", f"{user}@example.org", lines)
                except smtplib.SMTPDataError:
                    return None
                except ConnectionRefusedError:
                    pass  # it is still starting
            for file in self.folder.glob("mail/Maildir/new/*"):
                delivered = file.read_bytes()
                file.unlink()
                return delivered
            time.sleep(0.02)
        raise RuntimeError("Postfix did not deliver the message")
