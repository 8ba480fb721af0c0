"""Rating messages. Each person has their own rating, also in a shared session."""

from collections.abc import Sequence

from ..models import Feedback, Session
from ..protocol.requests import GiveFeedback
from ..protocol.shapes import FeedbackInfo, MessageInfo
from ..signals import feedback_given
from ..store import sql
from ..store.log import locked
from .actor import Actor
from .turns import get_message


def give(actor: Actor, session: Session, message_uid: str, body: GiveFeedback) -> Feedback:
    """Rate a message, in place of any earlier rating. The same rating again changes nothing."""
    with locked(session.pk) as log:
        message = get_message(session, message_uid)
        given = Feedback.objects.using(sql.alias()).filter(message=message, user_id=actor.user.pk)
        feedback = given.first() or Feedback(message=message, user_id=actor.user.pk)
        if (feedback.rating, feedback.comment) != (body.rating, body.comment or ""):
            feedback.rating, feedback.comment, feedback.created_at = body.rating, body.comment or "", log.time
            feedback.save()
            log.signal(feedback_given, Feedback, feedback=feedback)
    return feedback


def withdraw(actor: Actor, session: Session, message_uid: str) -> None:
    with locked(session.pk):
        Feedback.objects.filter(message=get_message(session, message_uid), user_id=actor.user.pk).delete()


def own_ratings(actor: Actor, session: Session, messages: Sequence[MessageInfo]) -> dict[str, FeedbackInfo]:
    """Return the actor's ratings of some messages, by their ids."""
    given = Feedback.objects.using(sql.alias()).filter(
        user_id=actor.user.pk,
        message__session=session,
        message__superseded=False,
        message__uid__in=[message["id"] for message in messages],
    )
    ratings: dict[str, FeedbackInfo] = {}
    for uid, rating, comment in given.values_list("message__uid", "rating", "comment"):
        ratings[uid] = {"rating": "up" if rating == "up" else "down"}
        if comment:
            ratings[uid]["comment"] = comment
    return ratings
