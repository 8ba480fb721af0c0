"""From accepted to ended: queue, start, park, wake and finish."""

import logging
from typing import Literal

from ..bus.topic import owners
from ..models import Run, Steer
from ..observability import records, spans
from ..protocol.shapes import Phase
from ..signals import run_finished
from ..store.history import QUEUED
from ..store.log import Log
from ..store.shapes import run_info
from . import calls
from .dispatch import dispatch
from .transcript import add_input, close_text, get_draft, show_message
from .usage import record_usage

logger = logging.getLogger("chatkit_django")

#: How long a dispatch has to reach a worker before the sweeper repeats it.
FIRST_REDISPATCH_MS = 2000

InterruptReason = Literal["aborted", "superseded", "deleted"]


def accept(log: Log, run: Run) -> None:
    """Start a new run, or queue it behind the active one."""
    log.add(run)
    run.traceparent = spans.get_traceparent()
    run.first_event_id = run.first_event_id or log.next_event_id
    if log.run is None:
        _start(log, run)
    else:
        log.session.queue_length += 1
        log.emit("run.queued", run, run=run_info(run))


def queued_runs(log: Log) -> list[Run]:
    return log.select(Run, QUEUED, log.session.pk) if log.session.queue_length else []


def _start(log: Log, run: Run) -> None:
    log.run, log.session.active_run_id = run, run.pk
    log.session.unread = ""
    run.status, run.started_at = "running", log.time
    log.emit("run.started", run, run=run_info(run))
    run.position = add_input(log, run, run.message_uid, run.input).position
    offer(log)


def offer(log: Log) -> None:
    """Make the active run claimable, and tell a worker."""
    session = log.session
    session.ready_since, session.lease_until, session.due = log.now, None, log.now + FIRST_REDISPATCH_MS
    log.ahead_of_commit(dispatch, session.pk)


def release(log: Log) -> None:
    """Take the active run from its owner, whose later writes are then refused."""
    session = log.session
    session.epoch += 1
    if session.lease_until is not None and not log.by_runner:
        log.on_commit(owners().publish, [(session.pk, session.epoch)])
    session.ready_since = session.lease_until = session.due = None


def set_phase(log: Log, run: Run, phase: Phase) -> None:
    if run.phase != phase:
        run.phase = phase
        log.emit("phase", run, phase=phase)


def park(log: Log, run: Run) -> None:
    """Leave the run to wait for a person or a client, holding no worker."""
    run.status = "waiting"
    set_phase(log, run, "waiting")
    release(log)


def wake(log: Log, run: Run) -> None:
    if run.status == "waiting":
        run.status = "running"
        set_phase(log, run, "queued")
        offer(log)


def take_steers(log: Log, run: Run) -> None:
    if run.pending_steers:
        for steer in log.select(Steer, "run_id = %s AND NOT taken ORDER BY number", run.pk):
            steer.taken = True
            add_input(log, run, steer.message_uid, steer.input, steer=True)
        run.pending_steers = 0


def cut_short(log: Log, run: Run, *, charge: bool = True) -> None:
    """Close the model response that was in flight, if any. What was shown of it stays."""
    if run.request_tokens is None:
        return
    if draft := get_draft(log, run):
        close_text(log, draft)
        calls.abandon(log, run)
        draft.message.metadata = {**(draft.message.metadata or {}), "incomplete": True}
        show_message(log, run, draft)
    if draft or charge:
        record_usage(log, run, None, draft.message.size if draft else 0)
    run.request_tokens = run.open_message_id = None


def complete(log: Log, run: Run) -> None:
    _finish(log, run, "completed")


def fail(log: Log, run: Run, code: str) -> None:
    run.error_code = code
    _finish(log, run, "failed")


def interrupt(log: Log, run: Run, reason: InterruptReason, *, start_next: bool = True) -> None:
    run.interrupt_reason = reason
    _finish(log, run, "interrupted", start_next=start_next)


def _report(level: int, run: Run) -> None:
    outcome = f"{run.status} {run.error_code or run.interrupt_reason}".strip()
    with records.about(run.session.uid, run.uid):
        logger.log(level, "Run %s of session %s ended: %s.", run.uid, run.session.uid, outcome)


def _finish(log: Log, run: Run, status: str, *, start_next: bool = True) -> None:
    session, following = log.session, None
    # A request that failed before it said anything cost nothing.
    cut_short(log, run, charge=status != "failed")
    calls.abandon(log, run)
    take_steers(log, run)
    if run is log.run:
        release(log)
        following = next(iter(queued_runs(log)), None) if start_next else None
        log.run, session.active_run_id = None, following.pk if following else None
        session.unread = {"completed": "completed", "failed": "error"}.get(status, "")
        session.updated_at = log.time
    else:
        session.queue_length -= 1
        run.position = log.next_event_id
    # Before the terminal event, so that a client that stops reading there has the session's new status.
    log.announce()
    run.status, run.phase, run.finished_at, run.open_message_id = status, "done", log.time, None
    log.emit(status, run, run=run_info(run))
    run.last_event_id = session.last_event_id
    run.session = session  # A receiver may ask for it after it has been deleted.
    log.signal(run_finished, Run, run=run)
    if logger.isEnabledFor(level := logging.WARNING if status == "failed" else logging.INFO):
        log.on_commit(_report, level, run)
    if following:
        session.queue_length -= 1
        _start(log, following)
