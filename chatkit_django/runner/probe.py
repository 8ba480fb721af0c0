"""Trying an agent's model outside any run, for `chatkit_doctor`."""

from bumblehive import BumblehiveConfig
from bumblehive.providers.base import ModelRequest, ModelResponse, ModelStreamCallbacks

from .provider import ChatCompletionsProvider


class Answered(Exception):
    """The model has begun to answer, and the rest would only cost tokens."""


class Probe(ChatCompletionsProvider):
    detail = ""

    def _failure(self, code: str, detail: str, retry_after: float | None = None, said: str = "") -> ModelResponse:
        # A run's log withholds what the provider said, but here it can quote nobody's message.
        self.detail = f"{detail} {said}".strip()
        return super()._failure(code, detail, retry_after, said)


async def try_model(config: BumblehiveConfig) -> tuple[str, str] | None:
    """Send one short request. If it fails, return the code and what the provider said, which may quote the key."""

    async def stop(text: str) -> None:
        raise Answered

    probe, messages = Probe(config.provider), [{"role": "user", "content": "Say OK."}]
    request = ModelRequest(messages, config.provider.model or "", generation=config.generation)
    try:
        response = await probe.generate_stream(
            request, callbacks=ModelStreamCallbacks(on_content_delta=stop, on_reasoning_delta=stop)
        )
    except Answered:
        return None
    return (response.error.code, probe.detail) if response.error else None
