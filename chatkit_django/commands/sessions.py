"""Finding, creating, changing and deleting sessions."""

import hashlib
from contextlib import suppress
from uuid import UUID

from django.db import IntegrityError, transaction

from ..agents import Agent
from ..agents.registry import get_agents, is_allowed
from ..exceptions import Conflict, InvalidInput, NotFound, Refused
from ..models import Attachment, Session, Tombstone
from ..protocol.events import Entry, encode, notice
from ..protocol.requests import CreateSession, UpdateSession
from ..protocol.values import is_id
from ..runs import lifecycle, titles
from ..runs.transcript import new_uid
from ..store import events, sql
from ..store.log import locked
from ..store.shapes import session_info
from ..store.workspaces import remove_workspace
from .actor import Actor
from .attachments import remove_unattached


def allowed_agents(actor: Actor) -> list[Agent]:
    return [agent for agent in get_agents().values() if is_allowed(agent, actor.user)]


def get_agent(actor: Actor, name: str | None) -> Agent:
    """Return the agent with that name, or else the first that the actor may use."""
    if name is None:
        for agent in get_agents().values():
            if is_allowed(agent, actor.user):
                return agent
        raise Refused("not_allowed", "No assistant is available to you.")
    named = get_agents().get(name)
    if named is None or not is_allowed(named, actor.user):
        # The same answer for both, so that a hidden agent's name stays hidden.
        raise InvalidInput("agent", "no such agent")
    return named


def get_session_agent(actor: Actor, session: Session) -> Agent:
    agent = get_agents().get(session.agent)
    if agent is None or not is_allowed(agent, actor.user):
        raise Refused("not_allowed", "This session's assistant is not available to you.")
    return agent


def get_session(actor: Actor, uid: str) -> Session:
    if is_id(uid):
        for session in sql.select(Session, "scope = %s AND uid = %s", actor.scope, uid):
            return session
    raise NotFound("session")


def create_session(actor: Actor, body: CreateSession) -> Session:
    """Create a session. Asking again for the same id and agent returns it, so that a retry is safe."""
    agent = get_agent(actor, body.agent)
    session = Session(
        uid=body.id or new_uid("ses"),
        scope=actor.scope,
        user_id=actor.user.pk,
        agent=agent.name,
        metadata=body.metadata,
    )
    if body.title and body.title.strip():
        session.set_title(body.title.strip(), Session.TitleSource.USER)
    try:
        with transaction.atomic(sql.alias()):
            session.save(force_insert=True)
            # After the insert, which waits for a deletion in flight and so for the tombstone that it leaves.
            if body.id and (old := Tombstone.objects.using(sql.alias()).filter(pk=_digest(session)).first()):
                session.last_event_id = session.log_floor = old.last_event_id + 1
                session.save(update_fields=["last_event_id", "log_floor"])
            announce_new(session)
    except IntegrityError:
        existing = get_session(actor, session.uid)
        asked = {"agent": body.agent, "title": session.title, "metadata": body.metadata}
        if any(value and value != getattr(existing, name) for name, value in asked.items()):
            raise Conflict("id_conflict", "Another session has that id.") from None
        return existing
    return session


def announce_new(session: Session) -> None:
    """Tell the watchers of the session list, once the transaction commits. The session has no subscriptions yet."""
    fields = {"session": session_info(session)}
    _publish(session, encode(session.last_event_id, session.uid, "", "session.updated", fields))


def get_or_create_session(actor: Actor, body: CreateSession) -> Session:
    with suppress(NotFound):
        return get_session(actor, body.id or "")
    return create_session(actor, body)


def update_session(session: Session, body: UpdateSession) -> Session:
    with locked(session.pk) as log:
        session = log.session
        if title := (body.title or "").strip():
            session.set_title(title, Session.TitleSource.USER)
        elif body.title is not None:
            titles.restore(log)
        for name, value in body.model_dump(include={"pinned", "archived", "metadata"}).items():
            if value is not None:
                setattr(session, name, value)
    return session


def mark_read(session: Session) -> Session:
    with locked(session.pk) as log:
        log.session.unread = ""
    return log.session


def delete_session(session: Session) -> None:
    """Stop a session's runs, and remove it with all that it holds."""
    with sql.writing():
        with locked(session.pk) as log:
            for run in [*lifecycle.queued_runs(log), *filter(None, [log.run])]:
                lifecycle.interrupt(log, run, "deleted")
        session = log.session
        _publish(session, notice("session.deleted", session.uid))
        Tombstone.objects.update_or_create(pk=_digest(session), defaults={"last_event_id": session.last_event_id})
        files = list(session.attachments.using(sql.alias()).values_list("pk", flat=True))
        _delete_rows(session)
        remove_unattached(Attachment.objects.filter(pk__in=files))
        transaction.on_commit(lambda: remove_workspace(session), sql.alias(), robust=True)


def _delete_rows(session: Session) -> None:
    # Django's collector would load every message and run first.
    messages, runs = (f"SELECT id FROM {table} WHERE session_id = %s" for table in ("{Message}", "{Run}"))
    statements = [
        f"DELETE FROM {{Part}} WHERE message_id IN ({messages})",
        f"DELETE FROM {{Feedback}} WHERE message_id IN ({messages})",
        f"DELETE FROM {{Steer}} WHERE run_id IN ({runs})",
        "DELETE FROM {Message} WHERE session_id = %s",
        "DELETE FROM {Run} WHERE session_id = %s",
    ]
    sql.batch([(statement, [session.pk]) for statement in statements])
    # Through the ORM, for the host's own relations and receivers.
    Session.objects.filter(pk=session.pk).delete()


def _publish(session: Session, entry: Entry) -> None:
    transaction.on_commit(lambda: events.publish([(session.pk, session.scope, [entry])]), sql.alias())


def _digest(session: Session) -> UUID:
    return UUID(bytes=hashlib.sha256(f"{session.uid} {session.scope}".encode()).digest()[:16])
