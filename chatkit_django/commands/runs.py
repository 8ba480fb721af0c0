"""Acting on a run that exists: abort, steer and answer."""

import copy
from collections.abc import Mapping
from typing import Any

from ..exceptions import Conflict, InvalidInput, NotFound, RateLimited
from ..models import Part, Run, Session, Steer
from ..protocol import requests
from ..protocol.shapes import CallState, InputInfo
from ..protocol.values import is_id
from ..runs import calls, lifecycle, limits, transcript
from ..store import sql
from ..store.log import Log, locked
from . import inputs
from .actor import Actor
from .sessions import get_session_agent

MAX_PENDING_STEERS = 20


def find_run(session_key: int, uid: str) -> Run | None:
    runs = sql.select(Run, "session_id = %s AND uid = %s AND {current}", session_key, uid) if is_id(uid) else []
    return next(iter(runs), None)


def get_run(session: Session, uid: str) -> Run:
    if run := find_run(session.pk, uid):
        run.session = session
        return run
    raise NotFound("run")


def _reload(log: Log, run: Run) -> Run:
    if log.run == run:
        return log.run
    for current in log.select(Run, "id = %s AND NOT superseded", run.pk):
        return current
    raise NotFound("run")


def abort(run: Run) -> Run:
    """End a run here and now, whatever its worker is doing. A run that has ended is returned as it is."""
    with locked(run.session_id) as log:
        run = _reload(log, run)
        if not run.is_finished:
            lifecycle.interrupt(log, run, "aborted")
    return run


def steer(actor: Actor, run: Run, body: requests.Steer) -> Run:
    """Add input to the active run. The model gets it with its next request."""
    return add_steer(actor, run, body, prepare_steer(actor, run, body))


def prepare_steer(actor: Actor, run: Run, body: requests.Steer) -> InputInfo:
    """Make the checks that need no lock, among them the host's, which may be slow."""
    input = inputs.resolve(actor, body.input)
    steered = copy.copy(run)
    steered.input, steered.context = input, actor.context
    agent = get_session_agent(actor, run.session)
    inputs.ask_host(actor, agent, run.session, steered, lambda: _is_repeated_steer(run, body.message_id, input))
    return input


def add_steer(actor: Actor, run: Run, body: requests.Steer, input: InputInfo) -> Run:
    with locked(run.session_id) as log:
        run = _reload(log, run)
        if _is_repeated_steer(run, body.message_id, input):
            return run
        if run.is_finished:
            raise Conflict("run_finished", "The run has ended. Send this as a new message.")
        if run is not log.run:
            # If it were aborted in the queue, its steer would land in another run's turn, and be acted on there.
            raise Conflict("run_queued", "The run has not started. Steer the active one, or send a new message.")
        inputs.check_message_id(log, body.message_id)
        if run.pending_steers >= MAX_PENDING_STEERS:
            raise RateLimited(f"The limit is {MAX_PENDING_STEERS} steers that the model has not read.", retry_after=5)
        limits.check_steer(actor.account)
        inputs.keep_attachments(log, input)
        uid = body.message_id or transcript.new_uid("msg")
        log.add(Steer(run=run, number=run.pending_steers, message_uid=uid, input=input))
        run.pending_steers += 1
        if run.status == "waiting":
            calls.abandon(log, run)
            lifecycle.wake(log, run)
    return run


def _is_repeated_steer(run: Run, message_uid: str | None, input: InputInfo) -> bool:
    known = sql.select(Steer, "run_id = %s AND message_uid = %s", run.pk, message_uid) if message_uid else []
    return any(steer.input == input for steer in known)


def answer(actor: Actor, run: Run, answers: Mapping[str, requests.Answer]) -> Run:
    """Answer calls that wait, by their toolCallIds: all of them or none. The same answer again changes nothing."""
    get_session_agent(actor, run.session)
    with locked(run.session_id) as log:
        run = _reload(log, run)
        for uid, body in answers.items():
            call = _get_call(log, run, uid)
            state, fields = _read_answer(call, body)
            if call.state in Part.AWAITING:
                calls.move(log, run, call, state, answered_by_id=actor.user.pk, answered_at=log.time, **fields)
            elif call.answered_at is None:
                code = "run_finished" if run.is_finished else "already_answered"
                raise Conflict(code, "That call no longer waits for an answer.")
            elif any(getattr(call, name) != value for name, value in fields.items() if name != "reason"):
                raise Conflict("already_answered", "That call has been given another answer.")
        states = {call.state for call in calls.open_calls(log, run)}
        if "pending" in states or not states:
            lifecycle.wake(log, run)
    return run


def _get_call(log: Log, run: Run, uid: str) -> Part:
    in_run = "message_id IN (SELECT id FROM {Message} WHERE run_id = %s) AND type = 'tool-call' AND uid = %s"
    for call in log.select(Part, in_run, run.pk, uid) if is_id(uid) else []:
        return call
    raise NotFound("tool call")


def _read_answer(call: Part, body: requests.Answer) -> tuple[CallState, dict[str, Any]]:
    if call.runs_on_client:
        if body.approved is not None:
            raise InvalidInput("approved", "this call needs a result or an error")
        error = "" if body.error is None else body.error or "The tool failed."
        return "error" if error else "ok", {"result": body.result, "error": error}
    if body.approved is None:
        raise InvalidInput("approved", "the server runs this call, so it takes only an approval or a denial")
    return "pending" if body.approved else "denied", {"approved": body.approved, "reason": body.reason or ""}
