"""Valid requests with pieces broken at random. Each must be accepted, or refused with a clear error."""

import copy
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chatkit_django.api.frames import COMMANDS, SUBSCRIPTIONS
from chatkit_django.testing import call, script

from ..support.client import calls_in, is_waiting
from ..support.stack import eventually

fuzz = settings(
    max_examples=30, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

AWKWARD = ["", " ", "\x00", "\ud800", "..", "a" * 300, "%s{0}", "data:", "data:;base64,é", "data:,%00", "data-", "٣"]
AWKWARD += ["user", "assistant", "tool", "text", "file", "attachment", "r1", "m1", "9" * 30]
scalars = st.sampled_from([*AWKWARD, None, True, 0, -1, 2**70, 1e308, float("nan")]) | st.text(max_size=8)
keys = st.sampled_from(["type", "id", "text", "content", "\x00", "\ud800"])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner), max_leaves=4)

FILE = "data:text/plain;base64,SGk="
INPUT = {
    "content": [{"type": "text", "text": "Hi"}, {"type": "order", "id": 1}],
    "attachments": [],
    "metadata": {"a": 1},
}
TOOL = {"name": "locate", "description": "Where?", "parameters": {"type": "object"}}
SEND = {"input": INPUT, "runId": "r2", "messageId": "m2", "context": {}, "tools": [TOOL], "onDisconnect": "abort"}
CONTENT = [{"type": "text", "text": "Hi"}, {"type": "file", "file": {"file_data": FILE, "filename": "a.txt"}}]
COMPLETION = {
    "sessionId": "$S",
    "runId": "r2",
    "messageId": "m2",
    "targetRunId": "r1",
    "input": {"messages": [{"role": "user", "content": CONTENT}], "tools": [{"function": TOOL}]},
}
UI_PARTS = [{"type": "text", "text": "Hi"}, {"type": "file", "url": FILE}, {"type": "data-order", "data": {"id": 1}}]
UI_ANSWER = {"type": "tool-refund", "toolCallId": "$C", "state": "approval-responded", "approval": {"approved": False}}
AG_CONTENT = [{"type": "text", "text": "Hi"}, {"type": "document", "source": {"type": "url", "value": FILE}}]
AG_RESUME = [{"interruptId": "$C", "status": "resolved", "payload": {"approved": False, "reason": "No"}}]

#: $S is a session whose run r1, opened by m1, waits with the call $C.
BODIES = [
    ("POST sessions", {"id": "$S-2", "title": "T", "agent": "tester", "metadata": {"a": 1}}),
    ("PATCH sessions/$S", {"title": "T", "pinned": True, "archived": False, "metadata": {"a": 1}}),
    ("POST sessions/$S/fork", {"messageId": "m1"}),
    ("PUT sessions/$S/messages/$A/feedback", {"rating": "up", "comment": "Good"}),
    ("POST sessions/$S/runs", SEND),
    ("POST sessions/$S/messages/m1/edit", SEND),
    ("POST sessions/$S/messages/m1/regenerate", {"runId": "r2", "context": {}, "tools": [TOOL]}),
    ("POST sessions/$S/runs/r1/steer", {"input": INPUT, "messageId": "m2"}),
    ("POST sessions/$S/runs/r1/tool-calls/$C", {"approved": False, "reason": "No"}),
    *((f"POST {path}", COMPLETION) for path in ("run", "edit", "regenerate", "steer")),
    ("POST send", {"sessionId": "$S", "runId": "r2", "original": INPUT, "input": {"messages": []}}),
    ("POST ai-sdk", {"id": "$S", "messages": [{"id": "m2", "role": "user", "parts": UI_PARTS}], "tools": {"a": TOOL}}),
    ("POST ai-sdk", {"id": "$S", "messages": [{"id": "$U", "role": "assistant", "parts": [UI_ANSWER]}]}),
    (
        "POST ag-ui",
        {"threadId": "$S", "runId": "r2", "messages": [{"id": "m2", "role": "user", "content": AG_CONTENT}]},
    ),
    ("POST ag-ui", {"threadId": "$S", "runId": "r2", "messages": [], "resume": AG_RESUME, "tools": [TOOL]}),
]
QUERIES = [
    ("sessions", {"limit": "5", "cursor": "s0-1-1", "archived": "false", "agent": "tester", "q": "hi"}),
    ("sessions/$S/history", {"limit": "5"}),
    ("sessions/$S/export", {"as": "json"}),
    ("sessions/$S/events", {"after": "1", "poll": "1"}),
    ("events", {"sessionId": "$S", "runId": "r1", "after": "1"}),
    ("ai-sdk/$S/stream", {"runId": "r1"}),
]
FRAME = {"sessionId": "$S", "runId": "r1", "targetId": "m1", "toolCallId": "$C", "input": INPUT, "after": "1"}


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*path, key))


