"""Text that PostgreSQL, Redis or a WebSocket would refuse as it is."""

import json

import pytest

from chatkit_django.runner.chunks import MAX_CHARACTERS
from chatkit_django.testing import call, script

from ..support.client import calls_in, folded, is_waiting, text_of
from ..support.stack import eventually

AWKWARD, CLEAN = "a\x00b\ud800c\U0001f600\u2028\r\n%s{Run}'", "a\ufffdb\ufffdc\U0001f600\u2028\r\n%s{Run}'"


@pytest.fixture
def stack(full_stack):
    return full_stack


def post(api, path, **body):
    # httpx's own encoder refuses lone surrogates and NaN.
    return api.call("POST", path, content=json.dumps(body), headers={"Content-Type": "application/json"})


def test_from_a_user(api):
    odd = {AWKWARD: [AWKWARD, float("nan"), float("inf"), 1e20, 2**70]}
    session = api.session(id="awkward")
    with session.follow() as events:
        input = {"content": [{"type": "text", "text": AWKWARD}, {"type": AWKWARD}], "metadata": odd}
        post(api, f"{session.path}/runs", input=input, context=odd, tools=[{"name": "t", "description": AWKWARD}])
        assert events.until()["type"] == "completed"

    message = session.messages()[0]
    assert (text_of(message), message["parts"][1]["kind"]) == (CLEAN, CLEAN)
    assert json.dumps(message["metadata"]) == json.dumps({CLEAN: [CLEAN, None, None, 1e20, 2**70]})
    assert folded(events.seen) == session.messages()
    assert post(api, "sessions", title=AWKWARD, metadata=odd)["title"] == CLEAN


def test_from_a_model_and_a_tool(stack, api, session):
    calls = [
        {"name": "repeat", "args": {"text": AWKWARD, "times": 2}, "id": AWKWARD},
        {"name": AWKWARD, "args": '{"a": NaN}'},
        {"name": "refund", "args": {"name": "x"}},
    ]
    step = {"reasoning": [AWKWARD], "text": [AWKWARD, "\ud83d", "\ude00", "\ude00"], "pause": 0.07, "calls": calls}
    with api.socket() as socket:
        socket.call("subscribe", sessionId=session.id)
        session.send(session.id + script(step), runId="r1")
        socket.events.until(is_waiting)
        waiting = calls_in(session.messages())[2]
        post(api, f"{session.path}/runs/r1/tool-calls/{waiting['toolCallId']}", approved=False, reason=AWKWARD)
        assert socket.events.until()["type"] == "completed"

    reasoning, text, repeated, unknown, denied = session.messages()[1]["parts"]
    assert (reasoning["text"], text["text"]) == (CLEAN, CLEAN + "\U0001f600\ufffd")
    assert (repeated["result"], unknown["toolName"], denied["approval"]["reason"]) == (CLEAN * 2, CLEAN, CLEAN)
    assert folded(socket.events.seen) == session.messages()
    assert stack.model_requests(session.id)[-1]["body"]["messages"][3]["content"] == CLEAN * 2


def test_many_megabytes_pass_through_a_socket_and_spoil_no_later_turn(api, session):
    with api.socket() as socket:  # Its library, like Daphne, refuses a frame over 1 MiB.
        socket.call("subscribe", sessionId=session.id)
        session.send(script(call("repeat", text="é\x01", times=1_000_000), {"text": ["é" * 1000], "repeat": 2000}))
        assert socket.events.until()["type"] == "completed"

    messages = session.messages()
    [large] = calls_in(messages)
    assert folded(socket.events.seen) == messages
    assert text_of(messages[-1]) == "é" * 2_000_000
    assert api.call("GET", api.site + large["truncated"]["url"])["result"] == "é\x01" * 1_000_000
    assert session.ask("Next")[-1]["type"] == "completed"


def test_the_longest_answer_can_be_closed_before_its_transaction_counts_as_frozen(session):
    run = session.send(script({"text": ["中文，字" * 250], "repeat": MAX_CHARACTERS // 1000}))

    eventually(lambda: session.run(run)["status"] == "completed")
    assert len(text_of(session.messages()[-1])) == MAX_CHARACTERS


@pytest.mark.slow
def test_a_run_with_the_most_steers_of_the_costliest_text_can_be_aborted(session):
    run = session.send(script({"text": ["Half"], "linger": 600}))
    session.wait(run, lambda event: event["type"] == "part")
    for _ in range(20):
        session.post(f"runs/{run}/steer", 202, input="\ufdfa" * 333_000)

    assert session.post(f"runs/{run}/abort", 200)["run"]["status"] == "interrupted"
    assert session.ask(script("Fine."))[-1]["type"] == "completed"
