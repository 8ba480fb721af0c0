"""A bumblehive provider for Chat Completions that hands over all the tokens of a tick together.

bumblehive's own builds an object, a timeout and an event for each token, and retries on top of its client's retries.
"""

import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any

from bumblehive.config import ProviderConfig
from bumblehive.protocols import AgentError, ToolCall
from bumblehive.providers.base import ModelProvider, ModelRequest, ModelResponse, ModelStreamCallbacks
from pydantic_core import to_json

from ..exceptions import InvalidInput
from ..observability import records, spans
from ..protocol.values import clean_text, parse
from . import transport
from .chunks import ChunkReader, Piece

logger = logging.getLogger("chatkit_django")

DEFAULT_URL = "https://api.openai.com/v1"
#: After a read this large the model is ahead of us, so we read on without waiting for the tick.
BUSY_READ_BYTES = 16_384
MAX_RETRY_AFTER_SECONDS = 30
PASSING = {"model_rate_limited", "model_unavailable", "model_interrupted"}

OVERFLOW = re.compile(
    r"context.(length|window|size)|maximum context|too many (input )?tokens|(prompt|input|request) is too (long|large)"
    r"|reduce the length|exceeds? (the )?(model'?s? )?(max|limit|token)|range of input length",
    re.IGNORECASE,
)
QUOTA = re.compile(r"insufficient.(quota|balance)|exceeded your current quota|billing", re.IGNORECASE)
# Some providers answer these two with a 400, which must not be blamed on the message. Both are narrow, since a 400 may
# quote the message.
NO_CREDIT = re.compile(r"credit balance is too low|insufficient.(quota|balance)", re.IGNORECASE)
BAD_KEY = re.compile(r"(invalid|incorrect).api.?key|api.?key.(is )?(not valid|invalid|expired)", re.IGNORECASE)


