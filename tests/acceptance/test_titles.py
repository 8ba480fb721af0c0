"""AUTO_TITLE="model". The request for a title quotes the question, so the first step of its script answers both."""

import uuid

import pytest

from chatkit_django.testing import script

from ..support.stack import eventually, open_stack


@pytest.fixture(scope="module")
def stack():
    with open_stack(chatkit={"AUTO_TITLE": "model"}) as stack:
        yield stack


@pytest.fixture
def tag():
    return uuid.uuid4().hex


def title_requests(stack, tag):
    return [each for each in stack.model_requests(tag) if "a title" in each["body"]["messages"][0]["content"]]


def title(session):
    return session.client.call("GET", session.path)["title"]


def charges(stack, api):
    return stack.sql("SELECT COUNT(*) FROM chatkit_django_usage WHERE account = %s", f"user:{api.user_id}")[0][0]


def test_the_model_writes_the_title_once_and_it_is_counted(stack, api, session, tag):
    with session.follow() as events:
        session.send(tag + script({"reasoning": ["Hm."], "text": ['\n"Late ', ' parcel."\nMore']}))
        events.until()
        updated = events.until(lambda event: event["type"] == "session.updated")
    session.ask("Second")
    session.ask("Third")

    assert updated["session"]["title"] == title(session) == "Late parcel"
    assert not title_requests(stack, tag)[0]["body"].get("tools")
    assert (len(title_requests(stack, tag)), charges(stack, api)) == (1, 4)


def test_neither_the_answer_nor_the_next_one_waits_for_the_title(stack, session, tag):
    session.ask(tag + script({"text": ["Slow title"], "wait": 4}))
    eventually(lambda: title_requests(stack, tag))
    session.send(script({"text": ["Go on"], "linger": 60}), runId="r2")
    session.wait("r2", lambda event: event["type"] == "part")

    assert title(session).startswith(tag)
    eventually(lambda: title(session) == "Slow title")
    session.post("runs/r2/abort")


def test_a_title_that_a_user_gives_is_never_overwritten(stack, api, tag):
    named, renamed = api.session(title="Mine"), api.session()
    named.ask(f"named{tag}")
    renamed.ask(tag + script({"text": ["Theirs"], "wait": 1.5}))
    eventually(lambda: title_requests(stack, tag))
    api.call("PATCH", renamed.path, {"title": "Mine too"})
    eventually(lambda: charges(stack, api) == 3)
    renamed.ask("Once more")

    assert (title(named), title(renamed)) == ("Mine", "Mine too")
    assert title_requests(stack, f"named{tag}") == []


def test_a_title_never_comes_from_a_replaced_turn(stack, api, session, tag):
    session.ask(tag + script({"text": ["Old secret"], "wait": 2}), messageId="m1")
    eventually(lambda: title_requests(stack, tag))
    edited = "Fresh " + script({"status": 401})
    session.wait(session.post("messages/m1/edit", input=edited, messageId="m2")["run"]["id"])
    eventually(lambda: charges(stack, api) == 2)
    session.wait(session.post("messages/m2/regenerate")["run"]["id"])
    with session.follow() as events:
        assert title(session) == edited
        session.post("messages/m2/edit", input=script("New title"))
        events.until(lambda event: event.get("session", {}).get("title") == "New title")


def test_the_excerpt_stays_while_the_model_gives_no_title(stack, session, tag):
    question = tag + script({"status": 401})
    session.ask(question)
    assert session.ask("Works")[-1]["type"] == "completed"
    eventually(lambda: title_requests(stack, tag))

    assert title(session) == question
