import uuid

from chatkit_django.testing import call, script

from ..support.client import calls_in, folded, is_delta, is_waiting, text_of
from ..support.stack import eventually

SLOW = {"words": 2000, "pause": 0.01}


def test_an_answer_is_streamed_and_stored(session):
    events = session.ask(script({"reasoning": ["Hm", "m."], "words": 30, "pause": 0.005}), runId="r1")
    history = session.history()

    assert events[0]["type"] == "run.started"
    assert events[-1]["run"]["usage"] == {"inputTokens": 10, "outputTokens": 32, "totalTokens": 42}
    assert folded(events) == history["messages"]
    assert [(part["type"], part["text"]) for part in history["messages"][1]["parts"]] == [
        ("reasoning", "Hmm."),
        ("text", "".join(f"w{index} " for index in range(30))),
    ]
    assert history["runSnapshots"] == [events[-1]["run"]]
    assert (history["activeRun"], history["eventId"]) == (None, events[-1]["eventId"])


def test_a_snapshot_in_mid_answer_is_completed_by_the_events_after_it(session):
    run = session.send(script({"words": 150, "pause": 0.01}))
    session.wait(run, is_delta)
    snapshot = session.history()
    with session.follow(run, after=snapshot["activeRun"]["eventId"]) as events:
        events.until()

    assert 0 < len(text_of(snapshot["messages"][1])) < len(text_of(session.messages()[1]))
    assert folded(events.seen, snapshot["messages"]) == session.messages()


def test_abort_keeps_what_was_shown_and_closes_the_model_request(stack, session):
    tag = uuid.uuid4().hex
    with session.stream(tag + script(SLOW), runId="r1") as events:
        events.until(is_delta)
        run = session.post("runs/r1/abort", 200)["run"]
        assert events.until()["run"] == run

    assert (run["status"], run["abort"]["outputSealed"], run["usage"]["estimated"]) == ("interrupted", True, True)
    eventually(lambda: stack.model_requests(tag)[0]["state"] == "dropped")
    assert folded(events.seen) == session.messages()
    assert session.messages()[1]["metadata"] == {"incomplete": True}
    session.ask("Go on.")
    assert stack.model_requests(tag)[1]["body"]["messages"][2]["content"] == text_of(session.messages()[1])


def test_sync_and_async_tools_use_the_orm(stack, session):
    name = uuid.uuid4().hex
    events = session.ask(script(call("record", name=name), call("arecord", name=name), "Done."))
    hidden, shown = calls_in(session.messages())

    assert folded(events) == session.messages()
    assert hidden.keys() == {"id", "type", "toolCallId", "toolName", "state"}
    assert (shown["state"], shown["args"], shown["result"]) == ("ok", {"name": name}, 2)
    assert sorted(stack.effects(name)) == sorted([hidden["toolCallId"], shown["toolCallId"]])


def test_a_call_waits_for_its_approval(stack, session):
    name = uuid.uuid4().hex
    with session.stream(script(call("refund", name=name, amount="9.90"), "Done."), runId="r1") as events:
        events.until(is_waiting)
        [waiting] = calls_in(session.messages())
        assert (session.run("r1")["status"], waiting["state"]) == ("waiting", "awaiting-approval")
        assert stack.effects(name) == []
        session.post(f"runs/r1/tool-calls/{waiting['toolCallId']}", 202, approved=True)
        assert events.until()["type"] == "completed"

    assert stack.effects(name) == [waiting["toolCallId"]]
    assert stack.model_requests(name)[-1]["body"]["messages"][-1]["content"] == "refunded Decimal('9.90')"
    assert folded(events.seen) == session.messages()


def test_a_subscription_follows_queueing_edit_and_regenerate(session):
    with session.follow() as events:
        first = session.send(script(SLOW), messageId="m1")
        second = session.send(script("two"), messageId="m2")
        session.post(f"runs/{first}/abort")
        events.until(lambda event: event["type"] == "completed" and event["runId"] == second)
        session.post("messages/m2/edit", 202, input=script("three"), messageId="m3")
        events.until()
        session.post("messages/m3/regenerate", 202)
        events.until()

    assert [int(event["eventId"]) for event in events.seen] == list(range(1, len(events.seen) + 1))
    assert folded(events.seen) == session.messages()
    assert [message["id"] for message in session.messages() if message["role"] == "user"] == ["m1", "m3"]
    assert text_of(session.messages()[-1]) == "three"


def test_a_steer_is_answered_before_the_run_completes(session):
    with session.stream(script({"words": 100, "pause": 0.01}), runId="r1") as events:
        events.until(is_delta)
        session.post("runs/r1/steer", 202, input=script("Steered."))
        assert events.until()["type"] == "completed"

    assert [message["role"] for message in session.messages()] == ["user", "assistant", "user", "assistant"]
    assert text_of(session.messages()[-1]) == "Steered."
    assert folded(events.seen) == session.messages()


def test_the_socket_sends_and_follows(api, session):
    with api.socket() as socket:
        assert socket.call("subscribe", sessionId=session.id) == {"eventId": "0"}
        run = socket.call("send", sessionId=session.id, input=script("Hello there."))["run"]
        assert socket.events.until()["runId"] == run["id"]

    assert folded(socket.events.seen) == session.messages()
    assert text_of(session.messages()[-1]) == "Hello there."


def test_old_turns_drop_out_whole_and_stay_in_the_history(stack, session):
    tag = uuid.uuid4().hex
    session.ask("Old " * 20_000 + script(call("add", a=1, b=2), "Three."))
    session.ask("Recent")
    assert session.ask(tag + script({"window": 40_000, "text": ["Fine."]}))[-1]["type"] == "completed"

    sent = stack.model_requests(tag)[-1]["body"]["messages"]
    assert [message["content"] for message in sent[1:-1]] == ["Recent", "ok"]
    assert len(session.messages()) == 7