class ChatCompletionsProvider(ModelProvider):
    def __init__(self, config: ProviderConfig, pace: Callable[[], Awaitable[None]] | None = None) -> None:
        self._url = f"{(config.base_url or DEFAULT_URL).rstrip('/')}/chat/completions"
        self._key = config.api_key
        self._pace = pace
        self._ask_for_usage = True

    async def generate(self, request: ModelRequest) -> ModelResponse:
        return await self.generate_stream(request)

    async def generate_stream(
        self, request: ModelRequest, *, callbacks: ModelStreamCallbacks | None = None
    ) -> ModelResponse:
        with spans.model_call(request.model, self._url):
            response = await self._ask(request, callbacks)
            spans.note_response(response.finish_reason, response.usage)
            return response

    async def _ask(self, request: ModelRequest, callbacks: ModelStreamCallbacks | None) -> ModelResponse:
        reader, text = ChunkReader(), []

        async def show(piece: Piece) -> None:
            if callbacks is None:
                text.append(piece.text if piece.type == "text" else "")
            elif piece.type == "text" and callbacks.on_content_delta:
                await callbacks.on_content_delta(piece.text)
            elif piece.type == "reasoning" and callbacks.on_reasoning_delta:
                await callbacks.on_reasoning_delta(piece.text)
            elif piece.type == "tool-call" and callbacks.on_tool_call_delta:
                await callbacks.on_tool_call_delta({"name": piece.text})

        try:
            async with transport.post(self._url, self._key, self._body(request)) as reply:
                if reply.status == 200:
                    await self._read(reply, reader, show)
                    return self._response(reader, "".join(text))
                body = (await reply.read())[:10_000].decode(errors="replace")
        except TimeoutError:
            return self._failure("model_timeout", "no data")
        except ConnectionError as error:
            if reader.finish_reason:  # Only the usage is missing.
                return self._response(reader, "".join(text))
            return self._failure("model_interrupted" if reader.has_output else "model_unavailable", str(error))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            return self._failure("model_invalid_response", type(error).__name__)
        if self._ask_for_usage and reply.status in (400, 422) and "stream_options" in body:
            self._ask_for_usage = False
            return await self._ask(request, callbacks)
        wait = reply.headers.get("Retry-After", "")
        return self._failure(_classify(reply.status, body), f"HTTP {reply.status}", _seconds(wait), said=body)

    def _body(self, request: ModelRequest) -> bytes:
        body: dict[str, Any] = {"model": request.model, "messages": request.messages, "stream": True}
        if self._ask_for_usage:
            body["stream_options"] = {"include_usage": True}
        if request.tools:
            body["tools"] = request.tools
        if generation := request.generation:
            for name in ("max_completion_tokens", "temperature", "reasoning_effort"):
                if (value := getattr(generation, name)) is not None:
                    body[name] = value
            body |= generation.extra_body or {}
        return to_json(body)

    async def _read(
        self, reply: transport.Reply, reader: ChunkReader, show: Callable[[Piece], Awaitable[None]]
    ) -> None:
        streaming = False
        while True:
            data = await reply.read()
            for piece in reader.feed(data):
                await show(piece)
            if not data or reader.error or reader.done:
                return
            if streaming and self._pace and not reader.finish_reason and len(data) < BUSY_READ_BYTES:
                await reply.rest(self._pace())
            streaming = reader.has_output

    def _response(self, reader: ChunkReader, text: str) -> ModelResponse:
        if reader.error:
            code = _classify(400 if OVERFLOW.search(reader.error) else 500, reader.error)
            return self._failure(code, "an error in the stream", said=reader.error)
        if not (reader.finish_reason or reader.done):
            return self._failure("model_interrupted" if reader.has_output else "model_empty", "the stream ended early")
        if reader.finish_reason in ("length", "content_filter"):
            return ModelResponse(text, finish_reason=reader.finish_reason, usage=_usage(reader.usage))
        calls = []
        for call in reader.calls:
            try:
                arguments = parse("".join(call.arguments).strip() or "{}")
            except InvalidInput:
                arguments = None
            if not isinstance(arguments, dict):
                return self._failure("model_invalid_response", "tool arguments are not a JSON object")
            calls.append(ToolCall(clean_text(call.id[:256]), call.name, arguments))
        return ModelResponse(text, calls, "tool_calls" if calls else "stop", _usage(reader.usage))

    def _failure(self, code: str, detail: str, retry_after: float | None = None, said: str = "") -> ModelResponse:
        if said:
            # Providers quote the key, and the messages, in their errors.
            detail += " " + records.quote(said.replace(self._key, "[key]") if self._key else said)
        logger.warning("A model request failed with %s: %s", code, detail)
        spans.note_failure(code)
        again = code in PASSING and (retry_after or 0) <= MAX_RETRY_AFTER_SECONDS
        return ModelResponse(None, finish_reason="error", error=AgentError(code, code, again), retry_after=retry_after)


def _classify(status: int, body: str) -> str:
    if status == 413 or (status in (400, 422) and OVERFLOW.search(body)):
        return "context_overflow"
    if status == 402 or (status == 429 and QUOTA.search(body)) or (status == 400 and NO_CREDIT.search(body)):
        return "model_quota"
    if status == 400 and BAD_KEY.search(body):
        return "model_auth"
    known = {401: "model_auth", 403: "model_auth", 404: "model_not_found", 429: "model_rate_limited"}
    return known.get(status) or ("model_refused" if 400 <= status < 500 and status != 408 else "model_unavailable")


def _seconds(header: str) -> float | None:
    return float(header) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", header) else None


def _usage(reported: Any) -> dict[str, int]:
    if not isinstance(reported, dict):
        return {}
    details = reported.get("prompt_tokens_details")
    counts = {**reported, "cached_tokens": details.get("cached_tokens") if isinstance(details, dict) else None}
    return {name: count for name, count in counts.items() if type(count) is int and 0 <= count < 2**31}
