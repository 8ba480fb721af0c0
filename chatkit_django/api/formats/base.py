from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import ParamSpec, TypeVar

from ...commands import sessions
from ...exceptions import ChatkitError, NotFound
from ...models import Message, Session
from ...protocol.requests import CreateSession, validate
from ...protocol.values import clean
from ...store import sql
from ...store.log import locked
from ..base import ChatView

P = ParamSpec("P")
T = TypeVar("T")


class FormatView(ChatView):
    """These clients choose a session's id themselves, and have no request that creates it."""

    def find_session(self, uid: str) -> Session | None:
        return find(sessions.get_session, self.actor, uid)

    @contextmanager
    def open_session(self, uid: str) -> Iterator[Session]:
        """Give a session, new if need be. A new one is removed again if the request is then refused."""
        if session := self.find_session(uid):
            yield session
            return
        agent = clean(self.request.query_params.get("agent"))
        # Not one transaction with the command, which would stay open through uploads and the host's hooks.
        session = sessions.get_or_create_session(self.actor, validate(CreateSession, {"id": uid, "agent": agent}))
        try:
            yield session
        except ChatkitError:
            _delete_if_empty(session)
            raise


def _delete_if_empty(session: Session) -> None:
    # The lock lasts until the deletion, since another request may be sending the first message just now.
    with suppress(NotFound), sql.writing():
        with locked(session.pk) as log:
            is_empty = not log.select(Message, "session_id = %s LIMIT 1", session.pk)
        if is_empty:
            sessions.delete_session(session)


def find(get: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T | None:
    """Return what a command's getter finds, or None."""
    with suppress(NotFound):
        return get(*args, **kwargs)
    return None
