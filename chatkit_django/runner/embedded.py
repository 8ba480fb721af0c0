"""The executor that needs no worker: runs execute in the process that accepted them."""

import asyncio
import atexit
from contextlib import suppress

from ..bus.loop import PerProcess, background
from ..exceptions import NotFound
from ..runs import lifecycle, sweeper
from ..store import sql
from ..store.log import locked
from .service import get_runner, load_engine


class EmbeddedExecutor:
    def __init__(self) -> None:
        self._engine = PerProcess(self._start)

    def start(self) -> None:
        self._engine()

    def submit(self, session_key: int) -> None:
        background().spawn(self._execute(session_key))

    def _start(self) -> asyncio.Event:
        loaded = asyncio.Event()
        background().spawn(self._serve(loaded))
        atexit.register(self._leave)
        return loaded

    async def _serve(self, loaded: asyncio.Event) -> None:
        await asyncio.to_thread(load_engine)
        loaded.set()
        await sweeper.repeat(sweeper.redispatch)

    async def _execute(self, session_key: int) -> None:
        await self._engine().wait()
        await get_runner().execute(session_key)

    def _leave(self) -> None:
        """Give up our runs, so that the next process continues them at once. The thread pools have stopped by now."""
        runner = get_runner()
        runner.accepting = False
        for recorder in list(runner.recorders):
            with suppress(NotFound, *sql.PASSING_ERRORS), locked(recorder.session.pk, by_runner=True) as log:
                if log.session.epoch == recorder.epoch:
                    lifecycle.release(log)
                    log.session.ready_since = log.session.due = log.now
