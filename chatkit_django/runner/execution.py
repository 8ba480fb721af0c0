"""There is one way to go on with a run, whether it is new, answered or taken over: continue from what is stored."""

import asyncio
import logging
from typing import Any

from bumblehive import ToolCallingRunner

from ..agents.registry import get_agents
from ..conf import get_settings
from ..observability import records, spans
from ..runs import lifecycle, responses
from . import titles
from .config import resolve, system_prompt
from .configured import equip
from .host import call_host
from .model import StoredModel
from .recorder import Recorder
from .sender import RunFailure, Sender
from .toolbox import Toolbox
from .writer import Writer

logger = logging.getLogger("chatkit_django")


async def execute(recorder: Recorder, writer: Writer) -> None:
    """Execute a claimed run. The runner cancels this as soon as the run is released."""
    session, run = recorder.session, recorder.run
    with records.about(session.uid, run.uid), spans.run(session.agent, session.uid, run.uid, run.traceparent):
        await _execute(recorder, writer)


async def _execute(recorder: Recorder, writer: Writer) -> None:
    try:
        async with asyncio.timeout(get_settings().RUN_TIMEOUT_SECONDS - recorder.run.elapsed_ms / 1000) as deadline:
            await _continue(recorder, writer)
    except RunFailure as failure:
        spans.note_failure(failure.code)
        refused = failure.code in ("model_refused", "context_overflow")
        recorder.submit(responses.refuse if refused else lifecycle.fail, failure.code)
    except Exception:
        if not deadline.expired():
            logger.exception("Run %s of session %s failed.", recorder.run.uid, recorder.session.uid)
        code = "time_limit" if deadline.expired() else "internal_error"
        spans.note_failure(code)
        recorder.submit(lifecycle.fail, code)


async def _continue(recorder: Recorder, writer: Writer) -> None:
    agent = get_agents().get(recorder.session.agent)
    if agent is None:
        raise RunFailure("not_allowed")
    sender = Sender(recorder, agent)

    async def value_of(option: Any) -> Any:
        return await call_host(option, await sender.context()) if callable(option) else option

    config = resolve(await value_of(agent.config), is_static=not callable(agent.config))
    if not config.provider.model:
        logger.error("Agent %s has no model. Set BUMBLEHIVE_MODEL, or provider.model in its config.", agent.name)
        raise RunFailure("model_not_configured")
    titles.ask_later(recorder, config)
    equipment = await equip(agent, config)
    system = system_prompt(await value_of(agent.instructions), equipment.instructions, config)
    toolbox = Toolbox(recorder, sender, equipment.tools)
    model = StoredModel(recorder, writer, sender, toolbox, config, system)

    if recorder.run.open_message_id:
        await toolbox.settle()
    # bumblehive's loop returns after a final answer. If the run is still ours then, a steer came in meanwhile.
    while True:
        await ToolCallingRunner().run(
            provider=model,
            tools=toolbox,
            messages=[],
            model=config.provider.model,
            generation=config.generation,
            tool_names=[],
            context_window_tokens=0,  # `prompt` fits the window, without a tokenizer.
        )
