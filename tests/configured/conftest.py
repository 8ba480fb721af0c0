import sys
from itertools import count

import pytest

from chatkit_django import Agent
from chatkit_django.testing import call

_numbers = count()


@pytest.fixture
def make_agent(chatkit, settings, monkeypatch):
    """Return a function that makes the site's only agent from a config."""

    def make(config):
        agent, attribute = Agent("configured", config=config), f"agent{next(_numbers)}"
        monkeypatch.setattr(sys.modules[__name__], attribute, agent, raising=False)
        settings.CHATKIT = {**settings.CHATKIT, "AGENTS": [f"{__name__}.{attribute}"]}
        return agent

    return make


@pytest.fixture
def use(chatkit):
    """Return a function that has the model call a tool, and returns the turn."""

    def use(tool, /, **args):
        chatkit.model.will(call(tool, **args))
        return chatkit.send("Go.")

    return use


@pytest.fixture
def offered(chatkit):
    """Return a function that sends a message, and returns the names of the tools that the model is offered."""

    def offered():
        assert chatkit.send("Hello.").status == "completed"
        return [tool["function"]["name"] for tool in chatkit.model.requests[-1].body.get("tools", ())]

    return offered
