"""What workers and the embedded executor do unasked: tracing and pruning."""

import json

import pytest

from chatkit_django.testing import call, script

from ..support.client import calls_in, folded, is_waiting
from ..support.stack import eventually, open_stack
from .wires import HANG, new_id


@pytest.fixture(scope="module", params=[True, False], ids=["full", "embedded"])
def stack(request):
    env = {"DJANGO_SETTINGS_MODULE": "tests.host.traced"}
    with open_stack(full=request.param, env=env, chatkit={"EVENT_RETENTION_SECONDS": 4}) as stack:
        yield stack


def send_traced(session, text):
    """Return the ids of a new trace and of the run that it sent."""
    trace_id = new_id()
    headers = {"traceparent": f"00-{trace_id}-{'1' * 16}-01"}
    return trace_id, session.client.call("POST", f"{session.path}/runs", {"input": text}, headers=headers)["run"]["id"]


def read_trace(stack, trace_id, last):
    """Return a trace's spans in order, each with the names of its `ancestors`, once `last` of them have ended."""

    def read():
        lines = [line for file in stack.folder.glob("*.spans") for line in file.read_text().split("\n")[:-1]]
        spans = {span["context"]["span_id"]: span for span in map(json.loads, filter(lambda x: trace_id in x, lines))}
        spans = {id: span for id, span in spans.items() if span["context"]["trace_id"].endswith(trace_id)}
        is_whole = all(span["parent_id"] in (*spans, f"0x{'1' * 16}") for span in spans.values())
        return is_whole and sum(span["name"].startswith("invoke_agent") for span in spans.values()) == last and spans

    spans = eventually(read)
    for span in spans.values():
        span["ancestors"], parent = [], span
        while parent := spans.get(parent["parent_id"]):
            span["ancestors"].append(parent["name"].split()[0])
    return sorted(spans.values(), key=lambda span: span["start_time"])


def ours(spans):
    return [span for span in spans if "gen_ai.operation.name" in span["attributes"]]


def test_one_trace_leads_from_the_request_to_the_tool(stack, session):
    trace_id, run = send_traced(session, "private" + script(call("add", a=1, b=2), call("fail"), "Done."))
    session.wait(run)
    spans = read_trace(stack, trace_id, 1)
    agent, model, tool, _, failed, _ = ours(spans)

    assert [span["name"] for span in (agent, model, tool)] == [
        "invoke_agent tester",
        "chat scripted",
        "execute_tool add",
    ]
    celery = ["run/chatkit_django.execute", "apply_async/chatkit_django.execute"] if "redis" in stack.processes else []
    # If the task is slow to come, the sweeper sends another, which is linked.
    assert tool["ancestors"] == model["ancestors"] == ["invoke_agent", *([] if agent["links"] else celery), "POST"]
    assert agent["attributes"]["gen_ai.conversation.id"] == session.id
    assert agent["attributes"]["chatkit.run.id"] == run
    assert model["attributes"]["gen_ai.usage.input_tokens"] == 10
    assert model["attributes"]["gen_ai.response.finish_reasons"] == ["tool_calls"]
    assert tool["attributes"]["gen_ai.tool.call.id"] == calls_in(session.messages())[0]["toolCallId"]
    assert [span for span in ours(spans) if span["status"]["status_code"] == "ERROR"] == [failed]
    assert failed["attributes"]["error.type"] == "RuntimeError"
    assert "private" not in json.dumps(spans)
    assert "secret-from-the-server" not in json.dumps(spans)


def test_a_run_stays_in_its_trace_through_the_queue_and_an_approval(stack, session):
    first = session.send(HANG)
    trace_id, run = send_traced(session, script(call("refund", name="x"), {"status": 401}))
    session.post(f"runs/{first}/abort")
    session.wait(run, is_waiting)
    session.post(f"runs/{run}/tool-calls/{calls_in(session.messages())[0]['toolCallId']}", approved=True)
    session.wait(run)
    spans = ours(read_trace(stack, trace_id, 2))

    assert [(span["name"].split()[0], span["attributes"].get("error.type")) for span in spans] == [
        ("invoke_agent", None),
        ("chat", None),
        ("invoke_agent", "model_auth"),
        ("execute_tool", None),
        ("chat", "model_auth"),
    ]


def test_events_are_pruned_unasked_and_runs_can_still_be_resumed(stack, session):
    done = session.ask(script({"words": 20}), runId="r1")
    waiting = session.ask(script(call("refund", name="x")), until=is_waiting, runId="r2")
    floor = "SELECT log_floor FROM chatkit_django_session WHERE uid = %s"
    eventually(lambda: stack.sql(floor, session.id) == [(int(done[-1]["eventId"]),)])

    with session.follow(after=0) as events:
        assert [event["type"] for event in events] == ["reset"]
    with session.follow("r1") as events:
        assert folded(list(events)) == folded(done)
    with session.follow("r2") as events:
        events.until(is_waiting)
        assert events.seen == waiting
