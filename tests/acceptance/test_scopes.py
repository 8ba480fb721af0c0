"""Teams, and visitors who have not signed in."""

import uuid
from contextlib import contextmanager

import pytest

from chatkit_django.testing import call, script

from ..support.client import Client, Conversation, calls_in, is_waiting
from ..support.stack import open_stack


def test_a_team_shares_its_sessions_and_each_run_is_its_senders(stack):
    team, name = uuid.uuid4().hex, uuid.uuid4().hex
    with stack.client(team=team) as ann, stack.client(team=team) as bob, bob.socket() as socket:
        socket.call("watch")
        hers = ann.session()
        his = Conversation(bob, socket.events.until(bool)["sessionId"])
        hers.ask(script(call("refund", name=name), "Done."), until=is_waiting, runId="r1")
        his.post(f"runs/r1/tool-calls/{calls_in(his.messages())[0]['id']}", approved=True)
        hers.wait("r1")
        his.ask("Thanks")

        assert his.messages() == hers.messages()
        assert bob.call("GET", "sessions", params={"q": "thanks"}) == ann.call("GET", "sessions")
        senders = "SELECT account FROM chatkit_django_run WHERE account IN (%s, %s) ORDER BY position"
        accounts = [f"user:{ann.user_id}", f"user:{bob.user_id}"]
        assert [account for (account,) in stack.sql(senders, *accounts)] == accounts
        ann.change_user(team="")
        ann.call("GET", hers.path, status=404)
        bob.call("DELETE", his.path, status=204)


def test_nothing_of_a_session_shows_outside_its_scope(stack, session):
    session.ask("Private", runId="r1", messageId="m1")
    before = session.history()
    requests = [
        *(("GET", path) for path in ("", "history", "export", "events?poll=1", "runs/r1", "runs/r1/events")),
        *(("POST", path) for path in ("read", "fork", "runs", "runs/r1/abort", "messages/m1/regenerate")),
        *((method, "messages/m1/feedback") for method in ("PUT", "DELETE")),
        *((method, "") for method in ("PATCH", "DELETE")),
    ]
    with stack.client(team=uuid.uuid4().hex) as stranger:
        for method, path in requests:
            assert stranger.call(method, f"{session.path}/{path}", status=404)["code"] == "not_found"
        assert stranger.session(id=session.id).messages() == []
    assert session.history() == before


def test_a_visitor_is_refused_by_default(stack):
    with Client(stack.url(), None) as visitor:
        assert visitor.call("GET", "sessions", status=401)["code"] == "not_authenticated"


@pytest.fixture(scope="module")
def open_site():
    with open_stack(full=False, chatkit={"ALLOW_ANONYMOUS": True, "RUNS_PER_MINUTE": 4}) as stack:
        yield stack


@pytest.fixture
def visit(open_site):
    open_site.sql("DELETE FROM chatkit_django_allowance")

    @contextmanager
    def visit():
        with Client(open_site.url(), None) as visitor:
            visitor.headers["X-CSRFToken"] = visitor.get(f"{visitor.site}/test/sign-out").json()["csrf"]
            yield visitor

    return visit


def test_a_visitor_can_chat_and_sees_only_their_own_sessions(open_site, visit):
    name = uuid.uuid4().hex
    with visit() as visitor, visit() as other:
        session = visitor.session()
        session.ask(script(call("refund", name=name), "Done."), until=is_waiting, runId="r1")
        with visitor.socket() as socket:
            socket.call("subscribe", sessionId=session.id)
            id = calls_in(session.messages())[0]["id"]
            socket.call("answer", sessionId=session.id, runId="r1", toolCallId=id, approved=True)
            assert socket.events.until()["type"] == "completed"
        answer = session.messages()[-1]["id"]
        for rating in ("up", "down"):
            visitor.call("PUT", f"{session.path}/messages/{answer}/feedback", {"rating": rating}, 204)
        session.post("fork", 201, messageId=answer)

        assert len(open_site.effects(name)) == 1
        assert session.history()["feedback"] == {answer: {"rating": "down"}}
        assert len(visitor.call("GET", "sessions")["sessions"]) == 2
        assert other.call("GET", "sessions")["sessions"] == []
        other.call("GET", session.path, status=404)
        assert "staff" not in visitor.call("GET", "agents")["agents"]


def test_a_visitor_needs_a_csrf_token_and_a_wrong_credential_is_not_a_visitor(open_site, visit):
    with visit() as visitor, Client(open_site.url(), "wrong") as impostor:
        del visitor.headers["X-CSRFToken"]
        assert "CSRF" in visitor.call("POST", "sessions", {}, 403)["message"]
        impostor.call("GET", "sessions", status=401)


def test_dropping_the_cookie_does_not_reset_a_visitors_limits(visit):
    for status in (202, 202, 202, 202, 429):
        with visit() as visitor:
            visitor.session().post("runs", status, input="Hello")


def test_a_visitors_sessions_are_out_of_reach_after_signing_in_and_out(open_site, visit):
    with visit() as visitor, open_site.client() as member:
        session = visitor.session()
        visitor.get(f"{visitor.site}/test/members/{member.user_id}/sign-in").raise_for_status()
        visitor.call("GET", session.path, status=404)
        visitor.get(f"{visitor.site}/test/sign-out")
        visitor.call("GET", session.path, status=404)
