"""Objects in the Node.js process of clients/browser.js."""

import json
import select
from functools import partial
from itertools import count
from pathlib import Path

from tests.support.client import TIMEOUT

CLIENTS = Path(__file__).parent / "clients"

_numbers = count()


class Rejected(Exception):
    def __init__(self, message, status=None, payload=None):
        super().__init__(message)
        self.status, self.payload = status, payload


class Remote:
    """Calling a method awaits it there. `start` does not, and `join` awaits what was last started."""

    def __init__(self, process, name):
        self._process, self._name = process, name

    def __getattr__(self, method):
        return partial(self._request, "await", method)

    def start(self, method, *args):
        self._request("start", method, *args)

    def join(self):
        return self._request("join", None)

    def _request(self, mode, method, *args):
        command = {"name": self._name, "method": method, "args": args, "mode": mode}
        print(json.dumps(command), file=self._process.stdin, flush=True)
        if not select.select([self._process.stdout], [], [], TIMEOUT)[0]:
            self._process.kill()  # Its late reply would be taken for that of the next command.
            raise TimeoutError(f"{method} did not return.")
        reply = json.loads(self._process.stdout.readline())
        if "error" in reply:
            raise Rejected(**reply["error"])
        return reply.get("value")


class Browser(Remote):
    def __init__(self, process):
        super().__init__(process, "browser")

    def create(self, kind, format, **options):
        name = f"{format}-{next(_numbers)}"
        self.open(name, format, options)
        return kind(self._process, name)
