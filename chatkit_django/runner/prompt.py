"""The model's view of a session, built from our rows. Whatever they hold, the request is well formed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from ..models import Run
from ..protocol.values import dumps, loads
from ..runs.usage import BYTES_PER_TOKEN
from ..store import sql
from ..store.history import END
from .media import IMAGE_TOKENS, describe_files

PAGE_MESSAGES = 400
PAGE_BYTES = 4_000_000
#: What a message costs beyond its content.
MESSAGE_BYTES = 16
#: Of the window, what one turn's files may take. The rest is for the turns that go on to discuss them.
FILES_SHARE = 0.75

WITHHELD = "[Left out: the provider refused a request that held this.]"
ELIDED = "[Left out: this result no longer fits.]"

_PAGE = """
SELECT m.position, m.later + m.size, m.role, m.opens_turn, m.withheld, p.type, p.text,
       p.data, p.uid, p.provider_call_id, p.tool_name, p.state, p.args, substr(p.result, 1, %s), p.error, p.reason
FROM (
    SELECT *, SUM(size) OVER (ORDER BY position DESC ROWS UNBOUNDED PRECEDING) - size AS later FROM (
        SELECT id, position, role, opens_turn, withheld, size FROM {Message}
        WHERE session_id = %s AND superseded = false AND position < %s ORDER BY position DESC LIMIT %s
    ) AS newest
) AS m LEFT JOIN {Part} AS p ON p.message_id = m.id
WHERE m.later < %s ORDER BY m.position DESC, p.position
"""


class Row(NamedTuple):
    position: int
    #: The bytes of this message and of the later ones on its page.
    reach: int
    role: str
    opens_turn: bool
    withheld: bool
    type: str | None
    text: str
    data: str
    uid: str
    provider_call_id: str
    tool_name: str
    state: str
    args: str | None
    result: str | None
    error: str
    reason: str


@dataclass
class Prompt:
    """Chat Completions messages, oldest first, and about how many bytes they count for."""

    messages: list[dict[str, Any]] = field(default_factory=list)
    size: int = 0
    #: The smallest budget that would still give a prompt.
    least: int = 0
    #: How much of the size is the text of files, which shrinks with the budget.
    spare: int = 0


def build(run: Run, budget: int, max_result_characters: int) -> Prompt | None:
    """Return the run's own turn and as many whole turns before it as fit, or None if not even its own does."""
    turns = _turns(run, budget, max_result_characters)
    own = next(turns)
    least = own.size - own.spare
    # A long turn gives up its tool results, oldest first.
    for message in own.messages[:-1]:
        if message["role"] == "tool" and (saving := _size(message["content"]) - len(ELIDED)) > 0:
            least -= saving
            if own.size > budget:
                own.size -= saving
                message["content"] = ELIDED
    if own.size > budget:
        return None
    kept, size = [own], own.size
    for turn in turns:
        if size + turn.size > budget:
            break
        kept.append(turn)
        size += turn.size
    return Prompt(_repair([message for turn in reversed(kept) for message in turn.messages]), size, least)


def _turns(run: Run, budget: int, max_result_characters: int) -> Iterator[Prompt]:
    """Give the session's turns, newest first. Pages are read as they are needed, so what is left out costs nothing."""
    turn, before = Prompt(), END
    while True:
        # Room for escapes, of which a character has at most six.
        rows = sql.execute(_PAGE, max_result_characters * 6, run.session_id, before, PAGE_MESSAGES, PAGE_BYTES)
        page = [list(map(Row._make, group)) for _, group in groupby(rows, itemgetter(0))]
        for parts in page:
            head = parts[0]
            before = head.position
            if head.role == "assistant":
                messages = _assistant_messages(parts, max_result_characters)
            else:
                messages = _input_messages(parts, budget, turn)
            turn.messages[:0] = messages
            turn.size += sum(map(_message_size, messages))
            if head.opens_turn and before <= (run.position or 0):
                yield turn
                turn = Prompt()
        if not page or (len(page) < PAGE_MESSAGES and page[-1][0].reach < PAGE_BYTES):
            break
    yield turn


