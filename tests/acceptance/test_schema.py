"""The real server against its OpenAPI file: requests that schemathesis makes up, valid and not, and real events."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from schemathesis import GenerationMode, checks

from chatkit_django.api.views.schema import SCHEMA_FILE
from chatkit_django.testing import call, script

from ..support.client import calls_in, is_delta, is_waiting

CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
NEED_AN_OPEN_RUN = ("abort", "answer", "steer", "chatkitSteer")
#: Bodies that succeed, so that every operation's answer is checked whatever is made up.
QUESTION = {"id": "m3", "role": "user", "content": "Hi", "parts": [{"type": "text", "text": "Hi"}]}
COMMAND = {"sessionId": "s", "runId": "r3", "targetRunId": "r1", "original": "Hi"}
BODIES = {
    **{name: {"input": "Hi"} for name in ("send", "edit", "steer")},
    **dict.fromkeys(("chatkitRun", "chatkitSend", "chatkitEdit", "chatkitRegenerate"), COMMAND),
    **{name: {} for name in ("createSession", "updateSession", "regenerate")},
    "chatkitSteer": {**COMMAND, "targetRunId": "r2"},
    "forkSession": {"messageId": "m1"},
    "giveFeedback": {"rating": "up"},
    "answer": {"approved": False},
    "uploadAttachment": {"file": b"Some notes."},
    "aiSdkChat": {"id": "s", "messages": [QUESTION]},
    "agUiRun": {"threadId": "s", "runId": "r3", "messages": [QUESTION]},
}


def closed_document():
    """Return the file with no room in an answer for a field that it does not name."""
    document = json.loads(SCHEMA_FILE.read_text())
    for shape in document["components"]["schemas"].values():
        if "properties" in shape:
            shape.setdefault("additionalProperties", False)
    return document


DOCUMENT = closed_document()
OPERATIONS = {
    operation["operationId"]: (path, method.upper())
    for path, operations in DOCUMENT["paths"].items()
    for method, operation in operations.items()
}


def check(name, value):
    Draft202012Validator({"$ref": f"#/components/schemas/{name}", **DOCUMENT}).validate(value)


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_dict(DOCUMENT)


def prepare(api, name, template):
    """Give a new user what an operation acts on, and return the real value of each path parameter."""
    ids, session = {"sessionId": "s", "runId": "r1", "messageId": "m1"}, api.session(id="s")
    session.ask(
        script(call("repeat", text="x", times=300_000 if "{partId}" in template else 1)), runId="r1", messageId="m1"
    )
    if "{partId}" in template:
        ids["partId"] = calls_in(session.messages())[0]["truncated"]["url"].rpartition("/")[2]
    if "attachments/" in template:
        ids["attachmentId"] = api.post("attachments", files={"file": ("a.txt", b"Notes.")}).json()["id"]
        ids["token"] = api.call("GET", f"attachments/{ids['attachmentId']}/link")["url"].rpartition("/")[2]
    if name in NEED_AN_OPEN_RUN:
        session.ask(script(call("refund", name="schema")), until=is_waiting, runId="r2")
        ids |= {"runId": "r2", "toolCallId": calls_in(session.messages())[-1]["id"]}
    return {key: value for key, value in ids.items() if f"{{{key}}}" in template}


def fuzz(stack, schema, name, examples):
    template, method = OPERATIONS[name]
    operation = schema[template][method]
    # Without these, the two would stream for ever.
    query = {"followSession": {"poll": "1"}, "chatkitFollow": {"sessionId": "s", "runId": "r1"}}.get(name, {})
    with stack.client() as api:
        ids = prepare(api, name, template)

        def send(case):
            case.query = {**(case.query or {}), **query}
            headers = {"Authorization": api.headers["Authorization"]}
            response = case.call(base_url=f"{api.site}/api/chat", headers=headers, timeout=60)
            # Daphne parses forms itself, and refuses a broken one before Django sees it.
            if (name, response.status_code, response.content) != ("uploadAttachment", 400, b""):
                case.validate_response(response, checks=CHECKS)
            return response

        body = {"body": BODIES[name], "media_type": operation.body[0].media_type} if name in BODIES else {}
        assert send(operation.Case(path_parameters=ids, **body)).status_code < 300

        modes = GenerationMode if operation.body or operation.query else [GenerationMode.POSITIVE]
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])

        @given(cases, st.integers(0, 3))
        @settings(
            max_examples=examples,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        def made_up(case, die):
            if die < 3:
                case.path_parameters = ids
            send(case)

        made_up()


@pytest.mark.parametrize("name", OPERATIONS)
def test_no_request_gets_a_500_or_an_answer_that_the_file_does_not_describe(full_stack, schema, name):
    fuzz(full_stack, schema, name, examples=8)


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATIONS)
def test_the_same_for_many_more_requests(stack, schema, name):
    fuzz(stack, schema, name, examples=50)


def test_every_kind_of_event_and_part_is_as_the_file_describes_it(api, session):
    file = api.post("attachments", files={"file": ("a.txt", b"Notes.")}).json()
    content = [{"type": "attachment", "attachmentId": file["id"], "placement": "top"}, {"type": "order", "id": 7}]
    with session.follow() as events, api.socket() as socket:
        socket.call("watch")
        session.ask({"content": content}, messageId="m1")
        run = session.send(script({"reasoning": ["Hm."], "words": 3000, "pause": 0.01}))
        session.wait(run, is_delta)
        queued = session.send(script(call("refund", name="events"), {"status": 401}))
        check("HistoryResult", session.history(limit=2))
        session.post(f"runs/{run}/abort")
        session.wait(queued, is_waiting)
        session.post(f"runs/{queued}/tool-calls/{calls_in(session.messages())[0]['id']}", approved=False, reason="No")
        session.wait(queued)
        session.wait(session.post("messages/m1/regenerate")["run"]["id"])
        [reset] = api.call("GET", f"{session.path}/events", params={"poll": 1, "after": 0})["events"]
        api.call("DELETE", session.path)
        seen = [*events, reset]
        socket.events.until(lambda hint: hint["type"] == "session.deleted")

    for event in seen:
        check("StreamEvent", event)
    for hint in socket.events.seen:
        check("WatchHint", hint)
    kinds = DOCUMENT["components"]["schemas"]["StreamEvent"]["discriminator"]["mapping"]
    assert {event["type"] for event in seen} == kinds.keys() - {"error"}
