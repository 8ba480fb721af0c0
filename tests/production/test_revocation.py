"""Losing access ends what is open."""

import asyncio
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest

from chatkit_django import Agent
from chatkit_django.agents.registry import get_agents
from chatkit_django.api.grants import Grant, Watchdog
from chatkit_django.testing import call, script

from ..host.models import Member
from ..support.client import Client, Conversation, calls_in, is_waiting
from ..support.stack import eventually
from .wires import HANG, close_code, new_id


@contextmanager
def browser(stack, user):
    """A client with the user's session cookie, and no token."""
    with Client(stack.url(), None, user.user_id) as client:
        client.headers["X-CSRFToken"] = client.get(f"{stack.url()}/test/members/{user.user_id}/sign-in").json()["csrf"]
        yield client


WAYS = {
    "logout": lambda stack, api: api.get(f"{stack.url('other')}/test/sign-out"),
    "password": lambda stack, api: api.change_user(password="changed"),
    "deactivation": lambda stack, api: api.change_user(is_active=False),
    "deletion": lambda stack, api: api.delete(f"{stack.url('other')}/test/members/{api.user_id}").raise_for_status(),
    "token": lambda stack, api: stack.sql("DELETE FROM authtoken_token WHERE key = %s", api.token),
    "scope": lambda stack, api: api.change_user(team="elsewhere"),
}


@pytest.mark.parametrize("way", WAYS)
def test_streams_sockets_and_tickets_end_with_access(strict, way):
    team = new_id()
    with strict.client(team=team) as user, strict.client(team=team) as mate, browser(strict, user) as signed_in:
        api, session = user if way == "token" else signed_in, mate.session()
        run = session.send(HANG)
        ticket = api.call("POST", "ws-ticket")["ticket"]
        with (
            Conversation(api, session.id).follow() as events,
            api.stream("GET", f"ai-sdk/{session.id}/stream") as other_format,
            api.socket() as socket,
            session.follow() as mates_events,
        ):
            socket.call("subscribe", sessionId=session.id)
            WAYS[way](strict, api)

            assert list(events)[-1]["error"]["code"] == "not_authenticated"
            assert b'"type":"error"' in other_format.read()
            assert close_code(socket) == 4401
            session.post(f"runs/{run}/abort")
            assert mates_events.until()["type"] == "interrupted"
        with api.socket(authenticate=False) as socket:
            assert socket.request("auth", ticket=ticket)["error"]["code"] == "not_authenticated"


def test_logout_leaves_the_users_other_devices_alone(strict):
    with strict.client() as user, browser(strict, user) as phone, browser(strict, user) as laptop:
        session = user.session()
        with phone.socket() as ended, laptop.socket() as socket, Conversation(laptop, session.id).follow() as events:
            phone.get(f"{strict.url()}/test/sign-out")
            assert close_code(ended) == 4401
            socket.call("send", sessionId=session.id, input="Hello")
            assert events.until()["type"] == "completed"


def test_a_grant_that_cannot_be_checked_ends_no_other(chatkit, chatkit_user, monkeypatch):
    monkeypatch.setattr(Watchdog, "__init__", lambda self: None)
    scope, ended = f"user:{chatkit_user.pk}", []
    good = Grant(
        user_key=str(chatkit_user.pk),
        scope=scope,
        account=scope,
        password_digest=chatkit_user.get_session_auth_hash(),
        meta={},
        **dict.fromkeys(["context", "session_key", "token", "expires_at", "claims"]),
    )
    grants = {"good": good, "odd": replace(good, expires_at="tomorrow"), "expired": replace(good, expires_at=1)}
    asyncio.run(Watchdog()._check([(grant, partial(ended.append, name)) for name, grant in grants.items()]))

    assert ended == ["odd", "expired"]


def test_a_deactivated_users_call_is_not_executed_when_someone_approves_it(strict):
    team, name = new_id(), new_id()
    with strict.client(team=team) as user, strict.client(team=team) as mate:
        session = mate.session()
        Conversation(user, session.id).ask(script(call("refund", name=name), "Done."), until=is_waiting, runId="r1")
        user.change_user(is_active=False)
        session.post(f"runs/r1/tool-calls/{calls_in(session.messages())[0]['toolCallId']}", approved=True)

        assert session.wait("r1")["run"]["error"]["code"] == "not_allowed"
        assert (strict.effects(name), len(strict.model_requests(name))) == ([], 1)
        assert session.ask("Hello")[-1]["type"] == "completed"


def test_a_deactivated_users_queued_run_never_reaches_the_model(strict):
    team, tag = new_id(), new_id()
    with strict.client(team=team) as user, strict.client(team=team) as mate:
        session = mate.session()
        first, queued = session.send(HANG), Conversation(user, session.id).send(tag)
        user.change_user(is_active=False)
        # For its first second a run relies on the checks of the request that sent it.
        strict.sql("UPDATE chatkit_django_run SET created_at = created_at - interval '1 second' WHERE uid = %s", queued)
        session.post(f"runs/{first}/abort")

        assert session.wait(queued)["run"]["error"]["code"] == "not_allowed"
        assert strict.model_requests(tag) == []


def test_a_run_stops_at_its_next_step_however_soon_its_user_is_deactivated(chatkit, monkeypatch):
    agent = Agent("tester")
    monkeypatch.setitem(get_agents(), "tester", agent)
    monkeypatch.setattr("chatkit_django.runner.sender.FRESH", timedelta(hours=1))

    @agent.tool
    def close_account() -> None:
        Member.objects.update(is_active=False)

    chatkit.model.will(call("close_account"))
    assert chatkit.send("Close it.").run.error_code == "not_allowed"
    assert len(chatkit.model.requests) == 1


def test_deleting_a_user_closes_their_model_requests(strict):
    team, tag = new_id(), new_id()
    with strict.client() as user:
        user.session().send(tag + HANG)
        user.change_user(team=team)
        shared = user.session()
        run = shared.send(tag + HANG)
        eventually(lambda: len(strict.model_requests(tag)) == 2)
        WAYS["deletion"](strict, user)

    eventually(lambda: [request["state"] for request in strict.model_requests(tag)] == ["dropped"] * 2)
    with strict.client(team=team) as mate:
        assert Conversation(mate, shared.id).run(run)["interruptReason"] == "deleted"
    assert strict.sql("SELECT 1 FROM chatkit_django_session WHERE scope = %s", f"user:{user.user_id}") == []
