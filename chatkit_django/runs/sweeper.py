"""Finding runs that nobody executes. Workers dispatch them again; web processes fail those that waited too long."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from ..conf import get_settings
from ..exceptions import NotFound
from ..store import sql, threads
from ..store.log import locked
from . import leases, lifecycle
from .dispatch import dispatch

logger = logging.getLogger("chatkit_django")

BATCH = 200
MAX_BACKOFF_MS = 15_000

#: The condition for sessions whose run has had no worker since before a time.
UNATTENDED = "due IS NOT NULL AND COALESCE(lease_until, ready_since) < {now} - %s"


def redispatch() -> None:
    """Dispatch lost tasks and expired leases, waiting longer each time."""
    # Read first: on SQLite even an update that matches nothing takes the write lock.
    if not sql.execute("SELECT 1 FROM {Session} WHERE due <= (SELECT {now}) LIMIT 1"):
        return
    leases.give_notice()
    waited = "{now} - COALESCE(lease_until, ready_since)"
    for (key,) in sql.execute(
        f"UPDATE {{Session}} SET due = {{now}} + CASE WHEN {waited} < %s THEN 500 + {waited} ELSE %s END"
        " WHERE id IN (SELECT id FROM {Session} WHERE due <= (SELECT {now}) AND due >= COALESCE(lease_until, 0)"
        " ORDER BY due LIMIT %s {skip_locked}) RETURNING id",
        MAX_BACKOFF_MS,
        MAX_BACKOFF_MS,
        BATCH,
    ):
        dispatch(key)


def fail_unattended() -> None:
    """Fail the runs that no worker took within the queue timeout."""
    timeout = int(get_settings().QUEUE_TIMEOUT_SECONDS * 1000)
    # Passing over locked sessions, which would hold up the rest.
    overdue = f"SELECT id FROM {{Session}} WHERE {UNATTENDED} LIMIT %s {{skip_locked}}"
    for (key,) in sql.execute(overdue, timeout, BATCH):
        with suppress(NotFound), locked(key) as log:
            if log.run and sql.execute(f"SELECT 1 FROM {{Session}} WHERE id = %s AND {UNATTENDED}", key, timeout):
                lifecycle.fail(log, log.run, "no_worker")


async def repeat(check: Callable[[], None]) -> None:
    """Make a check for as long as the process lives."""
    while True:
        lease = get_settings().LEASE_SECONDS
        try:
            await _check_or_recover(check)
        except Exception:
            logger.exception("%s failed.", check.__name__)
            await asyncio.sleep(lease)
        await asyncio.sleep(min(1, lease / 20))


async def _check_or_recover(check: Callable[[], None]) -> None:
    try:
        await threads.sweeps.run(check)
    except sql.PASSING_ERRORS as error:
        logger.warning("The database is away or busy: %s", type(error).__name__)
        await threads.sweeps.retry(sql.execute, "SELECT 1")
        await asyncio.to_thread(threads.check_pools)


async def watch_queue() -> None:
    """Fail unattended runs, except just after an outage, during which no worker could claim or renew."""
    reached, reachable_since = time.monotonic(), float("-inf")

    def check() -> None:
        nonlocal reached, reachable_since
        lease = get_settings().LEASE_SECONDS
        sql.execute("SELECT 1")
        # By the gap and not by errors, since a frozen database raises none.
        previous, reached = reached, time.monotonic()
        if reached - previous > lease / 2:
            reachable_since = reached
        if reached - reachable_since > lease:
            fail_unattended()

    await repeat(check)
