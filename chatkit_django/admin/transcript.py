"""A page of a session's messages with nothing held back, in a fixed number of queries."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast, Left
from pydantic_core import to_json

from ..models import Feedback, Message, Part, Run, Session, Steer
from ..protocol.failures import describe
from ..protocol.values import dumps, loads
from ..store import events, sql
from .display import badge, between, number

PAGE_MESSAGES = 50
#: A longer value is cut, with a link to all of it.
SHOWN_CHARACTERS = 10_000
#: Longer JSON is indented.
LINE_CHARACTERS = 80
MAX_UNSENT = 20

LARGE_FIELDS = ("text", "args", "result", "data")
LARGE_RUN_FIELDS = ("input", "context", "client_context", "client_tools", "work_items")


@dataclass(frozen=True)
class Value:
    text: str
    is_cut: bool = False


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    line = dumps(value)
    return line if len(line) <= LINE_CHARACTERS else to_json(value, indent=2).decode()


def show(value: Any) -> Value:
    text = as_text(value)
    return Value(text[:SHOWN_CHARACTERS], len(text) > SHOWN_CHARACTERS)


class ShownPart:
    def __init__(self, session: Session, row: Part) -> None:
        self.row = row
        self.badge = badge(row.state)
        self.took = between(row.started_at, row.finished_at)
        self.is_open = row.open_after is not None
        starts = {name: getattr(row, f"{name}_start") for name in LARGE_FIELDS}
        row.text = starts.pop("text")
        self.text = show(current_text(session, row))
        # JSON that the database has cut no longer parses, so it is shown as it is stored.
        self.values = {
            name: show(start if len(start) > SHOWN_CHARACTERS else loads(start))
            for name, start in starts.items()
            if start is not None
        }
        self.file = loads(starts["data"]) if row.type == "media" and not self.values["data"].is_cut else None


@dataclass
class ShownMessage:
    row: Message
    parts: list[ShownPart]
    feedback: list[Feedback]


@dataclass
class Turn:
    """A run's messages on this page, or messages that the host posted."""

    run: Run | None
    messages: list[ShownMessage] = field(default_factory=list)
    #: Input that has not become a message.
    unsent: Value | None = None

    @property
    def is_replaced(self) -> bool:
        return self.run.superseded if self.run else self.messages[0].row.superseded

    @property
    def facts(self) -> dict[str, Any]:
        run = self.run
        if run is None:
            return {}
        return {
            "badge": badge(run.status),
            "error": describe(run.error_code) if run.error_code else None,
            "first_token": between(run.started_at, run.first_token_at),
            "took": between(run.started_at, run.finished_at),
            "input_tokens": number(run.input_tokens),
            "output_tokens": number(run.output_tokens),
            "cached_tokens": number(run.cached_tokens),
        }


def current_text(session: Session, part: Part) -> str:
    return part.text if part.open_after is None else events.streamed_text(session.pk, part, session.last_event_id)


def _messages(session: Session) -> QuerySet[Message]:
    return Message.objects.using(sql.alias()).filter(session=session).order_by("position")


def get_page(session: Session, wanted: str | None, position: int | None) -> Page[Message]:
    """Return the page with that number, or else the one that holds a position, or else the last."""
    paginator = Paginator(_messages(session), PAGE_MESSAGES, orphans=PAGE_MESSAGES // 5)
    if wanted is None and position is not None:
        return paginator.get_page(_messages(session).filter(position__lt=position).count() // PAGE_MESSAGES + 1)
    return paginator.get_page(wanted or paginator.num_pages)


def read_turns(session: Session, messages: list[Message]) -> list[Turn]:
    using = sql.alias()
    starts = {f"{name}_start": Left(Cast(name, TextField()), SHOWN_CHARACTERS + 1) for name in LARGE_FIELDS}
    rows = Part.objects.using(using).filter(message__in=messages).defer("search_text", *LARGE_FIELDS)
    parts, feedback = defaultdict(list), defaultdict(list)
    for part in rows.annotate(**starts).select_related("answered_by").order_by("position"):
        parts[part.message_id].append(ShownPart(session, part))
    for rating in Feedback.objects.using(using).filter(message__in=messages).select_related("user").order_by("pk"):
        feedback[rating.message_id].append(rating)
    keys = {message.run_id for message in messages}
    runs = Run.objects.using(using).defer(*LARGE_RUN_FIELDS).select_related("user").in_bulk(keys - {None})
    return [
        Turn(runs.get(key), [ShownMessage(message, parts[message.pk], feedback[message.pk]) for message in group])
        for (key, _), group in groupby(messages, lambda message: (message.run_id, message.superseded))
    ]


def read_unsent(session: Session) -> list[Turn]:
    """Return the newest runs that never started: those in the queue, and those that were stopped there."""
    runs = Run.objects.using(sql.alias()).filter(session=session, started_at=None).select_related("user")
    newest = list(runs.order_by("-first_event_id")[:MAX_UNSENT])
    return [Turn(run, unsent=_show_input(run.input)) for run in reversed(newest)]


def read_steers(session: Session) -> list[Value]:
    """Return the steers that the model has yet to take."""
    steers = Steer.objects.using(sql.alias()).filter(run__session=session, run__finished_at=None, taken=False)
    return [_show_input(steer.input) for steer in steers.order_by("run__first_event_id", "number")[:MAX_UNSENT]]


def _show_input(input: Any) -> Value:
    return show("\n".join(item["text"] if item["type"] == "text" else f"[{item['type']}]" for item in input["content"]))
