"""A model that says what it is told to, in the bytes of the Chat Completions API."""

import asyncio
import json
import re
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, TypedDict, cast

Json = dict[str, Any]

SCRIPT = re.compile(r"\[\[ (\[.*?\]) \]\]", re.DOTALL)


class Step(TypedDict, total=False):
    """One model response. Its content comes in the order of these keys."""

    #: Answer with this HTTP error instead. "$KEY" in the body stands for the caller's key.
    status: int
    body: str
    headers: dict[str, str]
    #: Give the error only this many times, and then the rest of the step.
    times: int
    #: Answer that the context is too long if the request has more bytes than this.
    window: int
    #: Seconds before the first chunk, and between deltas.
    wait: float
    pause: float
    reasoning: list[str]
    text: list[str]
    #: Send `text` this many times over.
    repeat: int
    #: That many more deltas: "w0 ", "w1 " and so on.
    words: int
    #: Each with `name`, `args` (an object, or raw text) and optionally `id`.
    calls: list[Json]
    #: Seconds before the end.
    linger: float
    #: A finish_reason; or "cut" to drop the connection, or "none" to end without one.
    finish: str


def call(name: str, /, **args: Any) -> Step:
    """Return a step that calls one tool."""
    return {"calls": [{"name": name, "args": args}]}


def script(*steps: Step | str) -> str:
    """Return text that, in a user's message, makes the model answer that turn with these steps."""
    return f"[[ {json.dumps([_as_step(step) for step in steps])} ]]"


def _as_step(step: Step | str) -> Step:
    return {"text": re.findall(r"\s*\S+\s*|\s+", step)} if isinstance(step, str) else step


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(block.get("text", "") for block in content)


@dataclass
class Request:
    body: Json
    key: str
    #: "streaming", then "done", or "dropped" if the caller left first.
    state: str = "streaming"
    ended: float | None = None


@dataclass
class Reply:
    status: int
    headers: Mapping[str, str]
    chunks: AsyncGenerator[bytes, None]

    async def read(self) -> bytes:
        return await anext(self.chunks, b"")

    async def rest(self, until: Awaitable[None]) -> None:
        """Go straight on: no socket gathers tokens here, so each would wait a tick of its own."""


class ScriptedModel:
    """Answers with the steps given to `will`, or by a `script` in the newest user message, or by `fallback`."""

    def __init__(self, fallback: Callable[[list[Json]], Step | str] = lambda messages: "ok") -> None:
        self.requests: deque[Request] = deque(maxlen=5000)
        self._fallback = fallback
        self._steps: deque[Step] = deque()
        self._ids = count()

    def will(self, *steps: Step | str) -> None:
        """Queue the next responses. A string is a plain answer."""
        self._steps.extend(map(_as_step, steps))

    def reply(self, raw: bytes, key: str) -> Reply:
        request = Request(json.loads(raw), key)
        step = self._next_step(request.body["messages"])
        tries = sum(earlier.body == request.body for earlier in self.requests) if "times" in step else 0
        self.requests.append(request)
        if problem := find_problem(request.body["messages"]):
            step = {"status": 400, "body": f"Malformed request: {problem}"}
        elif len(raw) > step.get("window", len(raw)):
            step = {"status": 400, "body": "This model's maximum context length was exceeded."}
        if "status" in step and tries < step.get("times", 1):
            return Reply(step["status"], step.get("headers", {}), self._error(step, request))
        return Reply(200, {"Content-Type": "text/event-stream"}, self._stream(step, request))

    @asynccontextmanager
    async def post(self, url: str, key: str | None, body: bytes) -> AsyncIterator[Reply]:
        """Stand in for the runner's HTTP transport."""
        reply = self.reply(body, key or "")
        try:
            yield reply
        finally:
            await reply.chunks.aclose()

    def _next_step(self, messages: list[Json]) -> Step:
        if self._steps:
            return self._steps.popleft()
        answered = 0
        for message in reversed(messages):
            answered += message["role"] == "assistant"
            if message["role"] == "user":
                # A turn that got no answer is joined to the next, whose script is then the last.
                found = SCRIPT.findall(text_of(message).rpartition("\n\n")[2])
                steps = json.loads(found[-1]) if found else []
                if answered < len(steps):
                    return cast(Step, steps[answered])
                break
        return _as_step(self._fallback(messages))

    async def _error(self, step: Step, request: Request) -> AsyncGenerator[bytes, None]:
        request.state, request.ended = "done", time.monotonic()
        yield json.dumps({"error": {"message": step.get("body", "scripted").replace("$KEY", request.key)}}).encode()

    async def _stream(self, step: Step, request: Request) -> AsyncGenerator[bytes, None]:
        def chunk(delta: Json, finish: str | None = None) -> bytes:
            return _frame({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

        deltas = [{"reasoning_content": piece} for piece in step.get("reasoning", [])]
        deltas += [{"content": piece} for piece in step.get("text", []) * step.get("repeat", 1)]
        deltas += [{"content": f"w{index} "} for index in range(step.get("words", 0))]
        try:
            await asyncio.sleep(step.get("wait", 0))
            for delta in [*deltas, *self._call_deltas(step)]:
                yield chunk(delta)
                await asyncio.sleep(step.get("pause", 0))
            await asyncio.sleep(step.get("linger", 0))
            finish = step.get("finish") or ("tool_calls" if step.get("calls") else "stop")
            if finish == "cut":
                raise ConnectionError
            request.state = "done"
            if finish != "none":
                usage = {"prompt_tokens": 10, "completion_tokens": len(deltas), "total_tokens": 10 + len(deltas)}
                yield chunk({}, finish) + _frame({"choices": [], "usage": usage}) + b"data: [DONE]\n\n"
        finally:
            request.state, request.ended = "done" if request.state == "done" else "dropped", time.monotonic()

    def _call_deltas(self, step: Step) -> list[Json]:
        deltas: list[Json] = []
        for index, each in enumerate(step.get("calls", [])):
            args = each["args"] if isinstance(each["args"], str) else json.dumps(each["args"])
            id = each.get("id", f"scripted_{next(self._ids)}")
            head = {"index": index, "id": id, "type": "function", "function": {"name": each["name"], "arguments": ""}}
            halves = (args[: len(args) // 2], args[len(args) // 2 :])
            rest = [{"index": index, "function": {"arguments": half}} for half in halves]
            deltas += [{"tool_calls": [fragment]} for fragment in (head, *rest)]
        return deltas


def _frame(chunk: Json) -> bytes:
    return f"data: {json.dumps({'id': 'scripted', 'object': 'chat.completion.chunk', **chunk})}\n\n".encode()


def find_problem(messages: list[Json]) -> str | None:
    """Return why a strict provider would refuse these messages, if it would."""
    seen: set[str] = set()
    awaited: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if not awaited or awaited.pop(0) != message["tool_call_id"]:
                return "a tool result has no call"
        elif awaited:
            return "a tool call has no result"
        for each in message.get("tool_calls", ()):
            if not each["id"] or each["id"] in seen or not isinstance(json.loads(each["function"]["arguments"]), dict):
                return "a tool call has a repeated id, or arguments that are not an object"
            seen.add(each["id"])
            awaited.append(each["id"])
        if not (message.get("content") or message.get("tool_calls")):
            return "a message is empty"
    return "there is nothing to answer" if awaited or messages[-1]["role"] == "assistant" else None
