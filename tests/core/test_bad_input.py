"""Bad input gets an error that names its cause, and changes nothing."""

import json

import pytest

from ..support.local import LocalClient
from .support import texts

JSON = {"Content-Type": "application/json"}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def pad(size):
    return {"pad": "x" * size}


SENDS = {
    "no input": ({"input": None}, 400, "input"),
    "a number": ({"input": 7}, 400, "input"),
    "empty": ({"input": ""}, 400, "input"),
    "blank": ({"input": " \n\t"}, 400, "input"),
    "no items": ({"input": {"content": []}}, 400, "input"),
    "no content": ({"input": {}}, 400, "input.content"),
    "a bare item": ({"input": {"content": ["x"]}}, 400, "input.content.0"),
    "no type": ({"input": {"content": [{"text": "x"}]}}, 400, "input.content.0"),
    "a long type": ({"input": {"content": [{"type": "x" * 129}]}}, 400, "input.content.0"),
    "text that is not": ({"input": {"content": [{"type": "text", "text": 7}]}}, 400, "input.content.0"),
    "1001 items": ({"input": {"content": [{"type": "ref"}] * 1001}}, 400, "input.content"),
    "an unknown file": ({"input": {"content": "x", "attachments": [{"id": "nope"}]}}, 400, "input.attachments"),
    "101 files": ({"input": {"content": "x", "attachments": [{"id": "a"}] * 101}}, 400, "input.attachments"),
    "a list as metadata": ({"input": {"content": "x", "metadata": []}}, 400, "input.metadata"),
    "large metadata": ({"input": {"content": "x", "metadata": pad(64_000)}}, 413, "metadata"),
    "large input": ({"input": "é" * 500_000}, 413, "input"),
    "large context": ({"context": pad(256_000)}, 413, "context"),
    "large body": (pad(8_000_000), 413, "body"),
    "deep context": ({"context": nested(65)}, 400, "body"),
    "a long number": ({"context": -(10**4299)}, 400, "body"),
    "dots as an id": ({"runId": ".."}, 400, "runId"),
    "a slash in an id": ({"runId": "a/b"}, 400, "runId"),
    "a newline after an id": ({"runId": "a\n"}, 400, "runId"),
    "an empty id": ({"messageId": ""}, 400, "messageId"),
    "a long id": ({"messageId": "x" * 129}, 400, "messageId"),
    "a number as an id": ({"messageId": 7}, 400, "messageId"),
    "onDisconnect": ({"onDisconnect": "explode"}, 400, "onDisconnect"),
    "a tool's name": ({"tools": [{"name": "a b"}]}, 400, "tools.0.name"),
    "a tool's schema": ({"tools": [{"name": "a", "parameters": []}]}, 400, "tools.0.parameters"),
    "101 tools": ({"tools": [{"name": f"t{number}"} for number in range(101)]}, 400, "tools"),
    "large tools": ({"tools": [{"name": "a", "parameters": pad(256_000)}]}, 413, "tools"),
}


@pytest.mark.parametrize("path", ["runs", "messages/m1/edit"])
def test_a_bad_message_is_refused(session, path):
    session.ask("Hi", messageId="m1")
    for name, (body, status, field) in SENDS.items():
        response = session.client.post(f"{session.path}/{path}", json={"input": "Hi", **body})
        error = response.json()
        assert (name, response.status_code, error.get("details", {}).get("field")) == (name, status, field)
        assert error["code"] == {400: "invalid_input", 413: "too_large"}[status]
        assert error["message"].startswith(f"{field}: ")
    assert session.work() == []


def test_input_at_each_limit_is_accepted(session):
    for body in [
        {"input": "x" * 999_998},
        {"input": {"content": [{"type": "x" * 128}] * 1000, "metadata": pad(63_990)}},
        {"context": pad(255_990), "runId": "r" * 128, "messageId": "_.:-"},
        {"context": nested(64), "tools": [{"name": f"t{number}"} for number in range(100)]},
        {"context": None, "runId": None, "tools": None, "unknown": 1},
    ]:
        session.ask(**{"input": "Hi", **body})
    assert len(session.history()["runSnapshots"]) == 5


