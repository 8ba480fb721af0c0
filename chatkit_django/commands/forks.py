from ..conf import get_settings
from ..models import Session
from ..protocol.requests import Fork
from ..runs import limits
from ..runs.fork import copy_history, read_tip
from ..runs.transcript import new_uid
from ..store import sql
from .actor import Actor
from .sessions import announce_new, get_session_agent
from .turns import get_message


def fork(actor: Actor, session: Session, body: Fork) -> Session:
    """Return an independent copy of a session, up to and including a message."""
    target = get_message(session, body.message_id)
    get_session_agent(actor, session)
    # In a transaction of its own, so that the account is not locked for as long as the copy takes.
    with sql.writing():
        limits.spend(actor.account, "forks", get_settings().RUNS_PER_MINUTE)
    tip = read_tip(session, target)
    source = tip.source
    copy = Session(
        uid=new_uid("ses"),
        scope=source.scope,
        user_id=actor.user.pk,
        agent=source.agent,
        metadata=source.metadata,
        # The copied rows keep their numbers, and to the log they are events that have been pruned.
        last_event_id=source.last_event_id,
        log_floor=source.last_event_id,
    )
    copy.set_title(source.title, source.title_source)
    with sql.writing():
        copy.save(force_insert=True)
        copy_history(tip, copy)
        announce_new(copy)
    return copy
