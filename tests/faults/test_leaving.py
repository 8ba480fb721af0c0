"""How a socket ends. The test stands in for the server, to choose the moment at which a write fails."""

import asyncio
import json

import pytest

from chatkit_django.api import socket
from chatkit_django.commands import runs

from ..support.local import LocalClient


@pytest.fixture
def api(chatkit, chatkit_user):
    return LocalClient(chatkit_user, worker=None)


@pytest.fixture
def talk(api, monkeypatch):
    """Send some frames at once, and return the close code. The runs that the socket gave up are aborted by then."""

    def talk(frames, *, writes):
        frames = [{"type": "auth", "ticket": api.call("POST", "ws-ticket")["ticket"]}, *frames]
        inbox, sent, abandoned = asyncio.Queue(), [], []
        monkeypatch.setattr(socket, "abort_later", abandoned.append)
        inbox.put_nowait({"type": "websocket.connect"})
        for id, frame in enumerate(frames):
            inbox.put_nowait({"type": "websocket.receive", "text": json.dumps({"id": id, **frame})})

        async def send(message):
            sent.append(message)
            if message["type"] == "websocket.close":
                inbox.put_nowait({"type": "websocket.disconnect"})
            elif len(sent) - 1 > writes:
                raise ConnectionError

        asyncio.run(asyncio.wait_for(socket.application({}, inbox.get, send), 30))
        assert len(sent) <= writes + 3, "It wrote on after a write had failed, which would leave a gap."
        for run in abandoned:
            runs.abort(run)
        return sent[-1]["code"]

    return talk


def sending(session, **options):
    return {"type": "send", "sessionId": session.id, "runId": "r1", "input": "Hi", **options}


def test_what_a_client_sent_before_it_left_takes_effect_though_no_answer_reaches_it(api, talk):
    kept, dropped = api.session(), api.session()

    assert talk([{"type": "ping"}, sending(kept), sending(dropped, onDisconnect="abort")], writes=1) == 4408
    assert (kept.run("r1")["status"], dropped.run("r1")["status"]) == ("running", "interrupted")


def test_a_client_that_is_told_to_reconnect_has_not_abandoned_its_run(api, talk, monkeypatch):
    monkeypatch.setattr(socket, "CONNECTION_BUDGET", 100)
    session = api.session()

    assert talk([sending(session, onDisconnect="abort")], writes=2) == 4408
    assert session.run("r1")["status"] == "running"
