"""One conversation with a real model, through Daphne, Celery, Redis and PostgreSQL.

Set BUMBLEHIVE_MODEL, BUMBLEHIVE_BASE_URL and BUMBLEHIVE_API_KEY, and run `make test-live`.
"""

import os

import pytest

from chatkit_django import Agent

from ..support.client import folded, is_delta, text_of
from ..support.stack import open_stack

pytestmark = pytest.mark.live

agent = Agent(
    "live", instructions="You are a helpful assistant.", config={"generation": {"max_completion_tokens": 200}}
)

LONG = "Write a long story about a lighthouse keeper."


@pytest.fixture
def stack():
    if "BUMBLEHIVE_MODEL" not in os.environ:
        pytest.fail("Set BUMBLEHIVE_MODEL, with BUMBLEHIVE_BASE_URL and BUMBLEHIVE_API_KEY as needed.", pytrace=False)
    given = {name: value for name, value in os.environ.items() if name.startswith("BUMBLEHIVE_")}
    # Empty where they are not given, in place of the scripted model's.
    env = {"BUMBLEHIVE_BASE_URL": "", "BUMBLEHIVE_API_KEY": "", **given}
    with open_stack(chatkit={"AGENTS": [f"{__name__}.agent"]}, env=env) as stack:
        yield stack


def show(title, session):
    print(f"\n--- {title} ---")
    for message in session.messages()[-2:]:
        print(f"{message['role']}: {text_of(message)}")


def test_a_conversation(stack):
    with stack.client() as api:
        session, seen = api.session(), []

        def finish(title, events, ending="completed"):
            assert events[-1]["type"] == ending, events[-1]
            seen.extend(events)
            assert folded(seen) == session.messages()
            assert text_of(session.messages()[-1]).strip()
            show(title, session)

        def replace(action, target, **body):
            with api.events(f"{session.path}/messages/{target}/{action}", body) as events:
                return list(events)

        finish("first turn", session.ask("My name is Ada. What is the capital of France?"))
        finish("second turn", session.ask("What is my name?"))

        before = session.ask(LONG, until=is_delta, runId="story")
        snapshot = session.history()
        assert snapshot["activeRun"], "The answer was over before the client reconnected."
        with session.follow("story", headers={"Last-Event-ID": before[-1]["eventId"]}) as events:
            finish("reconnect in mid-answer", before + list(events))
        later = [event for event in events.seen if int(event["eventId"]) > int(snapshot["eventId"])]
        assert folded(later, snapshot["messages"]) == session.messages()

        with session.stream("Write another long story, about a dragon.", runId="stop", messageId="m1") as events:
            events.until(lambda event: is_delta(event) and text_of(folded(events.seen)[-1]))
            session.post("runs/stop/abort", 200)
            events.until()
        finish("stop", events.seen, "interrupted")
        assert session.messages()[-1]["metadata"] == {"incomplete": True}

        finish("edit", replace("edit", "m1", input="What is two plus two?", messageId="m2"))
        edited = session.messages()
        finish("regenerate", replace("regenerate", edited[-1]["id"]))
        assert [message["role"] for message in session.messages()] == ["user", "assistant"] * 4
        assert session.messages()[-2]["id"] == "m2"
        assert session.messages()[-1]["id"] != edited[-1]["id"]

        history = session.history()
        for name in ("web", "worker", "redis", "postgres"):
            stack.processes[name].stop()
        for name in ("postgres", "redis", "worker", "web"):
            stack.processes[name].start()
        assert session.history() == history
        finish("after restarting every process", session.ask("What is the capital of Italy?"))
