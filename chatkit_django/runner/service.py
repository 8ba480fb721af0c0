"""A process's runner: it claims runs, executes them on one event loop, and keeps their leases."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from ..bus.loop import PerProcess, background
from ..bus.topic import owners
from ..conf import get_settings
from ..runs import dispatch, leases, lifecycle, pruning
from ..store import sql, threads
from .recorder import Recorder
from .writer import Writer

logger = logging.getLogger("chatkit_django")


@cache
def load_engine() -> Callable[[Recorder, Writer], Coroutine[Any, Any, None]]:
    """Import bumblehive. That takes seconds and much memory, so only a process that executes runs does it."""
    from .execution import execute

    return execute


class Runner:
    """Its coroutines run on the background loop."""

    def __init__(self) -> None:
        self.recorders: set[Recorder] = set()
        self.accepting = True
        self._claiming = 0
        self._writer = Writer(self.recorders)
        self._renewing: asyncio.Task[None] | None = None
        owners().listen(self._hear)
        # Not under the test helpers' executor: nothing may use a test's database behind its back.
        if get_settings().EXECUTOR in dispatch.EXECUTORS:
            background().spawn(pruning.keep_pruning())

    async def execute(self, session_key: int) -> None:
        """Claim the session's active run, if it needs a worker, and return when it is no longer ours."""
        load_engine()  # Before the lease starts.
        self._claiming += 1
        try:
            claim = await self._claim(session_key) if self.accepting else None
        except sql.PASSING_ERRORS:
            return  # If it still needs a worker, the sweeper says so again.
        finally:
            self._claiming -= 1
        if claim is None:
            return
        recorder = Recorder(claim.session, claim.run)
        self.recorders.add(recorder)
        self._renewing = self._renewing or asyncio.create_task(self._renew(), name="chatkit leases")
        work = asyncio.create_task(self._work(recorder, claim), name=f"chatkit run {claim.run.uid}")
        work.add_done_callback(lambda work: _ensure_ended(recorder))
        try:
            await recorder.released.wait()
        finally:
            self.recorders.discard(recorder)
            work.cancel()
            await asyncio.wait([work])

    async def _claim(self, session_key: int) -> leases.Claim | None:
        # A second try gets past a brief lock, or a connection that a restart has broken.
        with suppress(*sql.PASSING_ERRORS):
            return await threads.runs.run(leases.claim, session_key)
        return await threads.runs.run(leases.claim, session_key)

    async def _work(self, recorder: Recorder, claim: leases.Claim) -> None:
        if claim.needs_recovery:
            await recorder.submit(leases.recover, claim.follows_crash)
        await load_engine()(recorder, self._writer)

    async def stop(self, grace: float) -> None:
        """Take nothing new, let runs finish for a while, and hand the rest over."""
        self.accepting = False
        with suppress(TimeoutError):
            async with asyncio.timeout(3):
                while self._claiming:  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
        await self._wait(grace)
        for recorder in self.recorders:
            recorder.submit(lambda log, run: leases.hand_over(log))
        await self._wait(3)
        # The database is away. These are taken over when their leases run out.
        for recorder in self.recorders:
            recorder.released.set()

    async def _wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while owned := [recorder for recorder in self.recorders if not recorder.released.is_set()]:
                    await owned[0].released.wait()

    def _hear(self, hints: Sequence[Any]) -> None:
        background().call(self._compare, dict(hints))

    def _compare(self, epochs: dict[int, int]) -> None:
        for recorder in self.recorders:
            if epochs.get(recorder.session.pk, 0) > recorder.epoch:
                recorder.notice_epoch()

    async def _renew(self) -> None:
        while self.recorders:
            await asyncio.sleep(get_settings().LEASE_SECONDS / 8)
            # By epoch, so that the newest claim stands for a session that we have claimed twice.
            owned = sorted(self.recorders, key=lambda recorder: recorder.epoch)
            try:
                if epochs := {recorder.session.pk: recorder.epoch for recorder in owned}:
                    current = await threads.ticks.retry(leases.renew, epochs)
                    self._compare({key: current.get(key, epoch + 1) for key, epoch in epochs.items()})
            except Exception:
                logger.exception("Could not renew leases.")
        self._renewing = None


def _ensure_ended(recorder: Recorder) -> None:
    """Fail a run whose work has stopped without ending it, or we would renew its lease for ever."""
    if not recorder.released.is_set():
        recorder.submit(lifecycle.fail, "internal_error")


get_runner = PerProcess(Runner)