def _input_messages(parts: list[Row], budget: int, turn: Prompt) -> list[dict[str, Any]]:
    head = parts[0]
    if head.withheld:
        return [{"role": head.role, "content": WITHHELD}]
    items: list[Any] = []
    if media := [loads(part.data) for part in parts if part.type == "media"]:
        typed = sum(_size(part.text) + _size(part.data) for part in parts)
        room = int((budget - typed) * FILES_SHARE) - turn.spare
        # A steer leaves half for the messages before it, which are read after it.
        files = describe_files(media, room if head.opens_turn else room // 2)
        turn.spare += files.spare
    for part in parts:
        if part.type == "media":
            file = loads(part.data)
            # A file may be placed several times, and is given once.
            items += files.items.pop(file["attachmentId"], [f"[Attached file: {file['name']}, as above]"])
        elif part.type:
            items.append(part.text if part.type == "text" else part.data)
    if all(type(item) is str for item in items):
        return [{"role": head.role, "content": "\n".join(items)}]
    return [{"role": head.role, "content": [block for item in items for block in _blocks(item)]}]


def _blocks(content: Any) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content.strip() else []
    return content if isinstance(content, list) else [content]


def _assistant_messages(parts: list[Row], max_result_characters: int) -> list[dict[str, Any]]:
    withheld = parts[0].withheld
    text = "".join([part.text for part in parts if part.type == "text"])
    # A call without arguments was cut off in mid-stream, and never happened.
    calls = [part for part in parts if part.args is not None]
    if withheld:
        # That a call was made has to stay, or the model would make it again.
        return [{"role": "assistant", "content": " ".join([WITHHELD, *(_summary(call) for call in calls)])}]
    if not calls:
        return [{"role": "assistant", "content": text}] if text.strip() else []
    message: dict[str, Any] = {"role": "assistant", "content": text if text.strip() else None, "tool_calls": []}
    if reasoning := "".join(part.text for part in parts if part.type == "reasoning"):
        message["reasoning_content"] = reasoning
    results = []
    for call in calls:
        id, name = call.provider_call_id or call.uid[:37], _tool_name(call)
        message["tool_calls"].append({"id": id, "type": "function", "function": {"name": name, "arguments": call.args}})
        results.append({"role": "tool", "tool_call_id": id, "content": _outcome(call, max_result_characters)})
    return [message, *results]


def _tool_name(call: Row) -> str:
    # The model may have made up a name that providers do not accept.
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.tool_name)[:64]


def _summary(call: Row) -> str:
    return f"[The call to {_tool_name(call)} ended as: {call.state}.]"


def _outcome(call: Row, limit: int) -> str:
    if call.state == "denied":
        return "The user denied this call." + (f" Their reason: {call.reason}" if call.reason else "")
    if call.state == "error":
        return f"Error: {call.error}" + (f" {call.result[:limit]}" if call.result else "")
    if call.state != "ok":
        return call.error or "This call was cancelled before it ran."
    text = call.result or "null"
    if text.startswith('"') and len(text) < limit * 6:
        text = loads(text) or '""'
    return text if len(text) <= limit else f"{text[:limit]}\n[The rest of this result is left out.]"


def _size(content: Any) -> int:
    if type(content) is str:
        return len(content) if content.isascii() else len(content.encode())
    return sum(_size(block["text"]) if "text" in block else IMAGE_TOKENS * BYTES_PER_TOKEN for block in content or ())


def _message_size(message: dict[str, Any]) -> int:
    size = MESSAGE_BYTES + _size(message["content"])
    if "tool_calls" in message:
        size += _size(dumps(message["tool_calls"])) + _size(message.get("reasoning_content"))
    return size


def _repair(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Make call ids unique, make roles alternate, and end on something for the model to answer."""
    repaired: list[dict[str, Any]] = []
    used: set[str] = set()
    for index, message in enumerate(messages):
        for offset, call in enumerate(message.get("tool_calls", ()), 1):
            if call["id"] in used:
                unused = next(id for number in count(len(used)) if (id := f"call{number:05d}") not in used)
                call["id"] = messages[index + offset]["tool_call_id"] = unused
            used.add(call["id"])
        if repaired and repaired[-1]["role"] == message["role"] != "tool":
            message["content"] = _join(repaired.pop()["content"], message["content"])
        repaired.append(message)
    # After a crash the turn ends in a half-written answer, which the model gives again.
    while repaired and repaired[-1]["role"] == "assistant":
        repaired.pop()
    return repaired


def _join(first: Any, second: Any) -> Any:
    if isinstance(first, list) or isinstance(second, list):
        return _blocks(first) + _blocks(second or "")
    return f"{first}\n\n{second}" if second else first
