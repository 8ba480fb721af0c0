"""Fans hints out to the subscriptions of one event loop, and makes up for those that are lost."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any, Protocol

from ..bus.topic import logs
from ..conf import get_settings
from ..protocol.events import Entry
from ..protocol.values import dumps
from ..store import events, sql, threads

logger = logging.getLogger("chatkit_django")

CHECK_SECONDS = 1
#: With more sessions than this, checks come less often, so that their cost stays level.
SESSIONS_PER_CHECK = 1000
#: How long the hint for a committed event may take before it counts as lost.
HINT_SECONDS = 0.2
RECENT_BATCHES = 32


class Follower(Protocol):
    def offer(self, entries: Sequence[Entry]) -> None: ...

    def check(self, newest: int | None) -> None: ...

    def tick(self) -> None: ...


class Hub:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._followers: dict[int, set[Follower]] = {}
        self._watchers: dict[str, set[Callable[[str], object]]] = {}
        #: For each watched scope, the last event that its watchers were given of each session.
        self._listed: dict[str, dict[int, float]] = {}
        self._recent: deque[Sequence[Any]] = deque(maxlen=RECENT_BATCHES)
        self._checking: asyncio.Task[None] | None = None
        self._task = self._loop.create_task(self._run(), name="chatkit hub", context=Context())
        logs().listen(self._hear)

    @contextmanager
    def following(self, session_key: int, follower: Follower) -> Iterator[None]:
        with _member(self._followers, session_key, follower):
            yield

    def recent(self, session_key: int) -> list[Entry]:
        """Return what has just been heard of a session, for a subscription that has joined a moment late."""
        hints = [hint for hints in self._recent.copy() for hint in hints if hint[0] == session_key]
        return [Entry._make(raw) for hint in hints for raw in hint[2]]

    @contextmanager
    def watching(self, scope: str, watcher: Callable[[str], object]) -> Iterator[None]:
        """Call `watcher` with a frame for each change to a scope's session list."""
        try:
            with _member(self._watchers, scope, watcher):
                yield
        finally:
            if scope not in self._watchers:
                self._listed.pop(scope, None)

    def _hear(self, hints: Sequence[Any]) -> None:
        self._recent.append(hints)
        # On the publisher's thread. Most hints are for other processes, and need not wake the loop.
        if wanted := [hint for hint in hints if hint[0] in self._followers or hint[1] in self._watchers]:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._fan_out, wanted, context=Context())

    def _fan_out(self, hints: Sequence[Any]) -> None:
        for key, scope, raw in hints:
            entries = list(map(Entry._make, raw))
            for follower in self._followers.get(key, ()):
                follower.offer(entries)
            if watchers := self._watchers.get(scope):
                for frame in _list_changes(key, entries, self._listed.setdefault(scope, {})):
                    for watcher in list(watchers):
                        watcher(frame)

    async def _run(self) -> None:
        next_check = 0.0
        try:
            while True:
                crowd = max(1, len(self._followers) / SESSIONS_PER_CHECK)
                await asyncio.sleep(min(CHECK_SECONDS * crowd, get_settings().KEEPALIVE_SECONDS / 2))
                for followers in self._followers.values():
                    for follower in followers:
                        follower.tick()
                # In a task of its own, so that keep-alives go on while the database hangs.
                if self._followers and self._checking is None and self._loop.time() >= next_check:
                    next_check = self._loop.time() + CHECK_SECONDS * crowd / 2
                    self._checking = asyncio.create_task(self._check())
        finally:
            logs().ignore(self._hear)
            _hubs.pop(self._loop, None)

    async def _check(self) -> None:
        """Notice a lost last hint, which leaves no gap to notice."""
        keys = list(self._followers)
        try:
            newest = await threads.reads.run(events.newest, keys)
            await asyncio.sleep(HINT_SECONDS)
            for key in keys:
                for follower in self._followers.get(key, ()):
                    follower.check(newest.get(key))
        except sql.PASSING_ERRORS:
            pass
        except Exception:
            logger.exception("Could not check for new events.")
        finally:
            self._checking = None


def _list_changes(key: int, entries: Sequence[Entry], listed: dict[int, float]) -> Iterator[str]:
    for entry in entries:
        # Hints can overtake each other, and a late "running" would stay on show for good.
        if entry.type == "session.deleted" or (entry.type == "session.updated" and entry.number > listed.get(key, -1)):
            listed[key] = math.inf if entry.type == "session.deleted" else entry.number
            event = entry.decode()
            event.pop("eventId", None)
            yield dumps(event | {"watch": True})


@contextmanager
def _member(groups: dict[Any, set[Any]], key: Hashable, member: object) -> Iterator[None]:
    groups.setdefault(key, set()).add(member)
    try:
        yield
    finally:
        groups[key].discard(member)
        if not groups[key]:
            del groups[key]


_hubs: dict[asyncio.AbstractEventLoop, Hub] = {}


def get_hub() -> Hub:
    loop = asyncio.get_running_loop()
    if loop not in _hubs:
        _hubs[loop] = Hub()
    return _hubs[loop]
