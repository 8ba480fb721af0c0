"""Adding messages and parts, each as rows and as events."""

from collections.abc import Iterator
from typing import Any

from ..conf import get_settings
from ..models import Message, Part, Run, Session
from ..models.fields import searchable
from ..protocol.events import message_changes, part_changes
from ..protocol.shapes import InputInfo, Role
from ..protocol.values import new_key, size_of
from ..store import events
from ..store.log import Draft, Log
from ..store.shapes import message_info, part_info

EXCERPT_CHARACTERS = 60
MAX_WORK_ITEMS = 1000
#: All of any input. Folding more would keep a transaction idle for too long.
SEARCHED_CHARACTERS = 1_000_000
#: What a part takes on the wire beyond its content.
PART_BYTES = 70


def new_uid(prefix: str) -> str:
    return f"{prefix}_{new_key().hex}"


def new_part(type: str, **fields: Any) -> Part:
    fields.setdefault("uid", new_uid("call" if type == "tool-call" else "part"))
    return Part(type=type, **fields)


def add_message(log: Log, run: Run | None, uid: str, role: Role, parts: list[Part], **fields: Any) -> Draft:
    message = Message(
        uid=uid,
        session_id=log.session.pk,
        run=run,
        role=role,
        position=log.next_event_id,
        created_at=log.time,
        **fields,
    )
    draft = Draft(log.add(message), [])
    for part in parts:
        _attach(log, draft, part)
        measure(message, part)
    show_message(log, run, draft)
    return draft


def show_message(log: Log, run: Run | None, draft: Draft) -> None:
    log.emit_all(message_changes(message_info(draft.message, draft.parts, run.uid if run else None)), run)


def add_input(
    log: Log, run: Run | None, uid: str, input: InputInfo, role: Role = "user", steer: bool = False
) -> Message:
    """Add what a person, or the host, wrote."""
    metadata = {**input.get("metadata", {}), "steer": True} if steer else input.get("metadata")
    opens_turn = role == "user" and not steer
    parts = list(_input_parts(input))
    if opens_turn and not log.session.title_source and get_settings().AUTO_TITLE:
        log.session.set_title(excerpt(input), Session.TitleSource.EXCERPT)
    log.session.updated_at = log.time
    # Pages are capped by size, and a sender can put a message's bulk outside the content of its parts.
    size = size_of(metadata) + PART_BYTES * len(parts)
    return add_message(log, run, uid, role, parts, metadata=metadata, opens_turn=opens_turn, size=size).message


def _input_parts(input: InputInfo) -> Iterator[Part]:
    files = {file["id"]: file for file in input.get("attachments", [])}
    placed = {item["attachmentId"] for item in input["content"] if item["type"] == "attachment"}
    unplaced: list[dict[str, Any]] = [{"type": "attachment", "attachmentId": id} for id in files if id not in placed]
    for item in [*input["content"], *unplaced]:
        if item["type"] == "text":
            yield new_part("text", text=item["text"])
        elif item["type"] == "attachment":
            file = files[item["attachmentId"]]
            data = {
                "attachmentId": file["id"],
                "mediaType": file["mediaType"],
                "name": file["name"],
                "size": file["size"],
            }
            placement = {} if item.get("placement") is None else {"placement": item["placement"]}
            yield new_part("media", data=data | placement)
        else:
            yield new_part("data", kind=item["type"], data=item)


def excerpt(input: InputInfo, characters: int = EXCERPT_CHARACTERS) -> str:
    text = " ".join(item["text"] for item in input["content"] if item["type"] == "text").strip()
    text = text or ", ".join(file["name"] for file in input.get("attachments", []))
    text = " ".join(text[: characters * 16].split())
    return text if len(text) <= characters else text[: characters - 1].rstrip() + "…"


def get_draft(log: Log, run: Run) -> Draft | None:
    """Return the run's open message, if it has one."""
    if run.open_message_id is None:
        return None
    if log.draft is None or log.draft.message.pk != run.open_message_id:
        key = [run.open_message_id]
        [message], parts = log.select_each((Message, "id = %s", key), (Part, "message_id = %s ORDER BY position", key))
        log.draft = Draft(message, parts)
    return log.draft


def add_part(log: Log, run: Run, draft: Draft, part: Part) -> None:
    _attach(log, draft, part)
    show_part(log, run, draft.message, part)


def show_part(log: Log, run: Run, message: Message, part: Part) -> None:
    """Emit a part that is new or has changed."""
    measure(message, part)
    if part.type == "tool-call":
        item = {"id": part.uid, "name": part.tool_name, "state": part.state}
        items = {each["id"]: each for each in run.work_items} | {part.uid: item}
        run.work_items = list(items.values())[-MAX_WORK_ITEMS:]
    log.emit_all(part_changes(message.uid, part_info(part)), run)


def close_text(log: Log, draft: Draft) -> None:
    """Move the streamed text of the open part from the log into its row. Clients already have it."""
    for part in draft.parts:
        if part.open_after is not None:
            if part.open_after < log.session.last_event_id:
                log.flush(session=False)
                part.text = events.streamed_text(log.session.pk, part, log.session.last_event_id)
            part.open_after = None
            # No event tells of this change, but a reader that began before it would count the text twice.
            log.session.revision += 1
            measure(draft.message, part)


def _attach(log: Log, draft: Draft, part: Part) -> None:
    part.message_id, part.position = draft.message.pk, len(draft.parts)
    draft.parts.append(log.add(part))


def measure(message: Message, part: Part) -> None:
    """Bring the sizes and the searchable text up to date with what a part holds."""
    size = len(part.text.encode()) + sum(size_of(value) for value in (part.args, part.result, part.data) if value)
    message.size += size - part.size
    part.size = size
    if part.type == "text":
        part.search_text = searchable(part.text[:SEARCHED_CHARACTERS])
