"""Everything that a run's owner stores goes through its Recorder: in order, once, and only while it is the owner."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from ..exceptions import NotFound
from ..models import Run, Session
from ..protocol.events import Change, delta_changes
from ..runs import lifecycle
from ..store import threads
from ..store.log import Log, locked
from .host import call_host

logger = logging.getLogger("chatkit_django")

P = ParamSpec("P")
T = TypeVar("T")

#: How long a write that is not urgent waits for another to share its transaction.
DEFERRAL_SECONDS = 0.05


class Delta(NamedTuple):
    message_uid: str
    part_uid: str
    text: str


@dataclass
class Write:
    apply: Callable[[Log, Run], Any]
    stored: asyncio.Future[Any]
    result: Any = None


def merge(deltas: Sequence[Delta]) -> Iterator[Change]:
    for (message_uid, part_uid), group in groupby(deltas, key=lambda delta: delta[:2]):
        yield from delta_changes(message_uid, part_uid, "".join(delta.text for delta in group))


class Recorder:
    """A queue of deltas and writes. Deltas alone wait for the writer's tick; a write takes all before it along.

    The session's row counts how many items of this queue are stored. Whoever stores some skips that many, so neither a
    retry nor a race between the writer and a write can store an item twice.
    """

    def __init__(self, session: Session, run: Run) -> None:
        #: These two are as the latest write left them.
        self.session, self.run = session, run
        self.epoch = session.epoch
        #: Set once the run is parked, has ended or has another owner.
        self.released = asyncio.Event()
        self.queue: deque[Delta | Write] = deque()
        #: How many items have left the queue.
        self.count = 0
        self._writes = 0
        self._storing: asyncio.Task[None] | None = None
        self._deferral: asyncio.TimerHandle | None = None
        self._began = time.monotonic() - run.elapsed_ms / 1000

    @property
    def has_only_deltas(self) -> bool:
        return bool(self.queue) and not self._writes

    def submit(
        self, write: Callable[Concatenate[Log, Run, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Store a write at once. If the run is released by then, the future never resolves: the waiter is cancelled."""
        stored = self._enqueue(lambda log, run: write(log, run, *args, **kwargs))
        self._start()
        return stored

    def defer(self, write: Callable[Concatenate[Log, Run, P], object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Store a write with the next one, or shortly."""
        self._enqueue(lambda log, run: write(log, run, *args, **kwargs))
        self._deferral = self._deferral or asyncio.get_running_loop().call_later(DEFERRAL_SECONDS, self._start)

    def confirm(self, count: int) -> None:
        """Drop the items that are now known to be stored."""
        while self.count < count:
            self.count += 1
            if isinstance(item := self.queue.popleft(), Write):
                self._writes -= 1
                if not item.stored.done() and not self.released.is_set():
                    item.stored.set_result(item.result)

    def notice_epoch(self) -> None:
        """Note that the session's epoch has moved on."""
        # A write in flight may have moved it. It finds out by itself, and has signals to send first.
        if self._storing is None:
            self.released.set()
        else:
            self.submit(lambda log, run: None)

    def _enqueue(self, apply: Callable[[Log, Run], Any]) -> asyncio.Future[Any]:
        write = Write(apply, asyncio.get_running_loop().create_future())
        self.queue.append(write)
        self._writes += 1
        return write.stored

    def _start(self) -> None:
        if self._deferral:
            self._deferral.cancel()
            self._deferral = None
        if self._storing is None:
            storing = self._store(self.count, list(self.queue))
            self._storing = asyncio.create_task(storing, name=f"chatkit store {self.run.uid}")

    async def _store(self, first: int, items: list[Delta | Write]) -> None:
        try:
            # Only what was queued at first, so that a first token does not wait for the writes that came with it.
            await self._store_items(first, items)
            while self._writes and not self.released.is_set():
                await self._store_items(self.count, list(self.queue))
        except Exception:
            logger.exception("Could not store run %s of session %s.", self.run.uid, self.session.uid)
            await self._give_up()
        finally:
            self._storing = None

    async def _store_items(self, first: int, items: list[Delta | Write]) -> None:
        log = await threads.runs.retry(self._transact, first, items)
        if log and log.signals:
            await call_host(log.send_signals)
        if log is None or log.session.epoch != self.epoch or log.run is None:
            self.released.set()
        else:
            self.session, self.run = log.session, log.run
        self.confirm(first + len(items))

    async def _give_up(self) -> None:
        """Fail the run without the items that cannot be stored. If that fails too, its lease runs out."""
        try:
            failure = Write(lambda log, run: lifecycle.fail(log, run, "internal_error"), asyncio.Future())
            if log := await threads.runs.retry(self._transact, self.count + len(self.queue), [failure]):
                await call_host(log.send_signals)
        except Exception:
            logger.exception("Could not fail run %s of session %s.", self.run.uid, self.session.uid)
        finally:
            self.released.set()

    def _transact(self, first: int, items: list[Delta | Write]) -> Log | None:
        try:
            with locked(self.session.pk, by_runner=True) as log:
                session, run = log.session, log.run
                if session.epoch != self.epoch or run is None:
                    return None
                deltas: list[Delta] = []
                for item in items[max(0, session.writes - first) :]:
                    if isinstance(item, Delta):
                        deltas.append(item)
                        continue
                    log.emit_all(merge(deltas), run)
                    deltas = []
                    item.result = item.apply(log, run)
                    if session.epoch != self.epoch:
                        break
                log.emit_all(merge(deltas), run)
                session.writes = first + len(items)
                run.elapsed_ms = int((time.monotonic() - self._began) * 1000)
        except NotFound:
            return None
        return log
