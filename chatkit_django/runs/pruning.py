"""Pruning old events. Only a log's beginning goes, and never an event of an unfinished run.

A pass steps through the event table's primary key from one log's first event to the next one's. So it needs no index by
time, adds nothing to a turn, and costs nothing for the sessions whose logs are empty, which in time is nearly all.
"""

import asyncio
import logging
from collections.abc import Iterator
from itertools import takewhile

from ..conf import get_settings
from ..store import sql, threads

logger = logging.getLogger("chatkit_django")

PAGE_LOGS = 1000
#: These bound a transaction, and so how long it keeps a session locked.
BATCH_SESSIONS = 25
BATCH_EVENTS = 5000
FIRST_PASS_SECONDS = 60
MAX_PAUSE_SECONDS = 3600

#: A page of the logs after a session's key, each with the time of its first event.
LOGS = (
    "WITH RECURSIVE logs(id) AS (SELECT MIN(session_id) FROM {Event} WHERE session_id > %s UNION ALL"
    " SELECT (SELECT MIN(session_id) FROM {Event} WHERE session_id > logs.id) FROM logs WHERE id IS NOT NULL)"
    " SELECT id, (SELECT stored_at FROM {Event} WHERE session_id = logs.id ORDER BY number LIMIT 1)"
    " FROM logs WHERE id IS NOT NULL LIMIT %s"
)


def get_cutoff() -> int:
    """Return the time, on the database's clock, before which an event has expired."""
    [(now,)] = sql.execute("SELECT {now}")
    return int(now - get_settings().EVENT_RETENTION_SECONDS * 1000)


def count_expired(cutoff: int) -> int:
    [(count,)] = sql.execute(
        "SELECT COUNT(*) FROM {Event} AS e WHERE stored_at < %s AND NOT EXISTS"
        " (SELECT 1 FROM {Run} WHERE session_id = e.session_id AND finished_at IS NULL AND first_event_id <= e.number)",
        cutoff,
    )
    return int(count)


def prune(cutoff: int) -> Iterator[int]:
    """Delete the events from before a time, giving how many each step deleted. No transaction is open between steps."""
    after = 0
    while logs := sql.execute(LOGS, after, PAGE_LOGS):
        after = max(key for key, _ in logs)
        due = [key for key, began in logs if began < cutoff]
        if not due:
            yield 0
        while due:
            deleted, unfinished = _prune_batch(due[:BATCH_SESSIONS], cutoff)
            due[:BATCH_SESSIONS] = unfinished
            yield deleted


def _prune_batch(keys: list[int], cutoff: int) -> tuple[int, list[int]]:
    """Return how many events went, and the sessions that may have more. A locked session is left for the next pass."""
    lock = (
        "SELECT id, active_run_id IS NOT NULL OR queue_length > 0 FROM {Session}"
        f" WHERE id IN ({sql.integers(keys)}) {{skip_locked}}"
    )
    deleted, unfinished = 0, []
    with sql.writing((lock, ())) as (sessions,):
        for key, is_busy in sessions:
            if deleted < BATCH_EVENTS:
                deleted += _prune_log(key, is_busy, cutoff, BATCH_EVENTS - deleted)
            if deleted == BATCH_EVENTS:
                unfinished.append(key)
    return deleted, unfinished


def _prune_log(key: int, is_busy: bool, cutoff: int, most: int) -> int:
    oldest = sql.execute(
        "SELECT number, stored_at FROM {Event} WHERE session_id = %s ORDER BY number LIMIT %s", key, most
    )
    unfinished = "SELECT MIN(first_event_id) FROM {Run} WHERE session_id = %s AND finished_at IS NULL"
    needed = sql.execute(unfinished, key)[0][0] if is_busy else None
    expired = list(takewhile(lambda row: row[1] < cutoff and (needed is None or row[0] < needed), oldest))
    if expired:
        through = expired[-1][0]
        sql.batch(
            [
                ("DELETE FROM {Event} WHERE session_id = %s AND number <= %s", [key, through]),
                ("UPDATE {Session} SET log_floor = %s WHERE id = %s AND log_floor < %s", [through, key, through]),
            ]
        )
    return len(expired)


async def keep_pruning() -> None:
    """Prune for as long as the process lives. Several processes may do so at once."""
    longest = FIRST_PASS_SECONDS
    while True:
        await asyncio.sleep(min(longest, max(1, get_settings().EVENT_RETENTION_SECONDS / 24)))
        longest = MAX_PAUSE_SECONDS
        try:
            steps = prune(await threads.commands.run(get_cutoff))
            while await threads.commands.run(next, steps, None) is not None:  # noqa: ASYNC110
                await asyncio.sleep(0.05)  # A backlog must not crowd out the runs.
        except sql.PASSING_ERRORS:
            pass  # The sweeper reports an outage.
        except Exception:
            logger.exception("Could not prune events.")
