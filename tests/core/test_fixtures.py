"""What a host's own tests are given."""

import pytest
from django.core.management import call_command

from chatkit_django import ToolContext, chat
from chatkit_django.testing import call

from ..host.models import Effect


def test_no_migration_is_missing(db):
    call_command("makemigrations", "chatkit_django", "--check", "--dry-run")


def test_a_turn_has_what_clients_are_not_shown(chatkit):
    chatkit.model.will(call("record", name="one"), "All done.")
    turn = chatkit.send("Go")

    assert (turn.status, turn.text) == ("completed", "All done.")
    assert turn.calls[0].result == {"recorded": "one", "for": chatkit.user.email}
    assert "result" not in turn.messages[1]["parts"][0]
    with pytest.raises(AssertionError, match="No call waits"):
        turn.approve()


def test_another_user_scope_or_agent_opens_another_session(chatkit, django_user_model):
    staff = django_user_model.objects.create(email="staff@example.com", is_staff=True)
    options = [
        {},
        {},
        {"user": staff},
        {"user": staff, "agent": "staff"},
        {"scope": "t"},
        {"user": staff, "scope": "t"},
    ]
    sessions = [chatkit.send("Hi", **each).run.session_id for each in options]
    assert [sessions.index(session) for session in sessions] == [0, 0, 2, 3, 4, 4]


def test_a_tool_uses_the_database_while_its_cards_are_stored(chatkit, agent):
    """An in-memory SQLite database, which is Django's default for tests, never waits for a lock by itself."""

    @agent.tool
    def crunch(ctx: ToolContext) -> None:
        for number in range(500):
            ctx.emit("progress", number, id="bar")
            Effect.objects.create(name=str(ctx.session.runs.count()))

    chatkit.model.will(call("crunch"))
    assert chatkit.send("Go").calls[0].state == "ok"


def test_a_turn_has_the_text_that_the_python_api_gives(chatkit):
    chatkit.model.will({"text": ["Let me see."], **call("add", a=1, b=2)}, "Three.")
    turn = chatkit.send("Add")
    assert turn.text == chat.wait(turn.run).text == "Let me see.\n\nThree."
