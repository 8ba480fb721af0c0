"""The many variations, in this process. Each test ends by checking that its session's events fold to its history."""

import pytest

from chatkit_django import Agent
from chatkit_django.agents.registry import get_agents

from ..support.local import LocalClient, Worker


@pytest.fixture
def model(chatkit):
    return chatkit.model


@pytest.fixture
def worker(model, monkeypatch):
    worker = Worker(model)
    monkeypatch.setattr("chatkit_django.runner.transport.post", worker.post)
    yield worker
    worker.finish()


@pytest.fixture
def agent(chatkit, monkeypatch):
    """The default agent, new and with no tools."""
    monkeypatch.setitem(get_agents(), "tester", Agent("tester"))
    return get_agents()["tester"]


@pytest.fixture
def api(chatkit_user, worker, agent):
    return LocalClient(chatkit_user, worker)


@pytest.fixture
def session(api):
    conversation = api.session()
    yield conversation
    conversation.check()


@pytest.fixture
def refunds(agent):
    """The amounts with which the agent's `refund`, which needs approval, has run."""
    amounts = []

    @agent.tool(requires_approval=True)
    def refund(amount: int = 1) -> str:
        amounts.append(amount)
        return f"refunded {amount}"

    return amounts
