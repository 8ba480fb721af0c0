"""Where in the history a stream goes on. A chunk needs more than its event says: its message, and the kind of text."""

from ....exceptions import NotFound
from ....models import Event, Message, Run, Session
from ....protocol.shapes import MessageInfo
from ....protocol.values import loads
from ....store import history, sql


def response_at(session: Session, cursor: int) -> MessageInfo | None:
    """Return the last model response that had begun by an event, as it is now."""
    begun = (
        "session_id = %s AND superseded = false AND position <= %s AND role = 'assistant' AND run_id IS NOT NULL"
        " ORDER BY position DESC LIMIT 1"
    )
    for message in sql.select(Message, begun, session.pk, cursor):
        return history.describe(session, [message], sql.select(Run, "id = %s", message.run_id))[0]
    return None


def asked_at(run: Run, call_uids: list[str]) -> int:
    """Return the event with which a run asked for the results of these calls, and its response ended."""
    messages = Message.objects.using(sql.alias()).filter(run=run, parts__uid__in=call_uids, parts__runs_on_client=True)
    position = messages.order_by("position").values_list("position", flat=True).last()
    if position is None:
        raise NotFound("tool call")
    phases = Event.objects.using(sql.alias()).filter(
        session_id=run.session_id, number__gt=position, number__lte=run.session.last_event_id, type="phase"
    )
    for number, body in phases.filter(run_uid=run.uid).order_by("number").values_list("number", "body"):
        if loads(body)["phase"] == "waiting":
            return number
    # The run has not asked yet, or never got to.
    return min(run.session.last_event_id, (run.last_event_id or history.END) - 1)
