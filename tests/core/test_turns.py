"""Send, queue, abort, edit and regenerate."""

import json

import pytest

from chatkit_django.testing import call

from .support import HELD, states, texts, told


def types(events):
    return [event["type"] for event in events if event["type"] not in ("session.updated", "phase", "delta")]


def test_a_turn_has_its_events_in_order(session, model):
    model.will("Hello there.")
    accepted = session.post("runs", 202, input="  Hi \n", runId="r1", messageId="m1")["run"]
    events = session.work()

    assert (accepted["status"], accepted["phase"], accepted["origin"]) == ("running", "queued", "send")
    assert accepted["input"] == {"content": [{"type": "text", "text": "  Hi \n"}]}
    assert types(events) == ["run.started", "message", "message", "part", "completed"]
    assert [event["phase"] for event in events if event["type"] == "phase"] == ["thinking", "answering"]
    assert [event["session"]["status"] for event in events if "session" in event] == ["running", "completed"]
    assert {event["sessionId"] for event in events} == {session.id}
    assert texts(session) == ["  Hi \n", "Hello there."]
    run = session.run("r1")
    assert run == events[-1]["run"]
    assert run["createdAt"] <= run["startedAt"] <= run["finishedAt"]
    assert "null" not in json.dumps(events)


def test_references_and_metadata_are_kept(session, model):
    order = {"type": "order", "number": 7}
    session.ask({"content": [{"type": "text", "text": "See"}, order], "metadata": {"page": "/cart"}})
    message = session.messages()[0]

    assert (message["parts"][1]["kind"], message["parts"][1]["data"]) == ("order", order)
    assert message["metadata"] == {"page": "/cart"}
    assert told(model) == ['See\n{"type":"order","number":7}']


@pytest.mark.parametrize("ids", [{"runId": "r1"}, {"messageId": "m1"}, {"runId": "r1", "messageId": "m1"}])
@pytest.mark.parametrize("moment", ["queued", "running", "finished"])
def test_a_repeated_send_starts_nothing(session, model, ids, moment):
    if moment == "queued":
        session.send("First")
    run = session.send("Hi", **ids)
    if moment == "finished":
        session.work()
    session.catch_up()

    assert session.send({"content": [{"type": "text", "text": "Hi"}]}, **ids) == run
    assert session.post("runs", 409, input="Other", **ids)["code"] == "id_conflict"
    assert session.catch_up() == []
    session.work()
    assert texts(session).count("Hi") == 1


def test_a_message_id_is_used_once(session):
    session.send("One", messageId="active")
    session.send("Two", messageId="queued")
    session.post(f"runs/{session.history()['activeRun']['runId']}/steer", 202, input="Three", messageId="steer")

    for id in ("active", "queued", "steer"):
        assert session.post("runs", 409, input="Four", runId="new", messageId=id)["code"] == "id_conflict"


@pytest.mark.parametrize("ending", ["completed", "failed", "interrupted"])
def test_queued_sends_start_in_order_however_the_run_ends(session, model, ending):
    model.will({**HELD, "finish": "cut" if ending == "failed" else "stop"})
    session.ask("One", runId="r1")
    queued = [session.post("runs", 202, input=text, runId=text)["run"] for text in ("Two", "Three")]

    assert [run["status"] for run in queued] == ["queued", "queued"]
    assert session.history()["queuedRuns"] == queued
    assert texts(session) == ["One", "Half "]
    assert types(session.catch_up()) == ["run.queued", "run.queued"]
    if ending == "interrupted":
        session.post("runs/r1/abort")
    session.release()
    assert texts(session)[2:] == ["Two", "ok", "Three", "ok"]
    assert [run["status"] for run in session.history()["runSnapshots"]] == [ending, "completed", "completed"]


def test_a_run_aborted_in_the_queue_leaves_only_its_snapshot(session, model):
    session.send("One")
    session.send("Never", runId="r2")
    aborted = session.post("runs/r2/abort", 200)["run"]

    assert session.history()["runSnapshots"] == [aborted]
    assert "startedAt" not in aborted
    session.work()
    assert (texts(session), len(model.requests)) == (["One", "ok"], 1)


def test_abort_needs_no_worker_and_can_be_repeated(session, model):
    session.send("Hi", runId="r1")
    run = session.post("runs/r1/abort", 200)["run"]

    assert (run["status"], run["interruptReason"]) == ("interrupted", "aborted")
    assert run["abort"]["requestedAt"] <= run["abort"]["acceptedAt"]
    assert session.work()[-1]["type"] == "interrupted"
    assert session.post("runs/r1/abort", 200)["run"] == run
    assert not model.requests
    assert session.ask("Again")["status"] == "completed"


def test_abort_leaves_a_finished_run_alone(session):
    run = session.ask("Hi")
    assert session.post(f"runs/{run['id']}/abort", 200)["run"] == run


