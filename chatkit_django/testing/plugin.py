"""pytest fixtures, which need pytest-django. pytest loads this before Django is set up, hence the late imports."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from .model import ScriptedModel

if TYPE_CHECKING:
    from .chat import Chat


@pytest.fixture
def chatkit_model(monkeypatch: pytest.MonkeyPatch) -> ScriptedModel:
    """A scripted model in place of every agent's. No request leaves the process."""
    model = ScriptedModel()
    monkeypatch.setattr("chatkit_django.runner.transport.post", model.post)
    monkeypatch.setenv("BUMBLEHIVE_MODEL", "scripted")
    return model


@pytest.fixture
def chatkit_user(django_user_model: Any, transactional_db: None) -> Any:
    """Who sends the messages. Override this if your user model needs more than its USERNAME_FIELD."""
    return django_user_model._default_manager.create(**{django_user_model.USERNAME_FIELD: "chatkit@example.com"})


@pytest.fixture
def chatkit(chatkit_model: ScriptedModel, chatkit_user: Any, settings: Any, transactional_db: None) -> "Iterator[Chat]":
    """A conversation with your agents. Runs commit on other threads, so the test uses `transactional_db`."""
    from ..store import threads
    from .chat import Chat, dispatched
    from .locks import waiting_for_locks

    settings.CHATKIT = {**getattr(settings, "CHATKIT", {}), "EXECUTOR": "chatkit_django.testing.chat.PausedExecutor"}
    if settings.CHATKIT.get("AUTO_TITLE") == "model":
        # Its request would take the answer that a test has scripted for the next turn.
        settings.CHATKIT = {**settings.CHATKIT, "AUTO_TITLE": "excerpt"}
    settings.CHANNEL_LAYERS = {}
    dispatched.clear()
    with waiting_for_locks():
        yield Chat(chatkit_model, chatkit_user)
    # PostgreSQL will not drop a test database that has connections.
    threads.close_all()
