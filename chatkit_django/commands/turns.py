"""Starting a turn: send, edit and regenerate, and posting a message without one."""

from typing import Any

from ..agents import Agent
from ..exceptions import Conflict, InvalidInput, NotFound
from ..models import Message, Run, Session
from ..protocol.requests import Input, NewRun, Regenerate, Send
from ..protocol.shapes import InputInfo, Role, RunOrigin
from ..protocol.values import is_id
from ..runs import lifecycle, limits, transcript
from ..runs.replace import replace_from
from ..store import sql
from ..store.history import QUEUED
from ..store.log import Log, locked
from . import inputs
from .actor import Actor
from .runs import find_run
from .sessions import get_session_agent


def send(actor: Actor, session: Session, body: Send) -> Run:
    """Start a run, or queue it behind the active one. A repeat returns the run that it started before."""
    run = _new_run(actor, session, "send", body, input=inputs.resolve(actor, body.input), message_uid=body.message_id)
    _prepare(actor, session, run, body)
    with locked(session.pk) as log:
        if known := _find_repeat(run, body):
            return known
        inputs.check_message_id(log, body.message_id)
        limits.check_new_run(actor.account)
        if log.run and log.run.status == "waiting":
            lifecycle.interrupt(log, log.run, "superseded")
        inputs.keep_attachments(log, run.input)
        lifecycle.accept(log, run)
    return run


def edit(actor: Actor, session: Session, target_uid: str, body: Send) -> Run:
    """Replace the turn that a message opened, and all later ones, with new input."""
    input = inputs.resolve(actor, body.input)
    run = _new_run(actor, session, "edit", body, input=input, message_uid=body.message_id, target_uid=target_uid)
    return _replace(actor, session, run, body)


def regenerate(actor: Actor, session: Session, target_uid: str, body: Regenerate) -> Run:
    """Replace the turn that a message belongs to, and all later ones, with a new answer to the same input."""
    return _replace(actor, session, _new_run(actor, session, "regenerate", body, target_uid=target_uid), body)


def post_message(actor: Actor, session: Session, input: Input, role: Role) -> Message:
    """Add a message without running the model."""
    info = inputs.resolve(actor, input)
    with locked(session.pk) as log:
        inputs.keep_attachments(log, info)
        if role != "user":
            log.session.unread = "completed"
        return transcript.add_input(log, None, transcript.new_uid("msg"), info, role)


def get_message(session: Session, uid: str) -> Message:
    if is_id(uid):
        for message in sql.select(Message, "session_id = %s AND uid = %s AND {current}", session.pk, uid):
            return message
    raise NotFound("message")


def _new_run(
    actor: Actor,
    session: Session,
    origin: RunOrigin,
    body: NewRun,
    *,
    input: InputInfo | None = None,
    message_uid: str | None = None,
    **fields: Any,
) -> Run:
    return Run(
        uid=body.run_id or transcript.new_uid("run"),
        session=session,
        user_id=actor.user.pk,
        account=actor.account,
        origin=origin,
        input=input,
        message_uid=message_uid or transcript.new_uid("msg"),
        context=actor.context,
        client_context=body.context,
        client_tools=None if body.tools is None else [tool.model_dump() for tool in body.tools],
        **fields,
    )


def _prepare(actor: Actor, session: Session, run: Run, body: NewRun) -> None:
    """Make the checks that need no lock."""
    agent = get_session_agent(actor, session)
    _check_client_tools(agent, body)
    inputs.ask_host(actor, agent, session, run, lambda: _find_repeat(run, body))


def _check_client_tools(agent: Agent, body: NewRun) -> None:
    names = set(agent.tools)
    for tool in body.tools or ():
        if tool.name in names:
            raise InvalidInput("tools", f"the name {tool.name} is taken")
        names.add(tool.name)


def _find_repeat(run: Run, body: NewRun) -> Run | None:
    """Return the run that this very command started before, if it did."""
    known = None
    if body.run_id:
        known = find_run(run.session_id, body.run_id)
    elif run.origin == "send" and isinstance(body, Send) and body.message_id:
        known = find_opened_by(run.session_id, body.message_id)
    if known and not (
        (known.origin, known.target_uid) == (run.origin, run.target_uid)
        and (run.origin == "regenerate" or known.input == run.input)
    ):
        raise Conflict("id_conflict", "That id was used with other input.")
    return known


def find_opened_by(session_key: int, message_uid: str) -> Run | None:
    """Return the run, in the history or in the queue, whose input has this message id."""
    opened = "id = (SELECT run_id FROM {Message} WHERE session_id = %s AND uid = %s AND {current})"
    runs = sql.select(Run, opened, session_key, message_uid) or sql.select(Run, QUEUED, session_key)
    return next((run for run in runs if run.message_uid == message_uid), None)


def _replace(actor: Actor, session: Session, run: Run, body: NewRun) -> Run:
    try:
        turn = _get_turn(session, run)
    except (NotFound, Conflict):
        # An accepted edit has removed its own target.
        if known := _find_repeat(run, body):
            return known
        raise
    if run.origin == "regenerate":
        run.input, run.message_uid = turn.input, turn.message_uid
    for name in ("client_context", "client_tools"):
        if getattr(run, name) is None:
            setattr(run, name, getattr(turn, name))
    _prepare(actor, session, run, body)
    with locked(session.pk) as log:
        if known := _find_repeat(run, body):
            return known
        if _get_turn(session, run) != turn:
            raise Conflict("not_editable", "That turn has just been replaced.")
        _make_way(log, run, turn)
        inputs.keep_attachments(log, run.input)
        replace_from(log, turn, run)
        lifecycle.accept(log, run)
    return run


def _get_turn(session: Session, run: Run) -> Run:
    """Return the run whose turn `run` is to replace."""
    target = get_message(session, run.target_uid)
    if target.run_id is None or (run.origin == "edit" and not target.opens_turn):
        problem = "Only the message that opened a turn can be edited."
        raise Conflict("not_editable", problem if target.run_id else "That message belongs to no turn.")
    for turn in sql.select(Run, "id = %s", target.run_id):
        return turn
    raise NotFound("message")


def _make_way(log: Log, run: Run, turn: Run) -> None:
    if log.run and log.run.status != "waiting":
        raise Conflict("run_active", "A run is active. Stop it, or wait for it to end.")
    inputs.check_message_id(log, run.message_uid, before=turn.position or 0)
    limits.check_new_run(run.account)
    if log.run:
        lifecycle.interrupt(log, log.run, "superseded", start_next=False)
