"""The WebSocket's requests that need the database. Each takes the REST body, with the path's ids beside it."""

from collections.abc import Callable
from typing import Any

from ..commands import runs, sessions, turns
from ..commands.actor import Actor
from ..exceptions import InvalidInput
from ..models import Run, Session
from ..protocol.events import parse_event_id
from ..protocol.requests import Answer, Regenerate, Send, Steer, validate
from ..subscriptions import Subscription

Frame = dict[str, Any]


def get_text(frame: Frame, name: str) -> str:
    if not isinstance(value := frame.get(name), str):
        raise InvalidInput(name, "should be a string")
    return value


def _session(actor: Actor, frame: Frame) -> Session:
    return sessions.get_session(actor, get_text(frame, "sessionId"))


def _run(actor: Actor, frame: Frame) -> Run:
    return runs.get_run(_session(actor, frame), get_text(frame, "runId"))


def _cursor(frame: Frame) -> int | None:
    return None if frame.get("after") is None else parse_event_id(frame["after"])


def send(actor: Actor, frame: Frame) -> Run:
    return turns.send(actor, _session(actor, frame), validate(Send, frame))


def edit(actor: Actor, frame: Frame) -> Run:
    return turns.edit(actor, _session(actor, frame), get_text(frame, "targetId"), validate(Send, frame))


def regenerate(actor: Actor, frame: Frame) -> Run:
    return turns.regenerate(actor, _session(actor, frame), get_text(frame, "targetId"), validate(Regenerate, frame))


def steer(actor: Actor, frame: Frame) -> Run:
    return runs.steer(actor, _run(actor, frame), validate(Steer, frame))


def abort(actor: Actor, frame: Frame) -> Run:
    return runs.abort(_run(actor, frame))


def answer(actor: Actor, frame: Frame) -> Run:
    return runs.answer(actor, _run(actor, frame), {get_text(frame, "toolCallId"): validate(Answer, frame)})


def subscribe(actor: Actor, frame: Frame) -> Subscription:
    return Subscription.to_session(_session(actor, frame), _cursor(frame))


def resume(actor: Actor, frame: Frame) -> Subscription | None:
    run = _run(actor, frame)
    return Subscription.to_run(run.session, run, _cursor(frame))


COMMANDS: dict[str, Callable[[Actor, Frame], Run]] = {
    command.__name__: command for command in (send, edit, regenerate, steer, abort, answer)
}
SUBSCRIPTIONS: dict[str, Callable[[Actor, Frame], Subscription | None]] = {"subscribe": subscribe, "resume": resume}
