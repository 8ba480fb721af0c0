"""A valid request to send a message, on each wire."""

import uuid

import pytest
from websockets.exceptions import ConnectionClosed

from chatkit_django.testing import script

HANG = script({"words": 3, "pause": 0.01, "linger": 120})
HTTP_WIRES = ("rest", "sse", "run", "send", "ai-sdk", "ag-ui")
WIRES = (*HTTP_WIRES, "socket")


def new_id():
    return uuid.uuid4().hex


def request_for(wire, session_id, text):
    """Return a path and a body."""
    completion = {
        "sessionId": session_id,
        "runId": new_id(),
        "input": {"messages": [{"role": "user", "content": text}]},
    }
    ui_message = {"id": new_id(), "role": "user", "parts": [{"type": "text", "text": text}]}
    agent_message = {"id": new_id(), "role": "user", "content": text}
    return {
        "run": ("run", completion),
        "send": ("send", completion),
        "ai-sdk": ("ai-sdk", {"id": session_id, "messages": [ui_message]}),
        "ag-ui": ("ag-ui", {"threadId": session_id, "runId": new_id(), "messages": [agent_message]}),
    }.get(wire, (f"sessions/{session_id}/runs", {"input": text}))


def send(api, wire, session_id, text="Hello"):
    """Return "accepted", or the code of the refusal."""
    if wire == "socket":
        with api.socket() as socket:
            reply = socket.request("send", sessionId=session_id, input=text)
        return "accepted" if reply["type"] == "ack" else reply["error"]["code"]
    path, body = request_for(wire, session_id, text)
    headers = {"Accept": "text/event-stream"} if wire == "sse" else {}
    with api.stream("POST", path, json=body, headers=headers) as response:
        if response.is_success:
            return "accepted"
        response.read()
        assert response.status_code != 429 or int(response.headers["Retry-After"]) >= 1
        return response.headers.get("X-Error-Code") or response.json()["code"]


def close_code(socket):
    """Read until the server closes the socket."""
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            socket.receive()
    return closed.value.rcvd and closed.value.rcvd.code
