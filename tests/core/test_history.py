"""Pages, cursors, and values too large to show whole."""

import json

import pytest

from chatkit_django import ToolContext
from chatkit_django.models import Event, Session
from chatkit_django.protocol.requests import Page
from chatkit_django.store import history
from chatkit_django.testing import call

from ..support.client import folded
from ..support.local import HOLD
from .support import HELD, texts, told


def largest_event():
    return max(len(body.encode()) for body in Event.objects.values_list("body", flat=True))


def test_an_empty_history(session):
    page = session.history()
    assert page.pop("session")["status"] == "idle"
    assert page == {
        "messages": [],
        "hasMore": False,
        "runSnapshots": [],
        "activeRun": None,
        "eventId": "0",
        "queuedRuns": [],
    }


def test_pages_go_back_in_time_and_hold_still_while_the_session_grows(session, model):
    for number in range(3):
        session.ask(f"q{number}", runId=f"r{number}")
    model.will(HELD)
    session.ask("q3", runId="r3")
    everything, first = session.messages(), session.history(limit=3)
    session.release()
    session.ask("q4")
    second = session.history(limit=3, cursor=first["cursor"])
    third = session.history(limit=3, cursor=second["cursor"])

    assert third["messages"] + second["messages"] + first["messages"] == everything
    assert [page["hasMore"] for page in (first, second, third)] == [True, True, False]
    snapshots = [[run["id"] for run in page["runSnapshots"]] for page in (first, second, third)]
    assert snapshots == [["r2"], ["r1", "r2"], ["r0"]]
    assert first["activeRun"] == {"runId": "r3", "eventId": first["eventId"]}
    assert first["currentRun"]["phase"] == "answering"
    assert third.keys() == {"messages", "hasMore", "runSnapshots", "session"}


def test_a_page_has_50_messages_and_at_most_200(session, configure):
    configure(STEERS_PER_MINUTE=None)
    for turn in range(10):
        session.send("Hi", runId=f"r{turn}")
        for _ in range(20):
            session.post(f"runs/r{turn}/steer", 202, input="More")
        session.post(f"runs/r{turn}/abort")

    assert [len(session.history(**query)["messages"]) for query in ({}, {"limit": 999})] == [50, 200]
    assert len(session.messages()) == 210


@pytest.mark.parametrize(
    ("input", "turns"),
    [
        ("x" * 900_000, 5),
        ({"content": "Hi", "metadata": {"pad": "x" * 63_000}}, 50),
        ({"content": [{"type": "text", "text": "x"}] * 1000}, 32),
    ],
    ids=["text", "metadata", "parts"],
)
def test_a_page_is_capped_in_bytes(session, input, turns):
    for _ in range(turns):
        session.post(f"runs/{session.send(input)}/abort")
    page = session.history()

    assert page["hasMore"]
    assert len(json.dumps(page["messages"], separators=",:")) < 2_100_000
    assert len(session.messages()) == turns


def test_each_kind_of_cursor_is_refused_in_the_place_of_another(api, session):
    other = api.session()
    for each in (session, other):
        each.ask("Hi")
    cursor = session.history(limit=1)["cursor"]

    for path, query, field in [
        (f"{session.path}/history", {"cursor": "3"}, "cursor"),
        (f"{other.path}/history", {"cursor": cursor}, "cursor"),
        (f"{session.path}/events", {"after": cursor, "poll": 1}, "after"),
        ("sessions", {"cursor": cursor}, "cursor"),
    ]:
        assert api.call("GET", path, status=400, params=query)["details"] == {"field": field}


def test_a_cursor_that_cannot_be_continued_gets_a_reset(api, session):
    other = api.session(id="again")
    other.ask("Hi")
    reset = [{"type": "reset", "sessionId": "again"}]
    assert other.poll(other.cursor + 1)["events"] == reset

    Event.objects.filter(number__lte=2).delete()
    assert other.poll(1)["events"] == reset
    assert other.poll(2)["events"] == other.seen[2:]

    api.call("DELETE", other.path, status=204)
    reborn = api.session(id="again")
    reborn.ask("Hi")
    reborn.ask("Hi")
    assert reborn.poll(other.cursor)["events"] == reborn.poll(0)["events"] == reset


def test_a_page_holds_nothing_later_than_its_event_id(session, model, monkeypatch):
    """The text is closed between the reader's first query and its last, by a write that has no event of its own."""
    model.will({"text": ["One ", HOLD], "finish": HOLD})
    session.ask("Hi", runId="r1")
    session.post("runs/r1/steer", 202, input="More")
    # Later writes would give the change away, so the next step stops before it makes any.
    monkeypatch.setattr("chatkit_django.runner.sender.Sender.recheck", lambda self: session.client.worker.hold())
    stale = Session.objects.get()
    session.release()
    session.release()
    page = history.read_page(stale, Page())

    assert folded(session.poll(page["eventId"])["events"], page["messages"]) == session.messages()


def test_a_large_value_is_a_preview_with_a_link_to_the_whole(api, session, agent, model):
    @agent.tool(show="all")
    def echo(ctx: ToolContext, text: str) -> list:
        ctx.emit("table", {"rows": text})
        return [text]

    large = "\x01" * 300_000
    agent.config = {"runtime": {"context_window_tokens": 2_000_000}}
    model.will(call("echo", text="x" * 255_000), call("echo", text=large))
    session.ask("Go", messageId="m1")
    small, _, tool, card = (part for message in session.messages()[1:3] for part in message["parts"])

    assert "truncated" not in small
    assert (len(tool["args"]), len(tool["result"]), len(card["data"])) == (4000, 4000, 4000)
    whole = api.call("GET", f"http://testserver{tool['truncated']['url']}")
    assert (whole["args"], whole["result"]) == ({"text": large}, [large])
    assert api.call("GET", f"http://testserver{card['truncated']['url']}")["data"] == {"rows": large}
    assert card["truncated"]["size"] == len(json.dumps({"rows": large}, separators=",:"))
    assert len(told(model, "tool")[1]) < 21_000
    assert largest_event() < 2**20

    session.post("messages/m1/edit", 202, input="Gone")
    api.call("GET", f"http://testserver{tool['truncated']['url']}", status=404)


def test_long_text_travels_whole_in_events_under_a_mebibyte(session, model, agent):
    agent.config = {"runtime": {"context_window_tokens": 2_000_000}}
    question, answer = "\x01" * 160_000, "\x01" * 400_000
    model.will({"text": [answer, answer, HOLD]})
    run = session.ask(question)
    session.post(f"runs/{run['id']}/abort")

    assert "input" not in run
    assert texts(session) == [question, answer * 2]
    assert largest_event() < 2**20
