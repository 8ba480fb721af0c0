"""Events as they are stored and sent: encoded once, by their writer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..exceptions import InvalidInput
from .shapes import MessageInfo, PartInfo
from .values import dumps, loads, size_of

TERMINAL = frozenset({"completed", "failed", "interrupted"})

# JSON spends at most six bytes on a character, so these keep every event well below 1 MiB.
MAX_TEXT_CHARACTERS = 64_000
MAX_MESSAGE_BYTES = 512_000

#: An event that has no id yet: its type and its own fields.
Change = tuple[str, dict[str, Any]]


class Entry(NamedTuple):
    """An encoded event, with what is needed to route it."""

    number: int  # Its eventId; 0 for the notices that end a stream.
    run_id: str
    type: str
    body: str

    def decode(self) -> dict[str, Any]:
        event: dict[str, Any] = loads(self.body)
        return event


def encode(number: int, session_id: str, run_id: str, type: str, fields: dict[str, Any]) -> Entry:
    event = {"type": type, "eventId": str(number), "sessionId": session_id}
    if run_id:
        event["runId"] = run_id
    return Entry(number, run_id, type, dumps(event | fields))


def notice(type: str, session_id: str, **fields: Any) -> Entry:
    """Return a `reset`, `session.deleted` or `error`. These are never stored."""
    return Entry(0, "", type, dumps({"type": type, "sessionId": session_id, **fields}))


def parse_event_id(value: object, field: str = "after") -> int:
    text = str(value) if type(value) is int else value
    if not (isinstance(text, str) and text.isascii() and text.isdigit() and len(text) <= 18):
        raise InvalidInput(field, "not an eventId (a history cursor cannot resume a stream)")
    return int(text)


def delta_changes(message_id: str, part_id: str, text: str) -> Iterator[Change]:
    for start in range(0, len(text), MAX_TEXT_CHARACTERS):
        yield "delta", {"messageId": message_id, "partId": part_id, "text": text[start : start + MAX_TEXT_CHARACTERS]}


def part_changes(message_id: str, part: PartInfo) -> Iterator[Change]:
    if part["type"] == "text" or part["type"] == "reasoning":
        yield "part", {"messageId": message_id, "part": {**part, "text": part["text"][:MAX_TEXT_CHARACTERS]}}
        yield from delta_changes(message_id, part["id"], part["text"][MAX_TEXT_CHARACTERS:])
    else:
        yield "part", {"messageId": message_id, "part": part}


def message_changes(message: MessageInfo) -> Iterator[Change]:
    if size_of(message) <= MAX_MESSAGE_BYTES:
        yield "message", {"message": message}
        return
    yield "message", {"message": {**message, "parts": []}}
    for part in message["parts"]:
        yield from part_changes(message["id"], part)
