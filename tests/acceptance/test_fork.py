import uuid

import pytest

from chatkit_django.testing import call, script

from ..support.client import Conversation, calls_in, folded, is_delta, is_waiting, text_of
from ..support.stack import eventually


def fork(session, message):
    return Conversation(session.client, session.post("fork", 201, messageId=message["id"])["id"])


def context_of(stack, session):
    """Send a message, and return what the model was given before it."""
    tag = uuid.uuid4().hex
    assert session.ask(tag)[-1]["type"] == "completed"
    [request] = stack.model_requests(tag)
    return request["body"]["messages"][1:-1]


def test_a_fork_at_any_message_has_the_history_up_to_it(session):
    session.ask("replaced")
    session.wait(session.post(f"messages/{session.messages()[0]['id']}/edit", input="first")["run"]["id"])
    session.ask(script(call("add", a=1, b=2), {"reasoning": ["So."], "text": ["3"]}))
    session.ask(script({"status": 401}))
    session.ask("last")
    messages = session.messages()

    assert len(messages) == 8
    for index, message in enumerate(messages):
        copy = fork(session, message)
        history = copy.history()
        assert history["messages"] == messages[: index + 1]
        assert [run["id"] for run in history["runSnapshots"]] == list(
            dict.fromkeys(message["runId"] for message in history["messages"])
        )
        assert (history["activeRun"], history["session"]["status"]) == (None, "idle")
        assert history["session"]["title"] == "first"
    assert [run["status"] for run in history["runSnapshots"]] == ["completed", "completed", "failed", "completed"]


def test_the_next_turn_of_a_fork_has_its_own_context(stack, session):
    session.ask("one")
    session.ask("two")
    before = session.messages()
    copy = fork(session, before[1])

    assert context_of(stack, copy) == [{"role": "user", "content": "one"}, {"role": "assistant", "content": "ok"}]
    assert session.messages() == before
    assert [message["role"] for message in copy.messages()] == ["user", "assistant"] * 2


def test_a_run_whose_end_is_left_out_is_interrupted_and_can_be_regenerated(session):
    session.ask(script(call("add", a=1, b=2), "3"))
    question = session.messages()[0]
    copy = fork(session, question)
    [run] = copy.history()["runSnapshots"]

    assert (run["status"], run["interruptReason"], run["workItems"]) == ("interrupted", "forked", [])
    assert copy.wait(copy.post(f"messages/{question['id']}/regenerate")["run"]["id"])["type"] == "completed"
    assert text_of(copy.messages()[-1]) == "3"


def test_a_fork_in_mid_answer_keeps_what_was_shown_and_the_source_goes_on(api, session):
    run = session.send("aardvark" + script({"words": 3000, "pause": 0.01}))
    session.wait(run, is_delta)
    queued = session.send("queued")
    shown = session.messages()[1]
    copy = fork(session, shown)
    answer = copy.messages()[1]
    session.wait(run, is_delta, after=session.history()["eventId"])

    assert answer["metadata"] == {"incomplete": True}
    assert text_of(answer).startswith(text_of(shown))
    assert text_of(session.messages()[1]).startswith(text_of(answer))
    assert text_of(session.messages()[1]) != text_of(answer)
    assert (copy.history()["queuedRuns"], copy.run(run)["status"]) == ([], "interrupted")
    assert copy.id in [each["id"] for each in api.call("GET", "sessions", params={"q": "w0 w1"})["sessions"]]
    session.post(f"runs/{run}/abort")
    session.wait(queued)
    assert copy.messages()[1:] == [answer]


def test_a_call_that_waits_is_cancelled_in_the_fork_and_still_open_in_the_source(stack, session):
    name = uuid.uuid4().hex
    session.ask(script(call("refund", name=name), "Done."), until=is_waiting, runId="r1")
    copy = fork(session, session.messages()[1])
    [copied] = calls_in(copy.messages())

    assert copied["state"] == "cancelled"
    assert copy.run("r1")["workItems"] == [{"id": copied["id"], "name": "refund", "state": "cancelled"}]
    copy.post(f"runs/r1/tool-calls/{copied['id']}", 409, approved=True)
    assert "cancelled" in context_of(stack, copy)[-1]["content"]
    assert stack.effects(name) == []
    session.post(f"runs/r1/tool-calls/{copied['id']}", 202, approved=True)
    assert session.wait("r1")["type"] == "completed"
    assert len(stack.effects(name)) == 1