def test_a_body_that_is_no_json_object_is_refused_everywhere(api, session):
    session.send("Hi", runId="r1", messageId="m1")
    session.catch_up()
    paths = ["runs", "messages/m1/edit", "messages/m1/regenerate", "runs/r1/steer", "runs/r1/tool-calls/c"]
    routes = [("POST", "sessions"), ("PATCH", session.path), *(("POST", f"{session.path}/{path}") for path in paths)]
    for method, path in routes:
        for body in (b"{", b"[]", b"null", b'"x"', b'{"input": "\xff"}', b"[" * 100_000, b"1" * 5000):
            assert api.call(method, path, status=400, content=body, headers=JSON)["details"] == {"field": "body"}
        assert api.call(method, path, status=400, data={"input": "Hi"})["details"] == {"field": "Content-Type"}
    assert session.catch_up() == []


def test_bad_sessions_answers_and_queries_are_refused(api, session):
    session.send("Hi", runId="r1")
    answer = f"{session.path}/runs/r1/tool-calls/c"
    for method, path, body, status, field in [
        ("POST", "sessions", {"id": "a b"}, 400, "id"),
        ("POST", "sessions", {"title": "x" * 501}, 400, "title"),
        ("POST", "sessions", {"agent": "\x00"}, 400, "agent"),
        ("POST", "sessions", {"metadata": pad(64_000)}, 413, "metadata"),
        ("PATCH", session.path, {"pinned": "yes"}, 400, "pinned"),
        ("POST", answer, {"approved": False, "reason": "x" * 10_001}, 400, "reason"),
        ("POST", answer, {"error": "x" * 10_001}, 400, "error"),
        ("POST", answer, {"result": "x" * 1_000_000}, 413, "result"),
        ("GET", f"{session.path}/history?limit=0", None, 400, "limit"),
        ("GET", f"{session.path}/history?limit=many", None, 400, "limit"),
        ("GET", f"{session.path}/history?cursor=%00", None, 400, "cursor"),
        ("GET", f"{session.path}/events?poll=1&after=-1", None, 400, "after"),
        ("GET", f"{session.path}/events?poll=1&after={'9' * 30}", None, 400, "after"),
        ("GET", f"{session.path}/runs/r1/events?after=²", None, 400, "after"),
    ]:
        assert api.call(method, path, body, status)["details"]["field"] == field


def test_unknown_ids_are_not_found(api, session):
    for id in ("unknown", "%00", "%C3%A9", "x" * 2000, "%7BRun%7D%25s"):
        for method, path in [
            ("GET", f"sessions/{id}"),
            ("POST", f"sessions/{id}/runs"),
            ("GET", f"{session.path}/runs/{id}"),
            ("POST", f"{session.path}/runs/{id}/abort"),
            ("POST", f"{session.path}/messages/{id}/regenerate"),
            ("GET", f"parts/{id}"),
        ]:
            assert api.call(method, path, status=404)["code"] == "not_found"


def test_refusals_come_in_order(api, session, worker, django_user_model):
    session.ask("Hi", runId="r1")
    steer, bad = f"{session.path}/runs/r1/steer", {"content": b"{", "headers": JSON}
    other = LocalClient(django_user_model.objects.create(email="other@example.com"), worker)

    other.call("POST", steer, status=404, **bad)
    del other.headers["Authorization"]
    assert other.call("POST", steer, status=401, **bad)["code"] == "not_authenticated"
    api.call("POST", steer, status=400, **bad)
    api.call("POST", steer, {"input": "Late"}, 409)


def test_a_trailing_slash_changes_nothing_and_a_wrong_method_is_an_error(api, session):
    session.post("runs/", 202, input="Hi")
    assert texts(session) == ["Hi"]
    assert api.call("PUT", session.path, status=405)["code"] == "method_not_allowed"


def test_a_session_id_is_unique_in_its_scope(api, worker, django_user_model):
    first = api.call("POST", "sessions", {"id": "mine", "title": "One"}, 201)
    assert api.call("POST", "sessions", {"id": "mine", "title": "One"}, 201) == first
    assert api.call("POST", "sessions", {"id": "mine", "title": "Two"}, 409)["code"] == "id_conflict"
    other = LocalClient(django_user_model.objects.create(email="other@example.com"), worker)
    assert other.call("POST", "sessions", {"id": "mine", "title": "Two"}, 201)["title"] == "Two"
