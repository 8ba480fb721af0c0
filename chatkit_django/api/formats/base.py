from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from ...commands import sessions
from ...exceptions import NotFound
from ...models import Session
from ...protocol.requests import CreateSession, validate
from ...protocol.values import clean
from ..base import ChatView

P = ParamSpec("P")
T = TypeVar("T")


class FormatView(ChatView):
    """These clients choose a session's id themselves, and have no request that creates it."""

    def find_session(self, uid: str) -> Session | None:
        return find(sessions.get_session, self.actor, uid)

    def get_or_create_session(self, uid: str) -> Session:
        agent = clean(self.request.query_params.get("agent"))
        return sessions.get_or_create_session(self.actor, validate(CreateSession, {"id": uid, "agent": agent}))


def find(get: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T | None:
    """Return what a command's getter finds, or None."""
    with suppress(NotFound):
        return get(*args, **kwargs)
    return None
