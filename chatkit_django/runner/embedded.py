"""The executor that needs no worker: runs execute in the process that accepted them."""

import asyncio
import threading

from ..bus.loop import PerProcess, background
from ..runs import sweeper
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
        # Unlike `atexit`, this comes before the thread pools stop, and a hand-over needs them.
        threading._register_atexit(self._leave)  # type: ignore[attr-defined]
        return loaded

    async def _serve(self, loaded: asyncio.Event) -> None:
        await asyncio.to_thread(load_engine)
        loaded.set()
        await sweeper.repeat(sweeper.redispatch)

    async def _execute(self, session_key: int) -> None:
        await self._engine().wait()
        await get_runner().execute(session_key)

    def _leave(self) -> None:
        """Hand our runs over, with no grace: a site with one process is down until the next has started."""
        if runner := get_runner.value:
            background().run(runner.stop(grace=0)).result()