def test_the_model_is_not_told_that_a_running_call_never_ran(stack, session):
    name = uuid.uuid4().hex
    run = session.send(script(call("arecord", name=name, seconds=60)))
    eventually(lambda: stack.effects(name))
    copy = fork(session, session.messages()[1])
    session.post(f"runs/{run}/abort")

    assert calls_in(copy.messages())[0]["state"] == "cancelled"
    assert "outcome is unknown" in context_of(stack, copy)[-1]["content"]
    assert len(stack.effects(name)) == 1


def test_the_runs_of_a_fork_can_be_resumed_and_its_log_goes_on_without_a_gap(session):
    session.ask(script(call("add", a=1, b=2), "3"), runId="r1")
    session.ask("two", runId="r2")
    copy = fork(session, session.messages()[-2])
    snapshot = copy.history()
    with copy.follow(after=snapshot["eventId"]) as live:
        copy.send("three")
        live.until()

    assert folded(live.seen, snapshot["messages"]) == copy.messages()
    assert int(live.seen[0]["eventId"]) == int(snapshot["eventId"]) + 1
    for run in snapshot["runSnapshots"]:
        with copy.follow(run["id"]) as events:
            assert events.until()["run"] == run
        assert folded(events.seen) == [each for each in snapshot["messages"] if each["runId"] == run["id"]]


@pytest.mark.parametrize("deleted", [0, 1])
def test_deleting_either_side_leaves_the_other_whole(api, session, deleted):
    session.ask(script(call("repeat", text="x", times=300_000), "Long."))
    sides = [session, fork(session, session.messages()[-1])]
    gone = sides.pop(deleted)
    before = sides[0].messages()
    api.call("DELETE", gone.path, status=204)

    assert sides[0].messages() == before
    assert len(api.get(api.site + calls_in(before)[0]["truncated"]["url"]).json()["result"]) == 300_000
    assert sides[0].ask("again")[-1]["type"] == "completed"


def test_a_fork_is_not_charged_for(stack, api, session):
    session.ask("one")
    session.ask("two")
    copy = fork(fork(session, session.messages()[-1]), session.messages()[-1])

    assert [run.get("usage") for run in copy.history()["runSnapshots"]] == [None, None]
    for table in ("usage", "run"):
        total = f"SELECT SUM(input_tokens), COUNT(*) FROM chatkit_django_{table} WHERE account = %s"
        assert stack.sql(total, f"user:{api.user_id}") == [(20, 2)]


def test_a_fork_needs_a_current_message_of_that_session(stack, api, session):
    session.ask("one", messageId="m1")
    session.wait(session.post("messages/m1/edit", input="two", messageId="m2")["run"]["id"])

    for unknown in ("m1", "", "no such"):
        assert session.post("fork", 404, messageId=unknown)["code"] == "not_found"
    assert session.post("fork", 400)["details"] == {"field": "messageId"}
    with stack.client() as stranger:
        Conversation(stranger, session.id).post("fork", 404, messageId="m2")
    assert len(api.call("GET", "sessions")["sessions"]) == 1


def test_a_fork_shares_the_files_of_its_own_messages_and_outlives_their_source(stack, api, session):
    files = [
        api.post("attachments", files={"file": (f"{word}.txt", word.encode())}).json() for word in ("kept", "later")
    ]
    for file in files:
        session.ask({"content": "Read this", "attachments": [{"id": file["id"]}]})
    copy = fork(session, session.messages()[1])
    api.call("DELETE", session.path, status=204)

    assert [api.get(api.site + file["url"]).status_code for file in files] == [200, 404]
    assert "kept" in str(context_of(stack, copy)[0]["content"]).replace("kept.txt", "")
    api.call("DELETE", copy.path, status=204)
    assert api.get(api.site + files[0]["url"]).status_code == 404
