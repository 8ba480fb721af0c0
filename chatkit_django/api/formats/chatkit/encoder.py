"""Each event of a run as one Chat Completions chunk, so that a frame's id is an eventId to resume from."""

import time
from collections.abc import Sequence
from typing import Any

from ....models import Run
from ....protocol.events import TERMINAL, Entry
from ....protocol.shapes import Error, MessageInfo, PartInfo, RunError, RunInfo, ToolCallPart
from ....protocol.values import dumps
from ....subscriptions import Subscription
from ...sse import Encoder
from ..answers import calls_in_state
from ..encoder import finish_reason, frame, notice_error
from ..requests import Json

FIELDS = {"text": "content", "reasoning": "reasoning_content"}
#: The events that can be a run's first.
OPENING = ("run.queued", "history.replaced", "run.started")
DONE = "data: [DONE]\n\n"


def error_body(error: Error | RunError, status: int = 500) -> Json:
    return {"error": {**error, "type": "invalid_request_error" if status < 500 else "server_error"}}


class Response:
    """The model response that a run is at."""

    def __init__(self, message: MessageInfo) -> None:
        self.id, self.run_id = message["id"], message.get("runId")
        self.finish_reason = "stop"
        #: The key in a chunk's `delta` for each part that deltas may add to.
        self.fields: dict[str, str] = {}
        self.calls: dict[str, ToolCallPart] = {}
        #: A message comes again only when it is complete, so any text that follows is a repeat.
        self.complete = False

    def add(self, parts: Sequence[PartInfo]) -> dict[str, str]:
        """Note parts, and return the delta for their text."""
        delta: dict[str, str] = {}
        for part in parts:
            if part["type"] == "tool-call":
                self.calls[part["id"]] = part
            elif (part["type"] == "text" or part["type"] == "reasoning") and not self.complete:
                field = self.fields[part["id"]] = FIELDS[part["type"]]
                delta[field] = delta.get(field, "") + part["text"]
        return delta


class ChunkEncoder(Encoder):
    def __init__(self, subscription: Subscription, *, active: Run | None, current: MessageInfo | None) -> None:
        """`current` is the last model response that began before the cursor, and `active` the session's active run."""
        session, self._run = subscription.session, subscription.run
        # What stands in for a run's pruned events has none of the opening ones.
        self._from_start = self._run is not None and subscription.cursor < self._run.first_event_id
        self._constants = {"object": "chat.completion.chunk", "created": int(time.time()), "model": session.agent}
        self._opened: set[str] = set()
        # An old request for results is not made again if it has been met, or the app would run its tools twice.
        self._present = session.last_event_id
        self._awaited = set(calls_in_state(active, "awaiting-result") if active else ())
        self._asked: set[str] = set()
        self._response: Response | None = None
        if current:
            self._put_message(current)

    def open(self) -> str:
        return self.keep_alive()

    def keep_alive(self) -> str:
        # After an `id:` line, OpenAI's own parser takes a comment and a blank line for an empty event.
        return ": keep-alive\n"

    def encode(self, entries: Sequence[Entry]) -> str:
        frames = []
        for entry in entries:
            if self.done:
                break
            if entry.run_id:
                frames.append(
                    f'id: {entry.number}\ndata: {dumps(self._chunk(entry))[:-1]},"chatkit":{entry.body}}}\n\n'
                )
            elif not entry.number:
                event = entry.decode()
                frames.append(frame({**error_body(notice_error(event)), "chatkit": event}))
                self.done = True
        return "".join(frames) + DONE * self.done

    def _chunk(self, entry: Entry) -> Json:
        event = entry.decode()
        chunk: Json = {"id": entry.run_id, **self._constants, "run_id": entry.run_id, "choices": []}
        if (self._from_start or entry.type in OPENING) and entry.run_id not in self._opened:
            self._opened.add(entry.run_id)
            chunk["type"] = "run.started"
        if entry.type == "message" and event["message"]["role"] == "assistant":
            chunk["choices"] = self._put_message(event["message"])
        response = self._response if self._response and self._response.run_id == entry.run_id else None
        if response:
            chunk["id"] = response.id
        if entry.type == "delta":
            if response and (field := response.fields.get(event["partId"])):
                chunk["choices"] = _choices({field: event["text"]})
        elif entry.type == "part":
            if response and event["messageId"] == response.id and (delta := response.add([event["part"]])):
                chunk["choices"] = _choices(delta)
        elif entry.type == "phase" and event["phase"] == "waiting" and response:
            chunk["choices"] = self._ask(response, is_old=entry.number <= self._present)
        elif entry.type in TERMINAL:
            self._opened.discard(entry.run_id)
            self.done = self._run is not None
            chunk |= _ending(event["run"], response.finish_reason if response else "stop")
        return chunk

    def _put_message(self, message: MessageInfo) -> list[Json]:
        choices = []
        if self._response and self._response.id == message["id"]:
            self._response.complete, self._response.fields = True, {}
        else:
            self._response, self._asked = Response(message), set()
            choices = _choices({"role": "assistant", **self._response.add(message["parts"])})
        self._response.finish_reason = finish_reason(message)
        return choices

    def _ask(self, response: Response, *, is_old: bool) -> list[Json]:
        """Hand the app the calls that are its to run. Those that the server runs never appear as `tool_calls`."""
        waiting = (call for call in response.calls.values() if call["state"] == "awaiting-result")
        calls = [
            call for call in waiting if call["id"] not in self._asked and (call["id"] in self._awaited or not is_old)
        ]
        if not calls:
            return []
        self._asked.update(call["id"] for call in calls)
        self.done = self._run is not None
        return _choices({"tool_calls": [_tool_call(index, call) for index, call in enumerate(calls)]}, "tool_calls")


def _choices(delta: dict[str, Any], finish_reason: str | None = None) -> list[Json]:
    return [{"index": 0, "delta": delta, "finish_reason": finish_reason}]


def _tool_call(index: int, call: ToolCallPart) -> Json:
    function = {"name": call["toolName"], "arguments": dumps(call.get("args", {}))}
    return {"index": index, "id": call["id"], "type": "function", "function": function}


def _ending(run: RunInfo, reason: str) -> Json:
    # A failure has no finish_reason, which a reader would take for success.
    ending: Json = error_body(run["error"]) if "error" in run else {"choices": _choices({}, reason)}
    if usage := run.get("usage"):
        ending["usage"] = {
            "prompt_tokens": usage["inputTokens"],
            "completion_tokens": usage["outputTokens"],
            "total_tokens": usage["totalTokens"],
        }
    return {**ending, "status": run["status"]}
