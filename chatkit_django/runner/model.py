"""One step of a run, as bumblehive's loop sees it: a provider whose requests come from, and go to, the database."""

from dataclasses import replace
from functools import partial
from typing import Any

from bumblehive import BumblehiveConfig
from bumblehive.providers.base import ModelProvider, ModelRequest, ModelResponse, ModelStreamCallbacks, RetryConfig

from ..conf import get_settings
from ..protocol.values import size_of
from ..runs import lifecycle, responses
from ..runs.transcript import new_uid
from ..runs.usage import BYTES_PER_TOKEN, Tokens, estimate_tokens
from ..store import threads
from . import prompt
from .media import load_images
from .provider import ChatCompletionsProvider
from .recorder import Delta, Recorder
from .sender import RunFailure, Sender
from .toolbox import Toolbox
from .writer import Writer

CONTEXT_WINDOW_TOKENS = 128_000
ANSWER_TOKENS = 4096
MAX_RESULT_CHARACTERS = 20_000
#: The only layer of retries. bumblehive makes none once something has been shown.
RETRY = RetryConfig(max_retries=3, retry_delays=(0.25, 1, 2))


class Response:
    """Stores a model response as it streams."""

    def __init__(self, recorder: Recorder, writer: Writer) -> None:
        self._recorder, self._writer = recorder, writer
        self.message_uid = new_uid("msg")
        self.has_output = False
        self._open: tuple[str, str] | None = None
        self.callbacks = ModelStreamCallbacks(
            on_content_delta=partial(self._add_text, "text"),
            on_reasoning_delta=partial(self._add_text, "reasoning"),
            on_tool_call_delta=self._add_call,
        )

    async def _add_text(self, type: str, text: str) -> None:
        if self._open and self._open[0] == type:
            self._writer.add(self._recorder, Delta(self.message_uid, self._open[1], text))
        else:
            self._open, self.has_output = (type, new_uid("part")), True
            self._recorder.submit(responses.open_text, self.message_uid, self._open[1], type, text)

    async def _add_call(self, call: dict[str, Any]) -> None:
        self._open, self.has_output = None, True
        self._recorder.submit(responses.open_call, self.message_uid, call["name"])


class StoredModel(ModelProvider):
    def __init__(
        self,
        recorder: Recorder,
        writer: Writer,
        sender: Sender,
        toolbox: Toolbox,
        config: BumblehiveConfig,
        system: str,
    ) -> None:
        self._recorder, self._writer, self._sender, self._toolbox = recorder, writer, sender, toolbox
        self._config = config
        self._system = [{"role": "system", "content": system}] if system else []
        self._provider = ChatCompletionsProvider(config.provider, pace=writer.next_tick)
        window = config.runtime.context_window_tokens or CONTEXT_WINDOW_TOKENS
        answer = config.generation.max_completion_tokens or min(ANSWER_TOKENS, window // 4)
        self._budget = (window - answer) * BYTES_PER_TOKEN

    async def generate(self, request: ModelRequest) -> ModelResponse:
        """Make one model request and store its response. If that ends the run, this never returns."""
        recorder = self._recorder
        if recorder.run.steps >= (self._config.runtime.max_iterations or get_settings().MAX_STEPS):
            raise RunFailure("step_limit")
        await self._sender.recheck()
        answers_input = recorder.run.first_token_at is None or recorder.run.pending_steers > 0
        if recorder.run.pending_steers:
            await recorder.submit(lifecycle.take_steers)
        shown = Response(recorder, self._writer)
        response = await self._request(replace(request, tools=await self._toolbox.definitions()), shown)
        if response.error:
            raise RunFailure(response.error.code)
        # After a tool's result, saying nothing more is an answer.
        if answers_input and not shown.has_output and response.finish_reason == "stop":
            raise RunFailure("model_empty")
        if response.tool_calls:
            await self._sender.recheck()
        verdicts = [await self._toolbox.classify(call) for call in response.tool_calls]
        tokens = reported_tokens(response.usage)
        await recorder.submit(responses.close, shown.message_uid, verdicts, response.finish_reason, tokens)
        return response

    async def generate_with_retry(self, request: ModelRequest, *, retry: RetryConfig | None = None) -> ModelResponse:
        # Retries belong around the HTTP request inside a step, not around what the step stores.
        return await self.generate(request)

    async def _request(self, request: ModelRequest, shown: Response) -> ModelResponse:
        """Ask the model, with fewer old turns each time that it says that there are too many."""
        fixed = size_of([self._system, request.tools])
        limit = self._config.runtime.max_tool_result_chars or MAX_RESULT_CHARACTERS
        refused: int | None = None
        while built := await threads.runs.retry(prompt.build, self._recorder.run, self._budget - fixed, limit):
            if refused is None:
                self._recorder.defer(responses.begin, estimate_tokens(fixed + built.size))
            await load_images(built.messages)
            response = await self._provider.generate_stream_with_retry(
                replace(request, messages=[*self._system, *built.messages]), callbacks=shown.callbacks, retry=RETRY
            )
            if not response.error or response.error.code != "context_overflow" or shown.has_output:
                return response
            refused = built.size
            if built.least >= refused:
                break
            self._budget = fixed + max(built.least, refused // 2)
        raise RunFailure("context_overflow")


def reported_tokens(usage: dict[str, int]) -> Tokens | None:
    if "prompt_tokens" not in usage or "completion_tokens" not in usage:
        return None
    return Tokens(input=usage["prompt_tokens"], output=usage["completion_tokens"], cached=usage.get("cached_tokens", 0))
