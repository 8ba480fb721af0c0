"""A proxy before PostgreSQL, at which a test can catch a commit."""

import socket
import threading
from contextlib import suppress

from project.processes import HOST

BEGIN, COMMIT = b"BEGIN\0", b"COMMIT\0"


class Proxy:
    """`on_commit` gets a transaction's statements and may take its time. If it returns True, the answer is lost."""

    def __init__(self, port):
        self.on_commit = None
        self._target = port
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        hang_up(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection((HOST, self._target)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            lose = threading.Event()
            threading.Thread(target=self._answer, args=[server, client, lose], daemon=True).start()
            try:
                self._ask(client, server, lose)
            finally:
                hang_up(server)

    def _ask(self, client, server, lose):
        statements = bytearray()
        while data := client.recv(2**16):
            if data.endswith(COMMIT) and (on_commit := self.on_commit) and on_commit(bytes(statements)):
                lose.set()
            if data.endswith(BEGIN):
                statements.clear()
            statements += data
            server.sendall(data)

    def _answer(self, server, client, lose):
        with suppress(OSError):
            while (data := server.recv(2**16)) and not lose.is_set():
                client.sendall(data)
        hang_up(client)


def hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
