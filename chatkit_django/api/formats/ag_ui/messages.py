"""Our history as AG-UI messages. These have no parts, so each text, reasoning, result and datum is a message."""

from collections.abc import Iterable, Iterator

from ....models import Part
from ....protocol.shapes import DataPart, MediaPart, MessageInfo, ToolCallPart
from ....protocol.values import dumps
from ..encoder import OUTCOMES
from ..requests import Json


def agent_messages(messages: Iterable[MessageInfo]) -> list[Json]:
    """Convert messages that `as_they_happened` has put in order."""
    return [each for message in messages for each in _convert(message)]


def text_of(message: MessageInfo) -> str:
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")


def arguments(call: ToolCallPart) -> str:
    return dumps(call.get("args", {}))


def result_message(call: ToolCallPart) -> Json:
    """Return the result of a settled call. One that clients may not see is empty."""
    message: Json = {"id": f"{call['id']}:result", "role": "tool", "toolCallId": call["id"]}
    if call["state"] == "ok":
        result = call.get("result", "")
        return message | {"content": result if isinstance(result, str) else dumps(result)}
    # The event for a result has no field for an error.
    return message | {"content": call.get("error") or OUTCOMES[call["state"]], "metadata": {"state": call["state"]}}


def activity_message(message_id: str, part: DataPart) -> Json:
    content = part["data"] if isinstance(part["data"], dict) else {"value": part["data"]}
    # A tool may give the same id to a part in each run.
    return {"id": f"{message_id}:{part['id']}", "role": "activity", "activityType": part["kind"], "content": content}


def _convert(message: MessageInfo) -> Iterator[Json]:
    parts = message["parts"]
    if message["role"] == "user":
        yield _user_message(message)
        return
    if "runId" not in message:
        yield {"id": message["id"], "role": message["role"], "content": text_of(message)}
    else:
        for part in parts:
            if part["type"] == "text" or part["type"] == "reasoning":
                role = "assistant" if part["type"] == "text" else "reasoning"
                yield {"id": part["id"], "role": role, "content": part["text"]}
    calls = [
        part for part in parts if part["type"] == "tool-call" and part["state"] not in ("streaming", *Part.SETTLED)
    ]
    if calls:
        yield {"id": message["id"], "role": "assistant", "toolCalls": list(map(_tool_call, calls))}
    for part in parts:
        if part["type"] == "data":
            yield activity_message(message["id"], part)
        elif part["type"] == "tool-call" and part["state"] in Part.SETTLED:
            yield result_message(part)


def _user_message(message: MessageInfo) -> Json:
    content = [
        _file(part) if part["type"] == "media" else {"type": "text", "text": part["text"]}
        for part in message["parts"]
        if part["type"] == "media" or part["type"] == "text"
    ]
    plain = len(content) == 1 and content[0]["type"] == "text"
    return {"id": message["id"], "role": "user", "content": content[0]["text"] if plain else content}


def _file(part: MediaPart) -> Json:
    return {
        "type": "image" if part["mediaType"].startswith("image/") else "document",
        "source": {"type": "url", "value": part["url"], "mimeType": part["mediaType"]},
        "metadata": {"filename": part.get("name", "")},
    }


def _tool_call(call: ToolCallPart) -> Json:
    return {"id": call["id"], "type": "function", "function": {"name": call["toolName"], "arguments": arguments(call)}}