def test_abort_makes_a_running_call_unknown_and_starts_no_other(session, model, agent, worker):
    started = []

    @agent.tool
    async def slow() -> None:
        started.append(1)
        await worker.hold()

    model.will({"calls": call("slow")["calls"] * 2})
    run = session.ask("Go", runId="r1")
    assert (run["phase"], [item["state"] for item in run["workItems"]]) == ("tool", ["running", "pending"])
    session.post("runs/r1/abort")

    assert session.release()[-1]["type"] == "interrupted"
    assert (states(session), started) == (["error", "cancelled"], [1])
    assert "outcome is unknown" in session.calls()[0]["error"]
    session.ask("And?")
    assert "outcome is unknown" in told(model, "tool")[0]


@pytest.fixture
def three_turns(session, model):
    model.will("Answer 1", "Answer 2", "Answer 3")
    for number in (1, 2, 3):
        session.ask(f"Question {number}", runId=f"r{number}", messageId=f"m{number}")


@pytest.mark.usefixtures("three_turns")
def test_edit_replaces_the_turn_and_all_later_ones(api, session, model):
    stale = session.cursor - 1
    run = session.post("messages/m2/edit", 202, input="Edited", runId="r4")["run"]

    assert run["origin"] == "edit"
    assert texts(session) == ["Question 1", "Answer 1", "Edited"]
    assert types(session.work())[:3] == ["history.replaced", "run.started", "message"]
    assert told(model) == ["Question 1", "Answer 1", "Edited"]
    assert [run["id"] for run in session.history()["runSnapshots"]] == ["r1", "r4"]
    assert [event["type"] for event in session.poll(stale)["events"]] == ["reset"]
    for path in ("runs/r2", "runs/r3", "runs/r3/events"):
        api.call("GET", f"{session.path}/{path}", status=404)
    assert session.ask("The ids are free again.", runId="r3", messageId="m3")["status"] == "completed"


@pytest.mark.usefixtures("three_turns")
@pytest.mark.parametrize("target", [2, 3])
def test_regenerate_reuses_the_input_and_its_id(session, model, target):
    run = session.post(f"messages/{session.messages()[target]['id']}/regenerate", 202)["run"]
    session.work()

    assert (run["origin"], session.messages()[2]["id"]) == ("regenerate", "m2")
    assert texts(session) == ["Question 1", "Answer 1", "Question 2", "ok"]
    assert told(model) == texts(session)[:3]


@pytest.mark.usefixtures("three_turns")
@pytest.mark.parametrize(("action", "body"), [("edit", {"input": "Edited"}), ("regenerate", {})])
def test_a_repeated_replacement_starts_nothing(session, action, body):
    for _ in range(2):
        assert session.post(f"messages/m2/{action}", 202, runId="new", **body)["run"]["id"] == "new"
    assert types(session.work()).count("history.replaced") == 1
    assert session.post(f"messages/m2/{action}", 202, runId="new", **body)["run"]["status"] == "completed"
    assert session.post(f"messages/m1/{action}", 409, runId="new", **body)["code"] == "id_conflict"


@pytest.mark.usefixtures("three_turns")
def test_a_refused_replacement_changes_nothing(session):
    answer = session.messages()[1]["id"]
    assert session.post(f"messages/{answer}/edit", 409, input="x")["code"] == "not_editable"
    assert session.post("messages/m2/edit", 409, input="x", messageId="m1")["code"] == "id_conflict"
    assert session.post("messages/m2/edit", 400, input=" ")["code"] == "invalid_input"
    assert session.post("messages/unknown/regenerate", 404)["code"] == "not_found"
    assert session.catch_up() == []

    session.send("Question 4")
    session.catch_up()
    assert session.post("messages/m2/edit", 409, input="x")["code"] == "run_active"
    assert session.post("messages/m2/regenerate", 409)["code"] == "run_active"
    assert session.catch_up() == []


@pytest.mark.usefixtures("three_turns")
def test_a_replacement_that_fails_stays(session, model):
    model.will({"status": 401})
    session.post("messages/m1/edit", 202, input="Edited", messageId="m1")
    session.work()

    assert texts(session) == ["Edited"]
    assert [run["status"] for run in session.history()["runSnapshots"]] == ["failed"]


@pytest.mark.usefixtures("three_turns")
def test_no_automatic_title_keeps_replaced_text(api, session):
    session.post("messages/m1/edit", 202, input="Edited")
    session.work()
    assert session.history()["session"]["title"] == "Edited"

    api.call("PATCH", session.path, {"title": ""})
    session.ask("A secret", messageId="secret")
    session.post("messages/secret/edit", 202, input="Harmless")
    assert "secret" not in session.history()["session"].get("title", "")
