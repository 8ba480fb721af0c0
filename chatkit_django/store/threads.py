"""The threads on which event loops reach the database. They are few, so they bound a process's connections."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from ..bus.loop import PerProcess
from .sql import PASSING_ERRORS

P = ParamSpec("P")
T = TypeVar("T")

#: A connection that sat idle for this long is tested before it is used.
TRUSTED_IDLE_SECONDS = 5


def _leave_pools() -> None:
    """Give this thread connections of its own. Slow tools or views can empty a pool, which must stop no other run."""
    for connection in connections.all():
        options = {name: value for name, value in connection.settings_dict["OPTIONS"].items() if name != "pool"}
        if options != connection.settings_dict["OPTIONS"]:
            connection.settings_dict = {**connection.settings_dict, "OPTIONS": options}


def check_pools() -> None:
    """Replace the pooled connections that an outage has broken, each of which would fail a request or a tool."""
    for connection in connections.all():
        if pool := getattr(connection, "pool", None):
            pool.check()


def release_connections() -> None:
    """Give up this thread's connections, before a wait that may be long."""
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:
            connection.close()


class Threads:
    def __init__(self, name: str, count: int) -> None:
        self._executor = PerProcess(lambda: ThreadPoolExecutor(count, f"chatkit-{name}", _leave_pools))
        self._local = threading.local()
        self._opened: set[BaseDatabaseWrapper] = set()

    async def run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._executor().submit(self._call, lambda: function(*args, **kwargs)))

    async def retry(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `run`, but wait out an outage. The function must be safe to repeat."""
        delay = 0.02
        while True:
            try:
                return await self.run(function, *args, **kwargs)
            except PASSING_ERRORS:
                await asyncio.sleep(delay)
                delay = min(delay * 2, 1)

    def close(self) -> None:
        """End the threads, and with them their connections. The next call starts new ones."""
        if executor := self._executor.value:
            self._executor.forget()
            executor.shutdown()
        while self._opened:
            connection = self._opened.pop()
            connection.inc_thread_sharing()
            connection.close()

    def _call(self, function: Callable[[], T]) -> T:
        # Connections are kept whatever CONN_MAX_AGE says: a new one for each tick would cost more than the tick.
        if time.monotonic() - getattr(self._local, "used_at", 0) > TRUSTED_IDLE_SECONDS:
            for connection in connections.all(initialized_only=True):
                if connection.connection is not None and not connection.is_usable():
                    connection.close()
        try:
            return function()
        finally:
            self._local.used_at = time.monotonic()
            for connection in connections.all(initialized_only=True):
                self._opened.add(connection)
                if connection.errors_occurred or connection.settings_dict["OPTIONS"].get("pool"):
                    connection.close()


#: Replays and checks for subscriptions.
reads = Threads("read", 3)
#: Commands that arrive on a socket, and periodic checks.
commands = Threads("command", 6)
#: An agent's short functions, such as `instructions`, and signal receivers.
hooks = Threads("hook", 8)
#: A runner's transactions.
runs = Threads("run", 4)
#: Group commits and lease renewals, which nothing else may hold up.
ticks = Threads("tick", 1)
#: The sweeper. Its one connection is in constant use, so it notices every outage.
sweeps = Threads("sweep", 1)


def close_all() -> None:
    for threads in (reads, commands, hooks, runs, ticks, sweeps):
        threads.close()
