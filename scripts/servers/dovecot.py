"""A throwaway Dovecot on loopback, with a certificate of its own and a Maildir for any user."""

import grp
import itertools
import os
import pwd
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from imapclient import IMAPClient

from scripts.servers.postgres import free_port

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={folder}/homes/%u
}}
namespace inbox {{
  inbox = yes
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""


def program() -> str | None:
    return shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")


class Dovecot:
    """Use it as a context manager. `settings` is added to the configuration, for Dovecot 2.3."""

    def __init__(
        self, settings: str = "", password: str = "s3cret-of-the-tests", parent: str | None = None
    ) -> None:
        self._parent = parent
        self.port, self.starttls_port = free_port(), free_port()
        self.password, self._settings = password, settings
        self._numbers = itertools.count(1)
        self._process: subprocess.Popen[bytes] | None = None
        # The server refuses to keep mail as root.
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="nbstore-dovecot-", dir=self._parent))
        self.folder.chmod(0o755)
        self.ca_file = str(self.folder / "certificate.pem")
        (self.folder / "homes").mkdir()
        self.give(self.folder / "homes")
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
            " -subj /CN=nbstore-tests -addext subjectAltName=IP:127.0.0.1"
            " -keyout key.pem -out certificate.pem"
        )
        subprocess.run(request.split(), cwd=self.folder, check=True, capture_output=True)
        name, _, uid, gid, *_ = self._owner
        names = {"user": name, "group": grp.getgrgid(self._owner.pw_gid).gr_name}
        config = _CONFIG.format(**vars(self), **names, uid=uid, gid=gid)
        (self.folder / "dovecot.conf").write_text(config + self._settings + "\n")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self) -> None:
        command = [program() or "dovecot", "-F", "-c", str(self.folder / "dovecot.conf")]
        self._process = subprocess.Popen(command, start_new_session=True)
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with (
                suppress(OSError),
                socket.create_connection(("127.0.0.1", self.starttls_port), 30) as connection,
            ):
                if connection.recv(100).startswith(b"* OK"):
                    return
            time.sleep(0.02)
        self.stop()
        raise RuntimeError(f"Dovecot did not start; see {self.folder}/log")

    def stop(self) -> None:
        """Sessions would outlive the master process, so the whole group is told to end."""
        if self._process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)
            self._process.wait()
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def give(self, path: Path) -> None:
        """Make a file or a folder the mail's owner's."""
        os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def new_user(self, name: str = "") -> str:
        user = name or f"user{next(self._numbers)}"
        root = self.maildir(user)
        for path in root.parent, root, root / "cur", root / "new", root / "tmp":
            path.mkdir()
            self.give(path)
        return user

    def maildir(self, user: str) -> Path:
        return self.folder / "homes" / user / "Maildir"

    def url(self, user: str) -> str:
        return f"imaps://{user}@127.0.0.1:{self.port}"

    def client(self, user: str) -> Any:
        context = ssl.create_default_context(cafile=self.ca_file)
        client = IMAPClient("127.0.0.1", self.port, ssl_context=context, timeout=60)
        client.plain_login(user, self.password)
        return client
