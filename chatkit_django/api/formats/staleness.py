"""A tab that has missed turns must not replace them. These clients hear nothing of what another tab does."""

from ...commands import turns
from ...exceptions import Conflict
from ...models import Run, Session
from ...store import sql
from .base import find


def stale() -> Conflict:
    return Conflict("stale_history", "The conversation has moved on. Load it again.")


def require_last(session: Session, message_uid: str) -> None:
    """Refuse a client that takes a message for one of the last turn when it is not."""
    message = find(turns.get_message, session, message_uid)
    later = "session_id = %s AND position > %s AND started_at IS NOT NULL AND NOT superseded LIMIT 1"
    if message is None or sql.select(Run, later, session.pk, message.position):
        raise stale()
