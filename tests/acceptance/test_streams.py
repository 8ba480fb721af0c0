"""Following a session over SSE: cursors, resets, pruned runs and dropped connections."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from chatkit_django.testing import call, script

from ..support.client import Client, calls_in, folded, is_delta, is_terminal, is_waiting, text_of
from ..support.stack import eventually

ENDLESS = {"words": 100_000, "pause": 0.01}


def test_a_stream_without_a_cursor_starts_now_and_stays_open_between_runs(session):
    session.ask("Earlier")
    snapshot = session.history()
    with session.follow() as events:
        for text in ("One", "Two"):
            session.send(text)
            events.until()

    assert int(events.seen[0]["eventId"]) == int(snapshot["eventId"]) + 1
    assert folded(events.seen, snapshot["messages"]) == session.messages()


def test_a_client_that_keeps_reconnecting_misses_and_repeats_nothing(session):
    run, seen = session.send(script({"words": 100, "pause": 0.005})), []
    while not (seen and is_terminal(seen[-1])):
        # As an EventSource does: the URL stays as it was, and the header moves on.
        headers = {"Last-Event-ID": seen[-1]["eventId"]} if seen else {}
        with session.follow(run, after="0", headers=headers) as events:
            seen.append(next(iter(events)))

    with session.follow(run) as events:
        assert list(events) == seen
    assert folded(seen) == session.messages()
    assert session.client.get(f"{session.path}/runs/{run}/events?after={seen[-1]['eventId']}").status_code == 204


def test_every_snapshot_of_a_busy_run_is_completed_by_the_events_after_it(session):
    step = {"reasoning": ["Hm"] * 5, "words": 20, "pause": 0.005, **call("add", a=1, b=2)}
    run = session.send(script(*[step] * 5, "Done."))
    snapshots = [session.history()]
    while snapshots[-1]["activeRun"]:
        snapshots.append(session.history())
    with session.follow(run) as events:
        log = list(events)

    for snapshot in snapshots:
        assert (
            folded(event for event in log if int(event["eventId"]) <= int(snapshot["eventId"])) == snapshot["messages"]
        )


def test_a_repeated_send_joins_the_stream_of_its_run(stack, session):
    text = uuid.uuid4().hex
    with ThreadPoolExecutor(4) as threads:
        streams = list(threads.map(lambda _: session.ask(text, runId="r1"), range(4)))

    assert streams == [session.ask(text, runId="r1")] * 4
    assert len(stack.model_requests(text)) == 1


def test_sends_that_race_run_one_at_a_time_in_the_order_of_their_acceptance(session):
    with session.follow() as events, ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda number: session.send(f"q{number}", runId=f"q{number}"), range(6)))
        for _ in range(6):
            events.until()

    accepted = list(dict.fromkeys(event["runId"] for event in events.seen if "runId" in event))
    assert [text_of(message) for message in session.messages()] == [text for run in accepted for text in (run, "ok")]
    assert folded(events.seen) == session.messages()


@pytest.mark.parametrize("delay", [0, 0.02, 0.05])
def test_a_steer_that_races_the_end_is_answered_or_refused(api, session, delay):
    with session.stream(script({"text": ["Hi"], "linger": delay}), runId="r1") as events:
        events.until(lambda event: event["type"] == "part")
        response = api.post(f"{session.path}/runs/r1/steer", json={"input": script("Steered.")})
        assert events.until()["type"] == "completed"

    answers = [text_of(message) for message in session.messages()[1::2]]
    assert (response.status_code, answers) in [(202, ["Hi", "Steered."]), (409, ["Hi"])]


def test_of_answers_that_race_one_wins_and_the_call_runs_at_most_once(stack, api, session):
    name, start = uuid.uuid4().hex, threading.Barrier(6)
    session.ask(script(call("refund", name=name)), until=is_waiting, runId="r1")
    path = f"{session.path}/runs/r1/tool-calls/{calls_in(session.messages())[0]['toolCallId']}"

    def answer(approved):
        start.wait()
        return approved, api.post(path, json={"approved": approved}).status_code

    with ThreadPoolExecutor(6) as threads:
        outcomes = set(threads.map(answer, [True, False] * 3))
    session.wait("r1")
    won = calls_in(session.messages())[0]["approval"]["approved"]
    assert outcomes == {(won, 202), (not won, 409)}
    assert len(stack.effects(name)) == won


def test_abort_does_not_wait_for_a_running_tool(stack, session):
    name = uuid.uuid4().hex
    both = call("arecord", name=name, seconds=600)["calls"] + call("record", name=name)["calls"]
    run = session.send(script({"calls": both}))
    eventually(lambda: stack.effects(name))
    session.post(f"runs/{run}/abort", 200)
    session.ask("And?")

    assert [call["state"] for call in calls_in(session.messages())] == ["error", "cancelled"]
    assert "outcome is unknown" in stack.model_requests(name)[-1]["body"]["messages"][3]["content"]
    assert len(stack.effects(name)) == 1


def test_a_cursor_that_cannot_be_continued_gets_a_reset_and_nothing_else(session):
    session.ask("Replaced", messageId="m1")
    with session.client.events(f"{session.path}/messages/m1/edit", {"input": "New"}) as events:
        edit = list(events)
    assert (edit[0]["type"], edit[-1]["type"]) == ("history.replaced", "completed")

    for run, after in [(None, 0), (None, 999), (edit[0]["runId"], 999)]:
        with session.follow(run, after=after) as events:
            assert list(events) == [{"type": "reset", "sessionId": session.id}]


def test_a_pruned_run_is_retold_whole(stack, session):
    live = session.ask(script(call("add", a=1, b=2), "Three."), runId="r1")
    stack.sql(
        "DELETE FROM chatkit_django_event WHERE session_id = (SELECT id FROM chatkit_django_session WHERE uid = %s)",
        session.id,
    )

    for cursor in ({}, {"after": live[-3]["eventId"]}):
        with session.follow("r1", **cursor) as events:
            assert [event["type"] for event in events] == ["message", "message", "message", "completed"]
        assert (folded(events.seen), events.seen[-1]) == (session.messages(), live[-1])
    with session.follow(after=1) as events:
        assert [event["type"] for event in events] == ["reset"]


def test_deleting_a_session_stops_its_run_and_ends_its_streams(stack, api, session):
    tag = uuid.uuid4().hex
    with session.follow() as events:
        session.send(tag + script(ENDLESS))
        events.until(is_delta)
        api.call("DELETE", session.path, status=204)
        assert list(events)[-1] == {"type": "session.deleted", "sessionId": session.id}

    eventually(lambda: stack.model_requests(tag)[0]["state"] == "dropped")
    api.call("GET", session.path, status=404)


@pytest.mark.parametrize("wire", ["sse", "socket"])
def test_a_dropped_connection_stops_only_a_run_that_asked_for_it(api, wire):
    kept, dropped = api.session(), api.session()
    for session, options in [(kept, {}), (dropped, {"onDisconnect": "abort"})]:
        if wire == "sse":
            session.ask(script(ENDLESS), until=is_delta, runId="r1", **options)
        else:
            with api.socket() as socket:
                socket.call("send", sessionId=session.id, input=script(ENDLESS), runId="r1", **options)

    assert dropped.wait("r1")["type"] == "interrupted"
    kept.wait("r1", is_delta, after=kept.history()["eventId"])
    kept.post("runs/r1/abort")


def test_a_cookie_needs_a_csrf_token_to_change_anything(api):
    with Client(api.site, None) as browser:
        browser.call("GET", "sessions", status=401)
        token = browser.get(f"{api.site}/test/members/{api.user_id}/sign-in").json()["csrf"]
        path = api.session().path
        for method, target in [("POST", "sessions"), ("POST", f"{path}/runs"), ("DELETE", path), ("POST", "ws-ticket")]:
            assert "CSRF" in browser.call(method, target, {"input": "Hi"}, 403)["message"]
        assert browser.call("GET", f"{path}/history")["eventId"] == "0"

        browser.headers["X-CSRFToken"] = token
        browser.call("POST", "sessions", {}, 403, headers={"Origin": "https://elsewhere.example"})
        assert browser.session().ask("Hi")[-1]["type"] == "completed"
