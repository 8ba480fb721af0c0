"""OpenTelemetry spans, by the GenAI conventions. Until the host sets a tracer provider, none of this does any work."""

from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ParamSpec, TypeVar
from urllib.parse import urlsplit

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

P = ParamSpec("P")
T = TypeVar("T")

#: The conventions name a provider after the API that it speaks.
PROVIDER = {"gen_ai.provider.name": "openai"}

_tracer = trace.get_tracer("chatkit_django")
_propagator = TraceContextTextMapPropagator()
_off = nullcontext()


def is_on() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def get_traceparent() -> str:
    """Return the current span in the form that a run keeps, so that it joins this trace whoever executes it."""
    carrier: dict[str, str] = {}
    if is_on():
        _propagator.inject(carrier)
    return carrier.get("traceparent", "")


def run(agent: str, session_id: str, run_id: str, traceparent: str) -> AbstractContextManager[None]:
    if not is_on():
        return _off
    attributes = {"gen_ai.agent.name": agent, "gen_ai.conversation.id": session_id, "chatkit.run.id": run_id}
    options: dict[str, Any] = {}
    request = _propagator.extract({"traceparent": traceparent})
    sender, task = trace.get_current_span(request).get_span_context(), trace.get_current_span().get_span_context()
    # A run that was queued, answered or taken over comes with a task of another trace.
    if sender.is_valid and sender.trace_id != task.trace_id:
        options = {"context": request, "links": [trace.Link(task)] if task.is_valid else []}
    return _span("invoke_agent", agent, PROVIDER | attributes, **options)


def model_call(model: str, url: str) -> AbstractContextManager[None]:
    if not is_on():
        return _off
    attributes = {"gen_ai.request.model": model, "server.address": urlsplit(url).hostname or ""}
    return _span("chat", model, PROVIDER | attributes, kind=trace.SpanKind.CLIENT)


def tool_call(name: str, call_id: str) -> AbstractContextManager[None]:
    if not is_on():
        return _off
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id, "gen_ai.tool.type": "function"}
    return _span("execute_tool", name, attributes)


def note_response(finish_reason: str, usage: Mapping[str, int]) -> None:
    if is_on():
        span = trace.get_current_span()
        span.set_attribute("gen_ai.response.finish_reasons", [finish_reason])
        for ours, theirs in (("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens")):
            if theirs in usage:
                span.set_attribute(f"gen_ai.usage.{ours}", usage[theirs])


def note_failure(code: str) -> None:
    if is_on():
        span = trace.get_current_span()
        span.set_attribute("error.type", code)
        span.set_status(trace.StatusCode.ERROR)


@contextmanager
def _span(operation: str, target: str, attributes: dict[str, str], **options: Any) -> Iterator[None]:
    with _tracer.start_as_current_span(
        f"{operation} {target}",
        attributes={"gen_ai.operation.name": operation, **attributes},
        # Both would record the exception's text.
        record_exception=False,
        set_status_on_exception=False,
        **options,
    ):
        try:
            yield
        except Exception as error:
            note_failure(type(error.__cause__ or error).__qualname__)
            raise


def carry_to_thread(function: Callable[P, T]) -> Callable[P, T]:
    """Keep the current span as the parent, and nothing else of the caller's context."""
    if not is_on():
        return function
    parent = context.get_current()

    def carried(*args: P.args, **kwargs: P.kwargs) -> T:
        with _attached(parent):
            return function(*args, **kwargs)

    return carried


def carry_to_loop(coroutine: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
    if not is_on():
        return coroutine
    parent = context.get_current()

    async def carried() -> T:
        with _attached(parent):
            return await coroutine

    return carried()


@contextmanager
def _attached(parent: context.Context) -> Iterator[None]:
    token = context.attach(parent)
    try:
        yield
    finally:
        context.detach(token)