@st.composite
def broken(draw, valid):
    """Remove or replace one or two pieces."""
    holder = [copy.deepcopy(valid)]
    for _ in range(draw(st.integers(1, 2))):
        *path, last = draw(st.sampled_from(list(places(holder[0], (0,)))[::-1]))
        parent = holder
        for key in path:
            parent = parent[key]
        if path and draw(st.integers(0, 4)) == 4:
            del parent[last]
        else:
            parent[last] = draw(scalars | values)
    return holder[0]


class Target:
    """A waiting run to aim at. It is replaced once a request has been accepted, and so may have changed it."""

    def __init__(self, api):
        self.api, self.names = api, None

    def fill(self, text):
        if self.names is None:
            session = self.api.session()
            session.ask(script(call("refund", name="fuzz")), until=is_waiting, runId="r1", messageId="m1")
            messages = session.messages()
            ui_id = self.api.call("GET", f"ai-sdk/{session.id}/messages")["messages"][-1]["id"]
            self.names = {"$S": session.id, "$C": calls_in(messages)[0]["id"], "$A": messages[1]["id"], "$U": ui_id}
        for name, value in self.names.items():
            text = text.replace(name, value)
        return text

    def request(self, method, url, content=None):
        """Return the status, having checked any refusal."""
        headers = {"Content-Type": "application/json"}
        with self.api.stream(method, self.fill(url), content=content and self.fill(content), headers=headers) as reply:
            if not reply.is_success:
                reply.read()
                assert reply.status_code in (400, 404, 409, 413, 415, 429), reply.text
                assert reply.headers.get("X-Error-Code") or reply.json().keys() >= {"code", "message"}
            elif method != "GET" and not url.endswith(("sessions", "$S", "fork", "feedback")):
                self.names = None
            return reply.status_code


@pytest.fixture
def target(full_stack):
    """On PostgreSQL, which refuses values that SQLite stores."""
    with full_stack.client() as api:
        yield Target(api)
    # Input that is accepted must not break its run either.
    runs = "SELECT input, finished_at IS NULL AND status <> 'waiting', error_code FROM chatkit_django_run"
    runs += " WHERE user_id = %s AND status <> 'queued'"
    eventually(lambda: not any(is_running for _, is_running, _ in full_stack.sql(runs, api.user_id)))
    assert [(input, code) for input, _, code in full_stack.sql(runs, api.user_id) if code] == []


@pytest.mark.parametrize(("route", "valid"), BODIES, ids=[route for route, _ in BODIES])
def test_bodies(target, route, valid):
    assert target.request(*route.split(), json.dumps(valid)) < 300

    @fuzz
    @given(broken(valid))
    def check(body):
        target.request(*route.split(), json.dumps(body))

    check()


@pytest.mark.parametrize(("path", "valid"), QUERIES, ids=[path for path, _ in QUERIES])
def test_queries(target, path, valid):
    def get(query):
        return target.request("GET", f"{path}?{'&'.join(f'{name}={value}' for name, value in query.items())}")

    assert get(valid) == 200

    @fuzz
    @given(st.sampled_from([*valid, "cursor"]), st.sampled_from(AWKWARD) | st.text(max_size=8))
    def check(name, value):
        get(valid | {name: "".join(f"%{byte:02X}" for byte in value.encode(errors="surrogatepass"))})

    check()


def test_bodies_that_are_not_json(target):
    @fuzz
    @given(st.sampled_from(BODIES), st.text(max_size=20) | st.sampled_from(["[" * 100_000, "9" * 5000, '{"a":']))
    def check(body, text):
        assert target.request(*body[0].split(), f"{text}]") == 400

    check()


def test_the_socket_answers_every_frame_and_stays_open(target):
    types = [*COMMANDS, *SUBSCRIPTIONS, "unsubscribe", "watch", "ping", "auth"]
    frames = st.sampled_from(types).flatmap(lambda type: broken({"type": type, "id": 1, "approved": False, **FRAME}))

    with target.api.socket() as socket:

        @settings(fuzz, max_examples=250)
        @given(frames.map(json.dumps) | st.text(max_size=20) | st.binary(max_size=20))
        def check(frame):
            socket.connection.send(target.fill(frame) if isinstance(frame, str) else frame)
            reply = socket.events.until(lambda event: event["type"] in ("ack", "nack"))
            assert reply["type"] == "ack" or reply["error"]["code"] not in ("internal_error", "unavailable")
            if "run" in reply.get("result", {}):
                target.names = None

        check()
        assert socket.call("ping") == {}
