from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from chatkit_django import chat
from chatkit_django.admin import sessions
from chatkit_django.models import Feedback, Message, Run, Session
from chatkit_django.testing import call
from tests.host.models import Member

from .conftest import ROOT, transcript


@pytest.mark.parametrize("listed_keys", [0, 100])
def test_sessions_are_found_by_user_title_text_id_and_scope(talk, staff, monkeypatch, listed_keys):
    monkeypatch.setattr("chatkit_django.admin.base.MAX_LISTED_KEYS", listed_keys)
    ada = Member.objects.create(email="Ada@example.org")
    mine = talk("About kettles", "Die STRASSE ist 100% frei.", user=ada).session
    other = talk("About filters", "Nothing.").session

    for text in ("ada@", "KETTLE", "straße", "%", mine.uid, mine.scope):
        assert staff.found("session/", q=text) == [mine]
    assert staff.found("session/", q="about") == [other, mine]
    assert staff.found("session/", q="absent") == []
    assert staff.found("session/", user__pk=ada.pk) == [mine]


def test_a_search_says_when_it_leaves_matches_out_and_a_filter_reaches_them(talk, staff, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_TEXT_MATCHES", 1)
    ada = Member.objects.create(email="ada@example.org")
    oldest = talk("One.", "common", user=ada).session
    talk("Two.", "common")
    talk("Three.", "common")

    assert oldest not in staff.found("session/", q="common")
    assert "only the newest 1 count" in staff.read("session/", q="common")
    assert staff.found("session/", q="common", user__pk=ada.pk) == [oldest]


def test_sessions_and_runs_filter_by_status(chatkit, talk, staff):
    completed, failed, waiting = talk("A"), talk("B", {"status": 401}), talk("C", call("refund", name="x"))
    interrupted = chat.abort(chat.send(chat.create_session(chatkit.user), "D"))
    running = chat.send(chat.create_session(chatkit.user), "E")
    queued = chat.send(running.session, "F")
    Feedback.objects.create(message=completed.messages.first(), rating="down")

    for run in (completed, failed, waiting, interrupted, running, queued):
        assert staff.found("run/", status=run.status) == [run]
    assert staff.found("run/", error_code="model_auth") == [failed]
    assert staff.found("run/", error_code="model_quota") == []
    by_status = {"completed": [completed], "error": [failed], "waiting": [waiting], "idle": [interrupted]}
    for status, runs in {**by_status, "running": [running, waiting]}.items():
        assert staff.found("session/", status=status) == [run.session for run in runs]
    assert staff.found("session/", trouble="failed") == [failed.session]
    assert staff.found("session/", trouble="down") == [completed.session]


def test_sessions_and_runs_filter_by_agent_and_date(talk, staff):
    old, new = talk("A"), talk("B", agent="shop")
    then, since = timezone.now() - timedelta(days=400), timezone.now() - timedelta(days=1)
    Run.objects.filter(pk=old.pk).update(created_at=then)
    Session.objects.filter(pk=old.session_id).update(created_at=then, updated_at=then)

    assert staff.found("run/", session__agent="shop") == staff.found("run/", created_at__gte=since) == [new]
    assert staff.found("session/", agent="shop") == staff.found("session/", updated_at__gte=since) == [new.session]
    assert staff.found("session/", created_at__year=then.year) == [old.session]


def test_runs_are_found_by_the_ids_in_a_log_line_and_by_user(talk, staff):
    run = talk("A", user=Member.objects.create(email="ada@example.org"))
    talk("B")

    for query in ({"q": run.uid}, {"q": run.session.uid}, {"q": "ADA"}, {"session__pk": run.session_id}):
        assert staff.found("run/", **query) == [run]


def test_the_pages_of_runs_hold_nothing_that_was_said(talk, staff):
    run = talk("A private question", "A private answer")

    assert "private" not in staff.read("run/") + staff.read(f"run/{run.pk}/change/")
    assert "Delete" not in staff.read(f"run/{run.pk}/change/")


@pytest.mark.parametrize(
    "lookup",
    ["input", "context", "client_context", "client_tools", "session__title", "messages__parts__text", "steers__input"],
)
def test_runs_cannot_be_filtered_by_what_was_said(staff, lookup):
    assert staff.get(f"{ROOT}run/", {f"{lookup}__contains": "private"}).status_code == 400


@pytest.mark.parametrize(
    "path",
    [
        "run/?status=nonsense",
        "run/?created_at__gte=nonsense",
        "run/?created_at__gte=0001-01-01 00:00:00%2B00:00",
        "session/?user__pk=nonsense",
        "session/?agent=%00",
    ],
)
def test_a_bad_filter_is_refused(talk, staff, path):
    talk("A")

    assert staff.get(ROOT + path).url.endswith("?e=1")


def test_no_page_makes_more_queries_as_data_grows(chatkit, staff):
    def grow():
        for name in ("elsewhere", "here"):
            chatkit.session = session if name == "here" else None
            user = (
                chatkit.user if name == "here" else Member.objects.create(email=f"{Member.objects.count()}@a.example")
            )
            chatkit.model.will({"reasoning": ["Hm."], **call("refund", name=name)}, {"status": 401})
            chatkit.send("Refund.", user=user).approve()
            Feedback.objects.create(message=Message.objects.latest("pk"), user=user, rating="up")

    def count():
        counts = {}
        lists = ["overview/", "session/", "session/?q=refund", "run/", "run/?q=example", "feedback/"]
        for path in [*lists, transcript(session), f"session/{session.pk}/delete/"]:
            with CaptureQueriesContext(connection) as queries:
                assert staff.get(ROOT + path).status_code == 200
            counts[path] = len(queries)
        return counts

    session = chat.create_session(chatkit.user)
    grow()
    before = count()
    for _ in range(4):
        grow()

    assert count() == before
    assert max(before.values()) <= 12
