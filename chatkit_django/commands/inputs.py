"""What every command that takes input does with it."""

from collections.abc import Callable
from uuid import UUID

from ..agents import Agent
from ..agents.registry import call_hook
from ..exceptions import Conflict, InvalidInput
from ..models import Attachment, Message, Run, Session, Steer
from ..protocol.requests import Input
from ..protocol.shapes import InputInfo
from ..runs import lifecycle
from ..runs.context import make_context
from ..store import sql
from ..store.history import END
from ..store.log import Log
from ..store.shapes import attachment_info
from .actor import Actor


def resolve(actor: Actor, input: Input) -> InputInfo:
    """Return input as it is stored, with its attachments looked up."""
    info: InputInfo = {"content": input.content}
    if ids := input.attachment_ids:
        files = Attachment.objects.using(sql.alias()).filter(scope=actor.scope, pk__in=filter(None, map(as_key, ids)))
        found = {file.pk.hex: file for file in files.defer("text")}
        if missing := [id for id in ids if id not in found]:
            raise InvalidInput("input.attachments", f"no such attachment: {missing[0][:128]}")
        info["attachments"] = [attachment_info(found[id]) for id in ids]
    if input.metadata is not None:
        info["metadata"] = input.metadata
    return info


def as_key(id: str) -> UUID | None:
    try:
        return UUID(id)
    except ValueError:
        return None


def keep_attachments(log: Log, input: InputInfo) -> None:
    """Tie the input's attachments to the session, so that they last as long as it does."""
    if ids := [UUID(file["id"]) for file in input.get("attachments", [])]:
        # Locked, so that a clean-up of unattached files either sees this tie or has already won.
        files = Attachment.objects.select_for_update().filter(pk__in=ids).order_by("pk")
        if len(files.values_list("pk")) < len(ids):
            raise InvalidInput("input.attachments", "an attachment has just been removed")
        log.session.attachments.add(*Attachment.objects.using(sql.alias()).filter(pk__in=ids).only("pk"))


def ask_host(actor: Actor, agent: Agent, session: Session, run: Run, is_repeat: Callable[[], object]) -> None:
    """Run the `before_send` hooks. They run before the session is locked, since they may be slow."""
    if agent.before_send_hooks and not is_repeat():
        for hook in agent.before_send_hooks:
            call_hook(hook, make_context(actor.user, session, run))


def check_message_id(log: Log, uid: str | None, before: int = END) -> None:
    """Refuse an id that a message below a position has, or that accepted input will have."""
    if uid is None:
        return
    stored = log.select(Message, "session_id = %s AND uid = %s AND {current}", log.session.pk, uid)
    unread = "run_id = %s AND message_uid = %s AND NOT taken"
    if (
        any(message.position < before for message in stored)
        or any(run.message_uid == uid for run in lifecycle.queued_runs(log))
        or (log.run and log.run.pending_steers and log.select(Steer, unread, log.run.pk, uid))
    ):
        raise Conflict("id_conflict", "Another message has that id.")
