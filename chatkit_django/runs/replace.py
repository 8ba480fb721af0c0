"""Replacing turns, for edit and regenerate."""

from ..models import Message, Run, Session
from ..store.log import Log
from .transcript import excerpt


def replace_from(log: Log, turn: Run, replacement: Run) -> None:
    """Supersede a turn and all that follows it. The session has no active run."""
    session = log.session
    replacement.first_event_id = log.next_event_id
    # Only a client that has every earlier event may resume: replaying them would show what is replaced.
    session.log_floor = session.last_event_id
    log.emit("history.replaced", replacement, messageId=turn.message_uid)
    log.flush(session=False)
    for model in (Message, Run):
        model.objects.filter(session=session, superseded=False, position__gte=turn.position).update(superseded=True)
    if session.title_source != Session.TitleSource.USER:
        _retitle(log)


def _retitle(log: Log) -> None:
    """Keep what has been replaced out of an automatic title."""
    session = log.session
    kept = "session_id = %s AND superseded = false AND opens_turn ORDER BY position LIMIT 1"
    first = next(iter(log.select(Message, kept, session.pk)), None)
    if first is None:
        session.set_title("", "")
    elif session.title_source == Session.TitleSource.EXCERPT:
        # Once a user has cleared the title, it comes from whichever message is next. A posted one has no run.
        for run in log.select(Run, "id = %s", first.run_id):
            session.set_title(excerpt(run.input), session.title_source)
