"""Runs the examples of the pages on sessions, teams and the Python API."""

import json
import re
from pathlib import Path

import django
import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import AnonymousUser, Group

from chatkit_django import Refused, chat
from chatkit_django.commands import runs
from chatkit_django.commands.actor import Actor
from chatkit_django.models import Run
from chatkit_django.protocol.requests import Steer
from chatkit_django.signals import feedback_given
from chatkit_django.testing import call

from .host.agents import tester
from .host.models import Effect, Member

DOCS = Path(__file__).parent.parent / "docs"


def run_examples(page, **names):
    names["__name__"] = "examples"
    for example in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
        exec(compile(example, page, "exec"), names)
    return names


def test_the_python_api(chatkit, rf, capsys):
    chatkit.model.will("Busy.", call("refund", name="docs"), "Refunded.", "More.")
    names = run_examples("python-api.md", user=chatkit.user)
    assert capsys.readouterr().out == "completed Busy.\nMore."
    assert Effect.objects.filter(name="docs").count() == 1

    request = rf.get("/")
    request.user = chatkit.user
    assert json.loads(names["explain_order"](request, 7).content) == {"answer": "ok"}
    for _ in range(2):
        names["morning_briefing"](chatkit.user.pk, "monday")
    assert chat.wait(Run.objects.get(session__uid="briefings")).status == "completed"
    assert async_to_sync(names["ask"])(chatkit.user, "Hello").text == capsys.readouterr().out == "ok"
    names["test_the_summary"](chatkit)


def test_the_feedback_receiver(chatkit, client, settings, mailoutbox, request):
    settings.ADMINS = ["admin@example.com"] if django.VERSION >= (6, 0) else [("Admin", "admin@example.com")]
    receiver = run_examples("sessions.md")["report_bad_answers"]
    request.addfinalizer(lambda: feedback_given.disconnect(receiver))
    answer = chatkit.send("Hello").messages[1]["id"]
    client.force_login(chatkit.user)
    path = f"/api/chat/sessions/{chatkit.session.uid}/messages/{answer}/feedback"
    client.put(path, {"rating": "down", "comment": "Wrong"}, "application/json")

    assert [mail.body for mail in mailoutbox] == [f"Session {chatkit.session.uid}: Wrong"]


def test_teams_and_visitors(chatkit, settings, rf, monkeypatch):
    for name, value in run_examples("teams.md").items():
        if name in ("scope", "members", "reception"):
            monkeypatch.setitem(globals(), name, value)
    agents = [f"{__name__}.members", f"{__name__}.reception"]
    settings.CHATKIT = {**settings.CHATKIT, "AGENTS": agents, "SCOPE": f"{__name__}.scope", "ALLOW_ANONYMOUS": True}
    team = Group.objects.create(name="Sales")
    chatkit.user.groups.add(team)
    visit = rf.get("/")
    visit.user, visit.session = AnonymousUser(), {}
    visitors, members = chat.create_session(visit), chat.create_session(chatkit.user, agent="reception")
    chatkit.model.will("Sign in first.", call("my_email"))
    chat.wait(chat.send(visitors, "My email?", user=visit))

    assert (visitors.agent, members.scope) == ("reception", f"team:{team.pk}")
    assert "tools" not in chatkit.model.requests[0].body
    assert chat.wait(chat.send(members, "My email?")).calls[0].result == chatkit.user.email


def test_the_hook_that_keeps_teammates_from_steering(chatkit, monkeypatch):
    monkeypatch.setattr(tester, "before_send_hooks", [run_examples("teams.md")["only_the_sender_steers"]])
    teammate = Member.objects.create(email="teammate@example.com")
    chatkit.model.will(call("refund", name="docs"))
    turn = chatkit.send("Refund it", scope="team")
    steer = Steer.model_validate({"input": "Another"})

    with pytest.raises(Refused, match="Only its sender"):
        runs.steer(Actor.for_user(teammate, scope="team"), turn.run, steer)
    assert runs.steer(turn.actor, turn.run, steer).status == "running"
    assert chatkit.send("Mine", user=teammate, scope="team").status == "completed"
