"""Replacing turns, for edit and regenerate."""

from ..models import Message, Run
from ..store.log import Log
from . import titles


def replace_from(log: Log, turn: Run, replacement: Run) -> None:
    """Supersede a turn and all that follows it. The session has no active run."""
    session = log.session
    replacement.first_event_id = log.next_event_id
    # Only a client that has every earlier event may resume: replaying them would show what is replaced.
    session.log_floor = session.last_event_id
    log.emit("history.replaced", replacement, messageId=turn.message_uid)
    log.flush(session=False)
    for model in (Message, Run):
        # `superseded=False` becomes NOT, for which SQLite walks the whole session.
        rows = model.objects.filter(session=session, superseded__in=[False], position__gte=turn.position)
        rows.update(superseded=True)
    titles.forget_replaced(log)
