"""Copying a session's history into a new session.

The source is not locked, so its run streams on during a long copy. Only the last turn can still change, and that is
read as a snapshot. All before it changes only by being replaced or deleted, and then the target goes with it.
"""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import connections, models
from django.utils import timezone

from ..exceptions import NotFound
from ..models import Attachment, Message, Part, Run, Session
from ..protocol.values import new_key
from ..store import history, sql
from .calls import UNKNOWN_OUTCOME
from .transcript import measure

#: What a copied run leaves behind. Its cost stays with the original, so that no sum counts it twice.
UNSPENT = {"account": "", "input_tokens": 0, "output_tokens": 0, "cached_tokens": 0, "first_token_at": None}

FILES_PER_QUERY = 500

#: The second half of a key, which is random, as text.
_KEY_END = {"postgresql": "CAST('{}' || substr(CAST({} AS text), 20) AS uuid)", "sqlite": "'{}' || substr({}, 17)"}


class Keys:
    """Gives each copied row a key that follows from its original's, so that references need no table to be mapped."""

    def __init__(self) -> None:
        self._start = new_key().hex[:16]

    def of(self, key: UUID) -> UUID:
        return UUID(self._start + key.hex[16:])

    def in_sql(self, column: str) -> str:
        return _KEY_END[connections[sql.alias()].vendor].format(self._start, column)


@dataclass
class Tip:
    """The end of what is to be copied, as of one event."""

    source: Session
    target: Message
    #: The last run that began by the target, with its messages up to there and their parts.
    run: Run | None
    messages: list[Message]
    parts: list[Part]


def read_tip(source: Session, target: Message) -> Tip:
    def read(source: Session) -> Tip:
        begun = "session_id = %s AND position <= %s AND started_at IS NOT NULL AND NOT superseded"
        for run in sql.select(Run, f"{begun} ORDER BY position DESC LIMIT 1", source.pk, target.position):
            messages = sql.select(Message, "run_id = %s AND position <= %s", run.pk, target.position)
            parts = [part for each in history.read_parts(source, messages).values() for part in each]
            tip = Tip(source, target, run, messages, parts)
            if not run.is_finished or sql.execute(
                "SELECT 1 FROM {Message} WHERE run_id = %s AND position > %s LIMIT 1", run.pk, target.position
            ):
                _cut(tip, run)
            return tip
        return Tip(source, target, None, [], [])

    return history.snapshot(source, read)


def _cut(tip: Tip, run: Run) -> None:
    """End a run whose own end is not copied."""
    now, messages = timezone.now(), {message.pk: message for message in tip.messages}
    if run.request_tokens is not None and run.open_message_id in messages:
        draft = messages[run.open_message_id]
        draft.metadata = {**(draft.metadata or {}), "incomplete": True}
    for part in tip.parts:
        if part.open_after is not None:
            part.open_after = None
            measure(messages[part.message_id], part)
        elif part.type == "tool-call" and part.state not in Part.SETTLED:
            # A running call goes on in the source, and the model must not take it for one that never began.
            part.error = UNKNOWN_OUTCOME if part.state == "running" else ""
            part.state, part.finished_at = "cancelled", now
    states = {part.uid: part.state for part in tip.parts if part.type == "tool-call"}
    run.work_items = [{**item, "state": states[item["id"]]} for item in run.work_items if item["id"] in states]
    run.status, run.phase, run.interrupt_reason, run.error_code = "interrupted", "done", "forked", ""
    run.finished_at, run.last_event_id = run.finished_at or now, run.last_event_id or tip.source.last_event_id
    run.open_message_id = run.request_tokens = None
    run.pending_steers = 0


def copy_history(tip: Tip, copy: Session) -> None:
    """Fill a new session, in the transaction that creates it. Positions and event numbers stay as they are."""
    keys = Keys()
    sql.batch([*_copy_settled(tip, copy, keys), *_copy_tip(tip, copy, keys)])
    _share_attachments(tip.source, copy)
    if not sql.execute("SELECT 1 FROM {Message} WHERE id = %s AND NOT superseded", tip.target.pk):
        raise NotFound("message")


def _copy_settled(tip: Tip, copy: Session, keys: Keys) -> list[sql.Statement]:
    """Give the statements that copy all but the last run, inside the database."""
    settled = "session_id = %s AND superseded = false AND position <= %s AND (run_id IS NULL OR run_id <> %s)"
    values = [tip.source.pk, tip.target.position, tip.run.pk if tip.run else UUID(int=0)]

    def statement(model: type[models.Model], condition: str, references: list[str], **fixed: Any) -> sql.Statement:
        table = sql.table(model)
        columns = [
            "%s" if name in fixed else keys.in_sql(name) if name in references else f'"{field.column}"'
            for name, field in table.fields.items()
        ]
        return (
            f"INSERT INTO {table} ({table:*}) SELECT {', '.join(columns)} FROM {table} WHERE {condition}",
            [*(fixed[name] for name in table.fields if name in fixed), *values],
        )

    return [
        statement(
            Run, f"id IN (SELECT run_id FROM {{Message}} WHERE {settled})", ["id"], session_id=copy.pk, **UNSPENT
        ),
        statement(Message, settled, ["id", "run_id"], session_id=copy.pk),
        statement(Part, f"message_id IN (SELECT id FROM {{Message}} WHERE {settled})", ["id", "message_id"]),
    ]


def _copy_tip(tip: Tip, copy: Session, keys: Keys) -> list[sql.Statement]:
    if (run := tip.run) is None:
        return []
    run.pk, run.session_id = keys.of(run.pk), copy.pk
    for name, value in UNSPENT.items():
        setattr(run, name, value)
    for message in tip.messages:
        message.pk, message.session_id, message.run_id = keys.of(message.pk), copy.pk, run.pk
    for part in tip.parts:
        part.pk, part.message_id = keys.of(part.pk), keys.of(part.message_id)
    rows: list[models.Model] = [run, *tip.messages, *tip.parts]
    return [sql.table(type(row)).insert(row) for row in rows]


def _share_attachments(source: Session, copy: Session) -> None:
    """Tie the copy to the files that its own messages hold, and not to those that the source was sent later."""
    files = Attachment.objects.using(sql.alias())
    if not files.filter(sessions=source).exists():
        return
    media = Part.objects.using(sql.alias()).filter(message__session=copy, type="media")
    ids = sorted({data["attachmentId"] for data in media.values_list("data", flat=True)})
    for start in range(0, len(ids), FILES_PER_QUERY):
        # Locked, so that a deletion of the source either sees this tie or has already taken the target.
        held = files.select_for_update().filter(pk__in=ids[start : start + FILES_PER_QUERY]).order_by("pk")
        copy.attachments.add(*held.only("pk"))
