"""What the runner relies on in bumblehive, which is young and may change it."""

import asyncio
import subprocess
import sys

import pytest
from bumblehive import BumblehiveConfig, ToolCallingRunner, ToolManager
from bumblehive.protocols import AgentError, ToolCall, ToolResult
from bumblehive.providers.base import ModelProvider, ModelRequest, ModelResponse, ModelStreamCallbacks, RetryConfig

CALL = ModelResponse("", [ToolCall("", "never_offered", {})], "tool_calls")


class Provider(ModelProvider):
    def __init__(self, *responses):
        self.responses, self.requests = list(responses), []

    async def generate(self, request):
        self.requests.append(request)
        if isinstance(response := self.responses.pop(0), Exception):
            raise response
        return response

    async def generate_stream(self, request, *, callbacks=None):
        response = await self.generate(request)
        if response.content:
            await callbacks.on_content_delta(response.content)
        return response

    def estimate_prompt_tokens(self, *args, **kwargs):
        raise SystemExit("The history was measured.")


class Tools(ToolManager):
    def __init__(self):
        super().__init__()
        self.executed = []

    async def execute_many(self, calls, **options):
        self.executed += calls
        return [ToolResult(call.id, call.name) for call in calls]


def run(provider, tools):
    options = {"messages": [], "model": "m", "tool_names": [], "context_window_tokens": 0}
    return asyncio.run(ToolCallingRunner().run(provider=provider, tools=tools, **options))


def failure(recoverable, content=None):
    return ModelResponse(content, finish_reason="error", error=AgentError("code", "text", recoverable))


def test_the_loop_hands_over_every_call_and_adds_no_prompt_tool_or_tokenizer(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    provider, tools = Provider(CALL, ModelResponse("Done.")), Tools()

    assert run(provider, tools).stop_reason == "completed"
    assert (provider.requests[0].messages, provider.requests[0].tools) == ([], [])
    assert tools.executed == CALL.tool_calls
    assert not list(tmp_path.iterdir())


def test_an_exception_of_the_provider_ends_the_loop_unchanged():
    with pytest.raises(KeyError, match="ours"):
        run(Provider(KeyError("ours")), Tools())


@pytest.mark.parametrize(
    ("response", "requests"), [(failure(True), 3), (failure(False), 1), (failure(True, "Already shown"), 1)]
)
def test_a_request_is_retried_only_if_it_may_pass_and_nothing_was_shown(response, requests):
    provider, callbacks = (
        Provider(*[response] * 9),
        ModelStreamCallbacks(on_content_delta=lambda text: asyncio.sleep(0)),
    )
    retry = RetryConfig(max_retries=2, retry_delays=())
    asyncio.run(provider.generate_stream_with_retry(ModelRequest([], [], "m"), callbacks=callbacks, retry=retry))
    assert len(provider.requests) == requests


def test_retries_wait_as_long_as_we_let_a_provider_ask():
    from chatkit_django.runner.model import RETRY
    from chatkit_django.runner.provider import MAX_RETRY_AFTER_SECONDS

    assert RETRY.respect_retry_after
    assert RETRY.max_delay >= MAX_RETRY_AFTER_SECONDS


def test_an_empty_config_leaves_our_defaults_in_force(monkeypatch):
    monkeypatch.setenv("BUMBLEHIVE_API_KEY", "the site's key")
    config = BumblehiveConfig.from_mapping({})

    assert (config.provider.model, config.provider.api_key, config.provider.base_url) == (None, None, None)
    assert (config.agent.instructions, config.generation.max_completion_tokens) == (None, None)
    runtime = config.runtime
    assert (runtime.max_iterations, runtime.context_window_tokens, runtime.max_tool_result_chars) == (None, None, None)


def test_a_web_process_does_not_import_bumblehive():
    code = (
        "import sys, project.asgi, project.urls, chatkit_django.tasks;"
        "print([name for name in ('bumblehive', 'pymupdf', 'fitz') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
