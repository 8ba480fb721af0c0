"""Group commit: one transaction and one hint for the deltas of all the runs of a process."""

import asyncio
import logging
from collections.abc import Sequence
from contextvars import Context
from typing import NamedTuple, cast

from ..protocol.events import Entry, encode
from ..store import events, sql, threads
from .recorder import Delta, Recorder, merge

logger = logging.getLogger("chatkit_django")

MIN_TICK_SECONDS = 0.05
MAX_TICK_SECONDS = 0.09
TICK_SECONDS_PER_RUN = 0.001
#: How long woken providers get to read their sockets before the commit.
READ_SECONDS = 0.002


class Pending(NamedTuple):
    recorder: Recorder
    first: int
    deltas: Sequence[Delta]


class Writer:
    def __init__(self, recorders: set[Recorder]) -> None:
        self._recorders = recorders
        self._sleepers: list[asyncio.Future[None]] = []
        self._task: asyncio.Task[None] | None = None

    def add(self, recorder: Recorder, delta: Delta) -> None:
        recorder.queue.append(delta)
        self._start()

    def next_tick(self) -> asyncio.Future[None]:
        """Resolve just before the next commit. Reading a model's stream any sooner would show nothing sooner."""
        self._sleepers.append(asyncio.get_running_loop().create_future())
        self._start()
        return self._sleepers[-1]

    def _start(self) -> None:
        self._task = self._task or asyncio.create_task(self._run(), name="chatkit writer", context=Context())

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            while self._sleepers or any(recorder.queue for recorder in self._recorders):
                tick = min(MAX_TICK_SECONDS, MIN_TICK_SECONDS + TICK_SECONDS_PER_RUN * len(self._recorders))
                await asyncio.sleep(began + tick - loop.time())
                began = loop.time()
                sleepers, self._sleepers = self._sleepers, []
                for sleeper in sleepers:
                    if not sleeper.done():
                        sleeper.set_result(None)
                await asyncio.sleep(READ_SECONDS)
                await self._commit()
        finally:
            self._task = None

    async def _commit(self) -> None:
        batch = [
            Pending(recorder, recorder.count, cast(list[Delta], list(recorder.queue)))
            for recorder in self._recorders
            if recorder.has_only_deltas and not recorder.released.is_set()
        ]
        try:
            outcomes = await threads.ticks.run(store, batch) if batch else []
        except sql.PASSING_ERRORS:
            return  # The deltas stay queued for the next tick.
        except Exception:
            logger.exception("A group commit failed. Its runs store their deltas one by one.")
            for recorder, _, _ in batch:
                recorder.submit(lambda log, run: None)
            return
        for (recorder, first, deltas), still_owner in outcomes:
            if still_owner:
                recorder.confirm(first + len(deltas))
            else:
                recorder.notice_epoch()


def store(batch: Sequence[Pending]) -> list[tuple[Pending, bool]]:
    """Store deltas, and return the runs that were looked at, each with whether we still own it.

    A session that is locked is left for the next tick.
    """
    keys = sql.integers(pending.recorder.session.pk for pending in batch)
    lock = f"SELECT id, epoch, writes, last_event_id, {{now}} FROM {{Session}} WHERE id IN ({keys}) {{skip_locked}}"
    outcomes, counters = [], []
    grown: list[tuple[int, str, list[Entry]]] = []
    with sql.writing((lock, ())) as (rows,):
        sessions = {row[0]: row for row in rows}
        for pending in batch:
            recorder, first, deltas = pending
            session = recorder.session
            if session.pk not in sessions:
                continue
            _, epoch, writes, last, now = sessions[session.pk]
            outcomes.append((pending, epoch == recorder.epoch))
            if epoch == recorder.epoch and (fresh := deltas[writes - first :]):
                changes = enumerate(merge(fresh), last + 1)
                entries = [encode(number, session.uid, recorder.run.uid, *change) for number, change in changes]
                grown.append((session.pk, session.scope, entries))
                counters.append(f"({sql.integers([session.pk, last + len(entries), first + len(deltas)])})")
        if grown:
            update = (
                "UPDATE {Session} SET last_event_id = v.column2, writes = v.column3"
                f" FROM (VALUES {', '.join(counters)}) AS v WHERE id = v.column1 AND id IN ({keys})"
            )
            sql.batch([(update, ()), *events.inserts([(key, each) for key, _, new in grown for each in new], now)])
    if grown:
        events.publish(grown)
    return outcomes
