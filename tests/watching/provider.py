"""A proxy before Dovecot, which imitates what other providers are reported to answer."""

import re
import select
import socket
import ssl
import threading
from contextlib import suppress


class Provider:
    """`refuse` is given each command without its tag, and may return the text of a refusal.
    `rewrite` is given each line of the server's."""

    def __init__(self, server):
        self.refuse, self.rewrite = lambda _: None, lambda line: line
        self.commands, self.bodies = [], 0
        self._server = server
        self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._context.load_cert_chain(server.ca_file, server.folder / "key.pem")
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, plain):
        # Dovecot takes a login without TLS from loopback.
        with (
            suppress(OSError),
            self._context.wrap_socket(plain, server_side=True) as client,
            socket.create_connection(("127.0.0.1", self._server.starttls_port)) as upstream,
        ):
            pending = {client: b"", upstream: b""}
            while True:
                ready = [client] if client.pending() else select.select(list(pending), [], [])[0]
                for side in ready:
                    if not (data := side.recv(1 << 16)):
                        return
                    *lines, pending[side] = (pending[side] + data).split(b"\r\n")
                    if side is upstream:
                        client.sendall(b"".join(map(self._answer, lines)))
                    else:
                        for line in lines:
                            self._command(line, client, upstream)

    def _command(self, line, client, upstream):
        tag, _, command = line.decode().partition(" ")
        self.commands.append(command)
        if refusal := self.refuse(command):
            status = "" if refusal.startswith("BAD ") else "NO "
            client.sendall(f"{tag} {status}{refusal}\r\n".encode())
        else:
            upstream.sendall(line + b"\r\n")

    def _answer(self, line):
        self.bodies += bool(re.search(rb"BODY\[\] \{\d+\}$", line))
        return self.rewrite(line) + b"\r\n"
