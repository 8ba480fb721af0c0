import logging

import pytest
from django.db import connection, transaction

from chatkit_django import Agent, signals
from chatkit_django.agents.registry import get_agents
from chatkit_django.commands import runs, sessions
from chatkit_django.models import Run
from chatkit_django.observability import spans
from chatkit_django.testing import call

from ..support.local import LocalClient

SECRET = "my diagnosis is private"


@pytest.fixture
def listen():
    """Collect what a function makes of each signal, and fail if one came inside a transaction."""
    connected, in_transaction = [], []

    def listen(signal, describe):
        def receiver(signal, sender, **arguments):
            in_transaction.append(connection.in_atomic_block)
            heard.append(describe(**arguments))

        heard = []
        signal.connect(receiver)
        connected.append((signal, receiver))
        return heard

    yield listen
    for signal, receiver in connected:
        signal.disconnect(receiver)
    assert not any(in_transaction)


def wait_for_approval(chatkit):
    chatkit.model.will(call("refund", name="x"))
    return chatkit.send("Refund it.")


def test_each_ending_is_signalled_once_when_it_is_stored(chatkit, listen):
    heard = listen(signals.run_finished, lambda run: (run.status, Run.objects.get(pk=run.pk).status))
    chatkit.send("Hello")
    chatkit.model.will({"status": 401})
    chatkit.send("Hello")
    waiting = wait_for_approval(chatkit).run
    assert len(heard) == 2
    runs.abort(waiting)
    runs.abort(waiting)

    assert heard == [(status, status) for status in ("completed", "failed", "interrupted")]


def test_deleting_a_session_signals_its_run_unless_it_is_rolled_back(chatkit, listen):
    heard = listen(signals.run_finished, lambda run: (run.session.uid, run.interrupt_reason))
    wait_for_approval(chatkit)
    with transaction.atomic():
        sessions.delete_session(chatkit.session)
        transaction.set_rollback(True)
    assert heard == []
    sessions.delete_session(chatkit.session)
    assert heard == [(chatkit.session.uid, "deleted")]


def test_an_approval_is_signalled_once_with_its_call(chatkit, listen):
    heard = listen(signals.approval_requested, lambda run, part: (run.user, part.tool_name, part.args, part.state))
    wait_for_approval(chatkit).approve()
    assert heard == [(chatkit.user, "refund", {"name": "x"}, "awaiting-approval")]


def test_feedback_is_signalled(chatkit, listen):
    heard = listen(signals.feedback_given, lambda feedback: (feedback.user, feedback.rating))
    answer = chatkit.send("Hello").messages[-1]["id"]
    path = f"sessions/{chatkit.session.uid}/messages/{answer}/feedback"
    LocalClient(chatkit.user, None).call("PUT", path, {"rating": "down"})
    assert heard == [(chatkit.user, "down")]


def test_a_failing_receiver_harms_no_run(chatkit, listen):
    for signal in (signals.run_finished, signals.approval_requested):
        listen(signal, lambda **arguments: 1 / 0)
    heard = listen(signals.run_finished, lambda run: run.status)
    assert wait_for_approval(chatkit).approve().status == "completed"
    assert heard == ["completed"]


@pytest.fixture
def agent(chatkit, monkeypatch):
    agent = Agent("tester")
    monkeypatch.setitem(get_agents(), "tester", agent)

    @agent.tool
    def look_up(text: str) -> int:
        try:
            return int(text)
        except ValueError as error:
            raise ExceptionGroup(text, [KeyError(text)]) from error

    return agent


def repeat_input(ctx):
    raise RuntimeError(ctx.input)


@pytest.mark.parametrize(
    ("step", "shown"),
    [
        ({"status": 400, "body": f"Cannot process: {SECRET}"}, ["model_refused: HTTP 400", "failed model_refused"]),
        (call("look_up", text=SECRET), ["ValueError", "KeyError", "return int(text)", "ended: completed"]),
        (None, ["RuntimeError", "in repeat_input", "failed internal_error"]),
    ],
)
def test_records_name_the_run_and_hold_no_text(chatkit, agent, caplog, configure, step, shown):
    def fail():
        caplog.clear()
        if step:
            chatkit.model.will(step)
        else:
            agent.instructions = repeat_input
        return chatkit.send(SECRET).run

    caplog.set_level(logging.DEBUG, "chatkit_django")
    run = fail()

    assert SECRET not in caplog.text
    assert [text for text in shown if text not in caplog.text] == []
    for record in caplog.records:
        assert (record.session_id, record.run_id) == (chatkit.session.uid, run.uid)
        assert f"{run.uid} of session {chatkit.session.uid}" in record.getMessage()
    configure(LOG_ERROR_TEXT=True)
    fail()
    assert SECRET in caplog.text


def test_a_failed_request_names_its_session_and_holds_no_text(chatkit, agent, caplog):
    agent.before_send(repeat_input)
    session = LocalClient(chatkit.user, None).session()
    session.post("runs", 500, input=SECRET)

    assert f"A chat request failed. (session {session.id})" in caplog.text
    assert "in repeat_input" in caplog.text
    assert SECRET not in caplog.text


def test_without_a_tracer_provider_no_span_is_made(chatkit, monkeypatch):
    for name in ("_tracer", "_propagator", "context"):
        monkeypatch.setattr(spans, name, None)
    chatkit.model.will(call("add", a=1, b=2), "Three.")
    turn = chatkit.send("Add.")
    assert (turn.text, turn.calls[0].state, turn.run.traceparent) == ("Three.", "ok", "")
