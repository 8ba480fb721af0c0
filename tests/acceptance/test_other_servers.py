"""A site with tenants, on Celery's prefork pool and gunicorn as well as Daphne, and providers that fail over HTTP."""

import json
import sys

import pytest

from chatkit_django.testing import call, script
from project.processes import HOST, free_port

from ..support.client import calls_in, folded, is_delta, is_terminal, is_waiting, text_of
from ..support.stack import API_KEY, eventually, open_stack

CHATKIT = {
    "AGENTS": ["tests.host.agents.tester", "tests.host.concierge.concierge"],
    "CONTEXT": "tests.host.concierge.tenant_of",
    "KEEPALIVE_SECONDS": 0.5,
    "MODEL_TIMEOUT_SECONDS": 4,
    "MAX_STEPS": 4,
}


@pytest.fixture(scope="module")
def stack():
    with open_stack(chatkit=CHATKIT, worker=False) as stack:
        stack.worker(pool="prefork", concurrency=2)
        port = free_port()
        gunicorn = [sys.executable, "-m", "gunicorn", "--no-control-socket", "-b", f"{HOST}:{port}", "project.wsgi"]
        stack.spawn("wsgi", gunicorn, port=port)
        stack.wait_until_ready()
        yield stack


def test_under_wsgi_a_client_polls_and_a_stream_is_refused(stack):
    with stack.client("wsgi") as api:
        session, seen = api.session(), []
        run = session.send(script(call("add", a=1, b=2), {"words": 50, "pause": 0.005}))

        def poll():
            after = seen[-1]["eventId"] if seen else "0"
            page = api.call("GET", f"{session.path}/events", params={"poll": 1, "after": after})
            seen.extend(page["events"])
            assert page["eventId"] == seen[-1]["eventId"]
            return is_terminal(seen[-1])

        eventually(poll)
        assert folded(seen) == session.messages()
        assert calls_in(session.messages())[0]["result"] == 3
        for method, path in [("GET", "events"), ("GET", f"runs/{run}/events"), ("POST", "runs")]:
            error = api.call(
                method, f"{session.path}/{path}", {"input": "Hi"}, 503, headers={"Accept": "text/event-stream"}
            )
            assert error["code"] == "asgi_required"
        assert api.call("GET", f"{session.path}/events?poll=1") == {"events": [], "eventId": seen[-1]["eventId"]}


def test_abort_frees_a_child_of_the_pool(api):
    for _ in range(3):  # One more than the pool has.
        session = api.session()
        session.ask(script({"words": 100_000, "pause": 0.01}), until=is_delta, runId="r1")
        assert session.post("runs/r1/abort", 200)["run"]["status"] == "interrupted"


def test_approvals_hold_no_worker_and_survive_a_deploy(stack, api):
    sessions = [api.session() for _ in range(3)]
    for session in sessions:
        session.ask(script(call("refund", name=session.id), "Done."), until=is_waiting, runId="r1")
    restarted = [stack.processes[name] for name in ("worker", "web")]
    for process in restarted:
        process.stop()
        process.start(wait=False)
    stack.wait_until_ready()

    for session in sessions:
        [waiting] = calls_in(session.messages())
        session.post(f"runs/r1/tool-calls/{waiting['toolCallId']}", 202, approved=True)
        assert session.wait("r1")["type"] == "completed"
        assert stack.effects(session.id) == [waiting["toolCallId"]]


def test_a_quiet_stream_gets_keep_alives(api, session):
    with api.stream("GET", f"{session.path}/events") as response:
        lines = (line for line in response.iter_lines() if line)
        assert [next(lines), next(lines)] == [": open", ": keep-alive"]
        assert response.headers["Content-Type"] == "text/event-stream"


def test_the_functions_of_an_agent_get_the_tenant_on_the_worker(stack, api):
    session = api.session(agent="concierge")
    api.headers["X-Tenant"] = "lapsed"
    with api.socket() as socket:
        refusal = socket.request("send", sessionId=session.id, input="Hi")["error"]
    assert refusal == session.post("runs", 403, input="Hi")
    assert (refusal["code"], session.messages()) == ("plan_required", [])

    api.headers["X-Tenant"] = "acme"
    input = session.id + script(call("book", nights=2), call("book", nights=9))
    events = session.ask(input, until=is_waiting, context={"page": "/rooms"})
    booked, card, source = session.messages()[1]["parts"]
    assert (booked["state"], card["data"]) == ("ok", {"nights": 2, "page": "/rooms"})
    assert source["data"] == {"marker": "[1]", "title": "House rules"}
    assert folded(events) == session.messages()

    api.headers["X-Tenant"] = "globex"
    session.ask("Hi")
    first, *_, last = stack.model_requests(session.id)
    assert (first["key"], last["key"], "tools" in last["body"]) == ("key-of-acme", "key-of-globex", False)
    assert last["body"]["messages"][0]["content"].endswith("@example.com at globex.")


FAULTS = {
    "model_refused": {"status": 400},
    "model_auth": {"status": 401},
    "model_unavailable": {"status": 500, "headers": {"Retry-After": "0.01"}},
    "model_timeout": {"text": ["Half"], "linger": 600},
    "model_interrupted": {"text": ["Half"], "pause": 0.2, "finish": "cut"},
    "model_empty": {"finish": "none"},
    "model_invalid_response": {"calls": [{"name": "add", "args": "{"}]},
    "context_overflow": {"window": 10},
    "step_limit": call("fail"),
}


@pytest.mark.parametrize(("code", "step"), FAULTS.items(), ids=FAULTS)
def test_a_failure_has_a_safe_code_and_the_next_turn_works(stack, session, code, step):
    events = session.ask(session.id + script(*[{"body": "Bad key $KEY", **step}] * 4))

    assert events[-1]["run"]["error"]["code"] == code
    assert folded(events) == session.messages()
    assert API_KEY not in json.dumps(events) + stack.processes["worker"].output()
    assert "secret-from-the-server" not in json.dumps([events, stack.model_requests(session.id)])
    assert session.ask(script("Fine."))[-1]["type"] == "completed"


def test_a_busy_provider_is_asked_again_when_it_says(stack, session):
    session.ask(session.id + script({"status": 429, "headers": {"Retry-After": "1"}, "times": 1, "text": ["Fine."]}))
    refused, answered = stack.model_requests(session.id)

    assert text_of(session.messages()[1]) == "Fine."
    assert answered["ended"] - refused["ended"] >= 0.99
