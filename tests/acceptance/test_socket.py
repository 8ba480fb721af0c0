import json

import pytest
from websockets.exceptions import ConnectionClosed

from chatkit_django.testing import call, script

from ..support.client import calls_in, folded, is_delta, is_waiting, text_of


@pytest.mark.parametrize("first", [{"type": "watch"}, {"type": "auth"}, {"type": "auth", "ticket": "forgé"}])
def test_the_first_frame_has_to_bring_a_ticket(api, first):
    with api.socket(authenticate=False) as socket:
        assert socket.request(**first)["error"]["code"] == "not_authenticated"
        with pytest.raises(ConnectionClosed) as closed:
            socket.receive()
    assert closed.value.rcvd.code == 4401


def test_every_command_works_and_its_events_are_those_of_sse(api, session):
    ids = {"sessionId": session.id}
    with api.socket() as socket, session.follow() as sse:
        socket.call("subscribe", **ids)
        socket.call("send", **ids, runId="r1", messageId="m1", input=script({"words": 100_000, "pause": 0.01}))
        socket.events.until(is_delta)
        assert socket.call("abort", **ids, runId="r1") == {"run": socket.events.until()["run"]}

        socket.call("edit", **ids, targetId="m1", runId="r2", messageId="m2", input=script(call("refund", name="x")))
        socket.events.until(is_waiting)
        socket.call("steer", **ids, runId="r2", input=script("Steered."))
        socket.events.until()
        assert text_of(session.messages()[-1]) == "Steered."

        socket.call("regenerate", **ids, targetId="m2", runId="r3")
        socket.events.until(is_waiting)
        [waiting] = calls_in(session.messages())
        socket.call("answer", **ids, runId="r3", toolCallId=waiting["toolCallId"], approved=False, reason="No")
        last = socket.events.until()
        sse.until(lambda event: event == last)

    assert socket.events.seen == sse.seen
    assert folded(sse.seen) == session.messages()
    assert calls_in(session.messages())[0]["approval"] == {"approved": False, "reason": "No"}


def test_a_client_tool_is_answered_on_the_socket(stack, api, session):
    with api.socket() as socket:
        input, ids = session.id + script(call("locate")), {"sessionId": session.id, "runId": "r1"}
        socket.call("send", **ids, input=input, tools=[{"name": "locate"}])
        socket.call("resume", **ids)
        part = socket.events.until(lambda event: event.get("part", {}).get("state") == "awaiting-result")["part"]
        socket.call("answer", **ids, toolCallId=part["toolCallId"], result="Oslo")
        assert socket.events.until()["type"] == "completed"

    assert stack.model_requests(session.id)[-1]["body"]["messages"][-1]["content"] == "Oslo"


def test_one_socket_follows_several_sessions_until_it_unsubscribes(api):
    left, kept = api.session(), api.session()
    with api.socket() as socket:
        for session in (left, kept):
            socket.call("subscribe", sessionId=session.id)
            session.send("One")
            assert socket.events.until()["sessionId"] == session.id
        socket.call("unsubscribe", sessionId=left.id)
        start = len(socket.events.seen)
        left.ask("Two")
        kept.send("Two")
        socket.events.until()

    assert {event["sessionId"] for event in socket.events.seen[start:]} == {kept.id}


def test_subscribe_and_resume_take_a_cursor(api, session):
    log = session.ask("Hi", runId="r1")
    with api.socket() as socket:
        for type, more in [("resume", {"runId": "r1"}), ("subscribe", {})]:
            socket.events.seen.clear()
            assert socket.call(type, sessionId=session.id, after="2", **more) == {"eventId": "2"}
            socket.events.until()
            assert [event for event in socket.events.seen if "runId" in event] == log[2:]
        assert socket.call("resume", sessionId=session.id, runId="r1", after=log[-1]["eventId"]) == {}

        socket.call("subscribe", sessionId=session.id, after="999")
        assert next(iter(socket.events)) == {"type": "reset", "sessionId": session.id}


def test_a_bad_frame_is_refused_and_the_socket_goes_on(stack, api, session):
    with stack.client() as other, api.socket() as socket:
        for frame in ("{", "[]", "[" * 100_000, b"\x00", json.dumps({"type": "ping"}), '{"type":"ping","id":{}}'):
            socket.connection.send(frame)
            reply = socket.receive()
            assert (reply["type"], reply["error"]["code"], "id" in reply) == ("nack", "invalid_input", False)
        for type, fields, code in [
            ("dance", {}, "invalid_input"),
            ("subscribe", {"sessionId": 7}, "invalid_input"),
            ("subscribe", {"sessionId": session.id, "after": "h1-1"}, "invalid_input"),
            ("subscribe", {"sessionId": other.session().id}, "not_found"),
            ("send", {"sessionId": session.id, "input": ""}, "invalid_input"),
            ("send", {"sessionId": session.id, "input": "x" * 1_000_000}, "too_large"),
            ("abort", {"sessionId": session.id, "runId": "\ud800"}, "not_found"),
        ]:
            assert socket.request(type, **fields)["error"]["code"] == code
        assert socket.call("ping") == {}
    assert session.history()["eventId"] == "0"
