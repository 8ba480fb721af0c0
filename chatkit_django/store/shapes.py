"""Rows as clients see them. Events and history both come through here, so they cannot differ."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, cast

from django.conf import settings
from django.urls import NoReverseMatch, get_script_prefix, reverse

from ..models import Attachment, Message, Part, Run, Session
from ..protocol.failures import describe
from ..protocol.shapes import AttachmentInfo, MessageInfo, PartInfo, RunInfo, SessionInfo
from ..protocol.values import dumps, size_of

MAX_SHOWN_BYTES = 256_000
PREVIEW_CHARACTERS = 4000
MAX_RUN_INPUT_BYTES = 64_000


def milliseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)


def link(name: str, *args: str) -> str:
    """Return the path of one of our routes: the same in a request and on a worker, which has no script prefix."""
    try:
        path = reverse(f"chatkit_django:{name}", args=args)
    except NoReverseMatch:  # A host that uses only the Python API.
        return ""
    return f"{(settings.FORCE_SCRIPT_NAME or '').rstrip('/')}/{path.removeprefix(get_script_prefix())}"


def _present(**fields: Any) -> Any:
    return {name: value for name, value in fields.items() if value is not None}


def session_info(session: Session) -> SessionInfo:
    info: SessionInfo = _present(
        id=session.uid,
        title=session.title or None,
        createdAt=milliseconds(session.created_at),
        updatedAt=milliseconds(session.updated_at),
        status="running" if session.active_run_id else session.unread or "idle",
        metadata=session.metadata,
        agent=session.agent,
        pinned=session.pinned,
        archived=session.archived,
    )
    return info


def attachment_info(attachment: Attachment) -> AttachmentInfo:
    id = attachment.pk.hex
    url = link("attachment", id)
    return {"id": id, "mediaType": attachment.media_type, "name": attachment.name, "size": attachment.size, "url": url}


def run_info(run: Run) -> RunInfo:
    finished_at = run.finished_at and milliseconds(run.finished_at)
    info: RunInfo = _present(
        id=run.uid,
        origin=run.origin,
        status=run.status,
        phase=run.phase,
        workItems=run.work_items,
        createdAt=milliseconds(run.created_at),
        startedAt=run.started_at and milliseconds(run.started_at),
        finishedAt=finished_at,
        input=run.input if size_of(run.input) <= MAX_RUN_INPUT_BYTES else None,
        error=describe(run.error_code) if run.error_code else None,
        interruptReason=run.interrupt_reason or None,
    )
    if finished_at and run.interrupt_reason == "aborted":
        # An abort is requested, accepted and sealed in one transaction.
        info["abort"] = {"requestedAt": finished_at, "acceptedAt": finished_at, "outputSealed": True}
    if run.input_tokens or run.output_tokens:
        info["usage"] = _present(
            inputTokens=run.input_tokens,
            outputTokens=run.output_tokens,
            totalTokens=run.input_tokens + run.output_tokens,
            cachedTokens=run.cached_tokens or None,
            estimated=run.usage_estimated or None,
        )
    return info


def message_info(message: Message, parts: Iterable[Part], run_uid: str | None, *, whole: bool = False) -> MessageInfo:
    info: MessageInfo = _present(
        id=message.uid,
        role=message.role,
        parts=[part_info(part, whole=whole) for part in parts],
        runId=run_uid,
        createdAt=milliseconds(message.created_at),
        metadata=message.metadata,
    )
    return info


def part_info(part: Part, *, whole: bool = False) -> PartInfo:
    """Return what clients may see of a part. Unless `whole`, a large value is cut to a preview."""
    info: dict[str, Any] = {"id": part.uid, "type": part.type}
    if part.type == "tool-call":
        info |= _present(
            toolCallId=part.uid,
            toolName=part.tool_name,
            state=part.state,
            args=part.args if part.show in ("args", "all") else None,
            result=part.result if part.show == "all" else None,
            error=part.error or None,
            approval=None if part.approved is None else _present(approved=part.approved, reason=part.reason or None),
            client=part.runs_on_client or None,
        )
    elif part.type == "data":
        info |= {"kind": part.kind, "data": part.data}
    elif part.type == "media":
        info |= {**part.data, "url": link("attachment", part.data["attachmentId"])}
    else:
        info["text"] = part.text
    if part.size > MAX_SHOWN_BYTES and not whole:
        _truncate(part, info)
    return cast(PartInfo, info)


def _truncate(part: Part, info: dict[str, Any]) -> None:
    cut = 0
    for name in ("args", "result", "data"):
        if (size := size_of(info.get(name))) > MAX_SHOWN_BYTES:
            text = info[name] if isinstance(info[name], str) else dumps(info[name])
            info[name] = text[:PREVIEW_CHARACTERS]
            cut += size
    if cut:
        info["truncated"] = {"size": cut, "url": link("part", part.pk.hex)}
