"""Our history as UIMessages. What a run adds to its input is one assistant message, with a step per response."""

from collections.abc import Iterable
from typing import Any

from ....protocol.shapes import DataPart, HistoryResult, MessageInfo, PartInfo, RunInfo, ToolCallPart
from ..encoder import OUTCOMES
from ..requests import Json

ANSWER_SUFFIX = ":answer"


def answer_id(run_uid: str) -> str:
    """Return the id of a run's assistant message, which the client needs before the model has said anything."""
    return run_uid + ANSWER_SUFFIX


def answer_metadata(run: RunInfo, last_response_id: str | None) -> Json:
    ending = {"error": run.get("error"), "usage": run.get("usage")} if "finishedAt" in run else {}
    return _present({"runId": run["id"], "status": run["status"], "messageId": last_response_id, **ending})


def needs_closing_step(last_parts: Iterable[PartInfo] | None) -> bool:
    """Whether a run that ended with a response of these parts, or with none, gets an empty last step.

    A message must have a part. And a client posts again, for ever, while the last step has results of its own tools.
    """
    return last_parts is None or any(part.get("client") for part in last_parts)


def ui_messages(page: HistoryResult) -> list[Json]:
    runs = {run["id"]: run for run in page["runSnapshots"]}
    # A running answer is left to the resumed stream, which older clients would append to it.
    if (current := page.get("currentRun")) and current["status"] == "waiting":
        runs[current["id"]] = current
    turns: dict[tuple[str, str], list[MessageInfo]] = {}
    for message in page["messages"]:
        key = ("run", message["runId"]) if "runId" in message else ("posted", message["id"])
        turns.setdefault(key, []).append(message)
    messages = []
    for opening, *rest in turns.values():
        messages.append(plain_message(opening))
        if run := runs.get(opening.get("runId", "")):
            messages.append(_answer(run, rest))
    return messages


def plain_message(message: MessageInfo) -> Json:
    parts = [_input_part(part) for part in message["parts"]]
    return _present({"id": message["id"], "role": message["role"], "parts": parts, "metadata": message.get("metadata")})


def steer_part(message: MessageInfo) -> Json:
    return {"type": "data-steer", "id": message["id"], "data": plain_message(message)}


def data_part(part: DataPart) -> Json:
    data = part["data"]
    if part["kind"] != "source" or not (isinstance(data, dict) and isinstance(data.get("title"), str)):
        return {"type": f"data-{part['kind']}", "id": part["id"], "data": data}
    source = {"sourceId": part["id"], "title": data["title"], "providerMetadata": {"chatkit": data}}
    if isinstance(data.get("url"), str):
        return {"type": "source-url", "url": data["url"], **source}
    return {"type": "source-document", "mediaType": "text/plain", **source}


def outcome(call: ToolCallPart) -> tuple[str, Json] | None:
    """Return the state and the further fields of a call that has ended."""
    if call["state"] == "ok":
        return "output-available", {"output": call.get("result")}
    if call["state"] == "denied":
        return "output-denied", {}
    if call["state"] in ("error", "cancelled"):
        return "output-error", {"errorText": call.get("error", OUTCOMES["cancelled"])}
    return None


def _answer(run: RunInfo, messages: list[MessageInfo]) -> Json:
    parts, last = [], None
    for message in messages:
        if message["role"] == "assistant":
            parts += [{"type": "step-start"}, *map(_answer_part, message["parts"])]
            last = message
        else:
            parts.append(steer_part(message))
    if "finishedAt" in run and needs_closing_step(last["parts"] if last else None):
        parts.append({"type": "step-start"})
    metadata = answer_metadata(run, last["id"] if last else None)
    return {"id": answer_id(run["id"]), "role": "assistant", "parts": parts, "metadata": metadata}


def _input_part(part: PartInfo) -> Json:
    if part["type"] == "media":
        file = {"type": "file", "mediaType": part["mediaType"], "url": part["url"], "filename": part.get("name")}
        return _present(file)
    if part["type"] == "data":
        data = part["data"]
        fields = {name: value for name, value in data.items() if name != "type"} if isinstance(data, dict) else data
        return {"type": f"data-{part['kind']}", "data": fields}
    return {"type": "text", "text": part.get("text")}


def _answer_part(part: PartInfo) -> Json:
    if part["type"] == "tool-call":
        return _tool_part(part)
    if part["type"] == "data":
        return data_part(part)
    named = {"id": part["id"]} if part["type"] == "reasoning" else {}
    return {"type": part["type"], **named, "text": part.get("text"), "state": "done"}


def _tool_part(call: ToolCallPart) -> Json:
    asks = call["state"] == "awaiting-approval"
    state, fields = outcome(call) or ("approval-requested" if asks else "input-available", {})
    if asks or "approval" in call:
        fields["approval"] = {"id": call["id"], **call.get("approval", {})}
    return {
        "type": f"tool-{call['toolName']}",
        "toolCallId": call["id"],
        "state": state,
        "input": call.get("args", {}),
        "providerExecuted": not call.get("client"),
        **fields,
    }


def _present(fields: dict[str, Any]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
