import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from typing import Self

from ..conf import get_settings
from ..exceptions import ChatkitError
from ..models import Run, Session
from ..protocol.events import TERMINAL, Entry, notice
from ..store import events, history, sql, threads
from .hub import get_hub

#: A reader that falls this far behind is served from the database instead of from memory.
MAX_INBOX_ENTRIES = 200


class Subscription:
    """A session's events after a cursor, or one run's: in order, each once, with no gap.

    Hints are taken when they continue the log exactly. In every other case the database is read.
    """

    def __init__(self, session: Session, after: int, run: Run | None = None) -> None:
        self.session, self.run = session, run
        #: The last event that has been looked at.
        self.cursor = after
        self._inbox: list[Entry] = []
        self._behind = True
        self._ending: Entry | None = None
        self._quiet_since = time.monotonic()
        self._keepalive_due = False
        self._waiter: asyncio.Future[None] | None = None

    @classmethod
    def to_session(cls, session: Session, after: int | None = None) -> Self:
        """Follow a session from a cursor, or from the moment at which its row was read."""
        subscription = cls(session, session.last_event_id if after is None else after)
        if not history.can_resume(session, subscription.cursor):
            subscription._end("reset")
        return subscription

    @classmethod
    def from_start(cls, session: Session, run: Run) -> Self:
        """Follow a run from its first event to its terminal one."""
        return cls(session, run.first_event_id - 1, run)

    @classmethod
    def to_run(cls, session: Session, run: Run, after: int | None = None) -> Self | None:
        """Follow a run to its terminal event. Returns None if the cursor is past that."""
        subscription = cls.from_start(session, run)
        subscription.cursor = max(subscription.cursor, after or 0)
        if after is not None and after > max(session.last_event_id, run.last_event_id or 0):
            subscription._end("reset")
        elif run.last_event_id is not None and subscription.cursor >= run.last_event_id:
            return None
        return subscription

    async def batches(self) -> AsyncGenerator[list[Entry], None]:
        """Give the events as they come. An empty batch means that it is time for a keep-alive.

        The last batch ends in the run's terminal event or in a notice. Use `contextlib.aclosing` to leave earlier.
        """
        # Join first and replay second, or an event could fall between the two.
        with get_hub().following(self.session.pk, self):
            self._take_recent()
            while True:
                batch = await self._next_batch()
                self._quiet_since, self._keepalive_due = time.monotonic(), False
                yield batch
                if batch and (batch[-1].number == 0 or (self.run and batch[-1].type in TERMINAL)):
                    return

    def fail(self, error: ChatkitError) -> None:
        """End with an `error`, and give nothing more."""
        self._inbox.clear()
        self._end("error", error=error.as_error())

    def offer(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if entry.type == "session.deleted":
                self._end(entry.type)
            elif len(self._inbox) < MAX_INBOX_ENTRIES and self._ending is None:
                self._inbox.append(entry)
            else:
                self._behind = True
        self._wake()

    def check(self, newest: int | None) -> None:
        if newest is None or newest > self.cursor:
            self._behind = True
            self._wake()

    def tick(self) -> None:
        if time.monotonic() - self._quiet_since >= get_settings().KEEPALIVE_SECONDS:
            self._keepalive_due = True
            self._wake()

    def _take_recent(self) -> None:
        """Do without the first replay if this process has heard all that followed the cursor, as after a send."""
        if self.cursor >= self.session.last_event_id:
            recent = [entry for entry in get_hub().recent(self.session.pk) if entry.number > self.cursor]
            if recent and recent[0].number == self.cursor + 1:
                self._behind = False
                self.offer(recent)

    def _end(self, type: str, **fields: object) -> None:
        self._ending = self._ending or notice(type, self.session.uid, **fields)
        self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def _next_batch(self) -> list[Entry]:
        while True:
            inbox, self._inbox = self._inbox, []
            if batch := self._take(inbox):
                return batch
            if self._ending:
                return [self._ending]
            if self._keepalive_due:
                return []
            if self._behind:
                if batch := await self._replay():
                    return batch
            else:
                await self._wait()

    async def _wait(self) -> None:
        self._waiter = asyncio.get_running_loop().create_future()
        await self._waiter

    def _take(self, entries: Sequence[Entry]) -> list[Entry]:
        batch = []
        for entry in entries:
            if entry.number <= self.cursor:
                continue
            if entry.number > self.cursor + 1 or not entry.body:
                self._behind = True
                break
            self.cursor = entry.number
            if self.run is None or entry.run_id == self.run.uid:
                batch.append(entry)
                if self.run and entry.type in TERMINAL:
                    break
        return batch

    async def _replay(self) -> list[Entry]:
        self._behind = False
        try:
            entries, newest = await threads.reads.run(events.read, self.session.pk, self.cursor)
            if newest is None:
                self._end("session.deleted")
                return []
            if newest > self.cursor and (not entries or entries[0].number > self.cursor + 1):
                return await self._stand_in()
        except sql.PASSING_ERRORS:
            # Hints may still come, and the hub's check asks again once the database is back.
            return []
        batch = self._take(entries)
        self._behind |= newest > self.cursor
        return batch

    async def _stand_in(self) -> list[Entry]:
        """Answer for events that have been pruned."""
        if self.run and (entries := await threads.reads.run(history.retell, self.session, self.run)):
            return entries
        self._end("reset")
        return []
