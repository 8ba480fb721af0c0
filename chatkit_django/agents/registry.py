"""The agents that the AGENTS setting names."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from ..conf import get_settings
from .agent import Agent


def get_agents() -> dict[str, Agent]:
    """Return the agents by name, the default first."""
    return _load(tuple(get_settings().AGENTS))


@cache
def _load(paths: tuple[str, ...]) -> dict[str, Agent]:
    agents: dict[str, Agent] = {}
    for path in paths:
        agent = import_string(path)
        if not isinstance(agent, Agent):
            raise ImproperlyConfigured(f"CHATKIT['AGENTS'] names {path!r}, which is not an Agent.")
        if agents.setdefault(agent.name, agent) is not agent:
            raise ImproperlyConfigured(f"CHATKIT['AGENTS'] has two agents named {agent.name!r}. Rename one.")
    return agents or {"assistant": Agent("assistant", instructions="You are a helpful assistant.")}


def call_hook(hook: Callable[..., Any], *args: Any) -> Any:
    """Call a host's function, sync or async, from sync code."""
    result = hook(*args)
    if not inspect.isawaitable(result):
        return result

    async def finish() -> Any:
        return await result

    return async_to_sync(finish)()


def is_allowed(agent: Agent, user: Any) -> bool:
    return agent.allow is None or bool(call_hook(agent.allow, user))
