"""Reading a session's messages and runs as of one event."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ..exceptions import InvalidInput, NotFound
from ..models import Message, Part, Run, Session
from ..protocol.events import Change, Entry, encode, message_changes
from ..protocol.requests import Page
from ..protocol.shapes import HistoryResult, MessageInfo
from . import events, sql
from .log import locked
from .shapes import message_info, run_info, session_info

T = TypeVar("T")

PAGE_BYTES = 2_000_000
MAX_CANCELLED_RUNS = 20
END = 2**62


def snapshot(session: Session, read: Callable[[Session], T]) -> T:
    """Return what `read` makes of the session while none of its rows changes.

    READ COMMITTED gives no snapshot, so this checks afterwards that no transaction came between. Deltas may: they only
    add events beyond the `last_event_id` that `read` was given.
    """
    for _ in range(3):
        result = read(session)
        if sql.execute("SELECT revision FROM {Session} WHERE id = %s", session.pk) == [(session.revision,)]:
            return result
        session = refresh(session)
    with locked(session.pk) as log:
        return read(log.session)


def refresh(session: Session) -> Session:
    for current in sql.select(Session, "id = %s", session.pk):
        return current
    raise NotFound("session")


def can_resume(session: Session, after: int) -> bool:
    return session.log_floor <= after <= session.last_event_id


def read_page(session: Session, page: Page) -> HistoryResult:
    """Return a page of history: the newest, or the one before a cursor."""
    before = _parse_cursor(session, page.cursor) if page.cursor else END
    return snapshot(session, lambda session: _read_page(session, before, page.limit))


def _parse_cursor(session: Session, cursor: str) -> int:
    found = re.fullmatch(r"h([0-9]{1,18})-([0-9]{1,18})", cursor)
    if not found or int(found[1]) != session.pk:
        raise InvalidInput("cursor", "not a cursor of this session's history (an eventId cannot page)")
    return int(found[2])


def _read_page(session: Session, before: int, limit: int) -> HistoryResult:
    candidates = sql.select(
        Message,
        "session_id = %s AND superseded = false AND position < %s ORDER BY position DESC LIMIT %s",
        session.pk,
        before,
        limit + 1,
    )
    messages = fit(candidates[:limit])[::-1]
    runs = _runs_of(messages)
    page: HistoryResult = {
        "messages": describe(session, messages, runs),
        "hasMore": len(candidates) > len(messages),
        "runSnapshots": [run_info(run) for run in runs if run.is_finished],
        "session": session_info(session),
    }
    if page["hasMore"]:
        page["cursor"] = f"h{session.pk}-{messages[0].position}"
    if before == END:
        _add_present(page, session, runs, since=messages[0].position if page["hasMore"] else 0)
    return page


def fit(candidates: Sequence[Message]) -> list[Message]:
    """Return as many of these messages as a page has bytes for, and at least one."""
    messages: list[Message] = []
    size = 0
    for message in candidates:
        size += message.size
        if messages and size > PAGE_BYTES:
            break
        messages.append(message)
    return messages


def _runs_of(messages: Sequence[Message]) -> list[Run]:
    keys = list({message.run_id for message in messages if message.run_id})
    return sql.select(Run, f"id IN ({sql.marks(keys)}) ORDER BY position", *keys) if keys else []


def _add_present(page: HistoryResult, session: Session, runs: list[Run], since: int) -> None:
    """Add what only the first page has."""
    cancelled = sql.select(
        Run,
        "session_id = %s AND position >= %s AND started_at IS NULL AND NOT superseded ORDER BY position DESC LIMIT %s",
        session.pk,
        since,
        MAX_CANCELLED_RUNS,
    )
    page["runSnapshots"] += [run_info(run) for run in reversed(cancelled)]
    page["eventId"] = str(session.last_event_id)
    page["queuedRuns"] = [run_info(run) for run in sql.select(Run, QUEUED, session.pk)] if session.queue_length else []
    page["activeRun"] = None
    if key := session.active_run_id:
        for run in [run for run in runs if run.pk == key] or sql.select(Run, "id = %s", key):
            page["activeRun"] = {"runId": run.uid, "eventId": page["eventId"]}
            page["currentRun"] = run_info(run)


#: The condition for a session's queued runs, in order.
QUEUED = "session_id = %s AND position IS NULL ORDER BY first_event_id"


def describe(session: Session, messages: Sequence[Message], runs: Sequence[Run]) -> list[MessageInfo]:
    """Return messages with their parts as of `session.last_event_id`, half-written text included."""
    parts = read_parts(session, messages)
    run_uids: dict[Any, str] = {run.pk: run.uid for run in runs}
    return [message_info(message, parts[message.pk], run_uids.get(message.run_id)) for message in messages]


def read_parts(session: Session, messages: Sequence[Message]) -> dict[Any, list[Part]]:
    """Return the parts of messages by their keys, in order, with their text as of `session.last_event_id`."""
    keys = [message.pk for message in messages]
    parts: dict[Any, list[Part]] = defaultdict(list)
    for part in sql.select(Part, f"message_id IN ({sql.marks(keys)}) ORDER BY position", *keys) if keys else []:
        if part.open_after is not None:
            part.text = events.streamed_text(session.pk, part, session.last_event_id)
        parts[part.message_id].append(part)
    return parts


def run_messages(session: Session, run: Run) -> list[MessageInfo]:
    """Return a run's messages. For an unfinished run, call this inside `snapshot`."""
    return describe(session, sql.select(Message, "run_id = %s ORDER BY position", run.pk), [run])


def retell(session: Session, run: Run) -> list[Entry]:
    """Stand in for the pruned events of a finished run: its messages whole, then its terminal event."""
    current = sql.select(Run, "id = %s AND NOT superseded AND finished_at IS NOT NULL", run.pk)
    if not current:
        return []
    run = current[0]

    def changes() -> Iterator[Change]:
        for message in run_messages(session, run):
            yield from message_changes(message)
        yield run.status, {"run": run_info(run)}

    told = list(changes())
    first = max(1, (run.last_event_id or 0) - len(told) + 1)
    return [encode(number, session.uid, run.uid, *change) for number, change in enumerate(told, first)]
