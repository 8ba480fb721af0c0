"""Every route and socket command, tried by someone who is not signed in and by another user."""

from types import SimpleNamespace

import pytest
from django.urls import resolve

from chatkit_django.api.frames import COMMANDS, SUBSCRIPTIONS
from chatkit_django.models import Part
from chatkit_django.testing import call, script
from chatkit_django.urls import urlpatterns

from ..support.client import Client, calls_in, is_waiting
from .wires import close_code, new_id, request_for

#: In the owner's messages, title and file. No answer to anyone else may hold it.
SECRET = "confidential"
NOT_FOUND, OWN = {404}, {200, 201, 202, 204}


@pytest.fixture
def owned(stack, api):
    """A session with a finished run r1, and a run r2 that waits for an approval."""
    file = api.post("attachments", files={"file": ("notes.txt", SECRET)}).json()["id"]
    session = api.session(title=SECRET)
    session.ask({"content": SECRET, "attachments": [{"id": file}]}, runId="r1", messageId="m1")
    session.ask(script(call("refund", name=SECRET)), until=is_waiting, runId="r2")
    [waiting] = calls_in(session.messages())
    [(part,)] = stack.sql(f"SELECT id FROM {Part._meta.db_table} WHERE uid = %s", waiting["id"])
    api.call("GET", f"parts/{part}", status=200)
    before = session.history()
    yield SimpleNamespace(
        id=session.id, file=file, call=waiting["toolCallId"], part=part, answer=before["messages"][1]["id"]
    )
    assert session.history() == before
    assert api.get(f"attachments/{file}").text == SECRET


def requests(owned):
    """Give (method, path, body, the statuses that another user may get)."""
    session = f"sessions/{owned.id}"
    ids = {"sessionId": owned.id, "runId": "r3", "targetRunId": "r2", "original": "Hi"}
    for path in ("", "/history", "/export?as=json", "/events", "/events?poll=1", "/runs/r1", "/runs/r1/events"):
        yield "GET", session + path, None, NOT_FOUND
    for method, path, body in [
        ("PATCH", "", {"title": "Mine"}),
        ("DELETE", "", None),
        ("POST", "/read", None),
        ("POST", "/fork", {"messageId": "m1"}),
        ("POST", "/runs", {"input": "Hi"}),
        ("POST", "/runs", {"input": 5}),
        ("POST", "/messages/m1/edit", {"input": "Hi"}),
        ("POST", "/messages/m1/regenerate", {}),
        ("PUT", f"/messages/{owned.answer}/feedback", {"rating": "up"}),
        ("DELETE", f"/messages/{owned.answer}/feedback", None),
        ("POST", "/runs/r2/abort", None),
        ("POST", "/runs/r2/steer", {"input": "Hi"}),
        ("POST", f"/runs/r2/tool-calls/{owned.call}", {"approved": True}),
    ]:
        yield method, session + path, body, NOT_FOUND
    for path in (
        f"parts/{owned.part}",
        f"attachments/{owned.file}",
        f"attachments/{owned.file}/link",
        f"signed-attachments/{owned.file}",
        f"events?sessionId={owned.id}&runId=r1",
        f"events?sessionId={owned.id}&after=1",
        f"ai-sdk/{owned.id}/messages",
        f"ag-ui/{owned.id}/messages",
    ):
        yield "GET", path, None, NOT_FOUND
    for path in ("edit", "regenerate", "steer"):
        yield "POST", path, ids, NOT_FOUND
    yield "GET", f"ai-sdk/{owned.id}/stream?runId=r2", None, {204}
    for path in ("sessions", f"sessions?q={SECRET}", "agents", "usage", "schema"):
        yield "GET", path, None, OWN
    yield "POST", "ws-ticket", None, OWN
    yield "POST", "attachments", None, {400}
    # From here on the other user has a session with the same id, in their own scope.
    for wire in ("run", "send", "ai-sdk", "ag-ui"):
        yield "POST", *request_for(wire, owned.id, "Hi"), OWN
    yield "POST", "sessions", {"id": owned.id}, OWN
    yield "GET", f"{session}/history", None, OWN
    yield "POST", f"{session}/runs", {"input": {"content": "Hi", "attachments": [{"id": owned.file}]}}, {400}
    yield "POST", f"{session}/runs/r2/tool-calls/{owned.call}", {"approved": True}, NOT_FOUND
    yield "POST", f"{session}/fork", {"messageId": "m1"}, NOT_FOUND
    yield "DELETE", session, None, OWN


def test_every_route(stack, owned):
    walked = set()
    with stack.client() as other, Client(stack.url(), None) as outsider, Client(stack.url(), new_id()) as impostor:
        for method, path, body, allowed in requests(owned):
            name = resolve(f"/api/chat/{path.partition('?')[0]}").url_name
            walked.add((name, method))
            # A signed link is its own credential.
            refused = NOT_FOUND if name == "signed-attachment" else {401}
            for client, statuses in ((outsider, refused), (impostor, refused), (other, allowed)):
                response = client.request(method, path, json=body)
                assert response.status_code in statuses, (method, path, response.text)
                assert SECRET not in response.text, (method, path)

    assert walked == {
        (route.name, method.upper())
        for route in urlpatterns
        for method in ("get", "post", "put", "patch", "delete")
        if hasattr(route.callback.view_class, method)
    }


def test_every_socket_command(stack, api, owned):
    fields = {"sessionId": owned.id, "runId": "r2", "targetId": "m1", "toolCallId": owned.call}
    fields |= {"input": "Hi", "approved": True}
    with stack.client() as other:
        for type in [*COMMANDS, *SUBSCRIPTIONS, "unsubscribe", "watch", "ping", "auth"]:
            with other.socket(authenticate=False) as socket:
                assert socket.request(type, **fields, ticket="forged")["error"]["code"] == "not_authenticated"
                assert close_code(socket) == 4401
        with other.socket() as socket:
            for type in [*COMMANDS, *SUBSCRIPTIONS]:
                assert socket.request(type, **fields)["error"]["code"] == "not_found", type
            # A socket keeps the user with which it began.
            assert socket.request("auth", ticket=api.call("POST", "ws-ticket")["ticket"])["type"] == "nack"
            socket.call("unsubscribe", **fields)
            socket.call("watch")
            api.session(title=SECRET).ask(SECRET)
            mine = other.session()
            assert socket.events.until(lambda event: True)["sessionId"] == mine.id
