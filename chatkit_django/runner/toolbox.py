"""A run's tools: which are offered, what becomes of each call, and executing the calls that are due."""

import asyncio
import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from bumblehive import ToolManager
from bumblehive.protocols import ToolCall, ToolResult

from ..agents import Tool
from ..bus.loop import PerProcess
from ..conf import get_settings
from ..exceptions import ToolError
from ..models import Part
from ..observability import spans
from ..protocol.values import clean_text, size_of
from ..runs import responses
from ..runs.responses import Verdict
from .host import call_host, call_tool, clean_output
from .output import CallOutput, Sources
from .recorder import Recorder
from .sender import Sender

logger = logging.getLogger("chatkit_django")

MAX_RESULT_BYTES = 32_000_000
MAX_ERROR_CHARACTERS = 10_000
#: For each tool of a process, so that one that hangs starves only itself.
THREADS_PER_TOOL = 32

FAILED = "The tool failed."
UNAVAILABLE = "No such tool is available."

_slots: PerProcess[defaultdict[str, asyncio.Semaphore]] = PerProcess(
    lambda: defaultdict(lambda: asyncio.Semaphore(THREADS_PER_TOOL))
)


class ReportedFailure(ToolError):
    """A failure in the words of an MCP server or a library. They are kept as the result, and so hidden with it."""

    def __init__(self, report: str) -> None:
        super().__init__(FAILED)
        self.report = clean_text(report[:MAX_ERROR_CHARACTERS])


class Toolbox(ToolManager):
    """What bumblehive's loop calls between responses. It executes the calls as they are stored."""

    def __init__(self, recorder: Recorder, sender: Sender, tools: dict[str, Tool]) -> None:
        super().__init__()
        self._recorder, self._sender, self._tools = recorder, sender, tools
        self._client_tools = {
            tool["name"]: tool for tool in recorder.run.client_tools or () if tool["name"] not in tools
        }
        self._sources = Sources(recorder.run.sources)
        #: Whether the open calls were classified by us, and so under today's rules.
        self._classified = False

    async def definitions(self) -> list[dict[str, Any]]:
        offered = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in self._tools.values()
            if await self._is_enabled(tool)
        ]
        return [{"type": "function", "function": each} for each in [*offered, *self._client_tools.values()]]

    async def classify(self, call: ToolCall) -> Verdict:
        self._classified = True
        verdict = Verdict(provider_call_id=call.id, name=call.name, args=call.arguments, state="pending")
        if call.name in self._client_tools:
            return replace(verdict, state="awaiting-result", show="all")
        try:
            tool = await self._get_tool(call.name)
            verdict = replace(verdict, show=tool.show)
            arguments = await self._bind(tool, call.arguments)
        except ToolError as error:
            return replace(verdict, state="error", error=_error_text(error))
        return replace(verdict, state="awaiting-approval") if await self._needs_approval(tool, arguments) else verdict

    async def execute_many(self, calls: list[ToolCall], **options: Any) -> list[ToolResult]:
        await self.settle()
        # The next request is built from the stored results, so the loop needs only to know that these are done.
        return [ToolResult(call.id, call.name) for call in calls]

    async def settle(self) -> None:
        """Execute the open message's calls in order. If some wait for an answer, the run parks: no return."""
        while call := await self._recorder.submit(responses.next_call):
            await self._sender.recheck()
            try:
                tool = await self._get_tool(call.tool_name)
                arguments = await self._bind(tool, call.args)
                if not (call.approved or self._classified) and await self._needs_approval(tool, arguments):
                    self._recorder.defer(responses.hold_call, call.uid)
                    continue
                with spans.tool_call(tool.name, call.uid):
                    outcome = await self._execute(tool, call, arguments), ""
            except ToolError as error:
                outcome = error.report if isinstance(error, ReportedFailure) else None, _error_text(error)
            self._recorder.defer(responses.settle_call, call.uid, *outcome)

    async def _execute(self, tool: Tool, call: Part, arguments: dict[str, Any]) -> Any:
        output = CallOutput(self._recorder, self._sources)
        context = replace(await self._sender.context(), tool_call_id=call.uid, output=output)
        timeout = tool.timeout or get_settings().TOOL_TIMEOUT_SECONDS
        slots = _slots()[tool.name]
        try:
            async with asyncio.timeout(timeout):
                await slots.acquire()
        except TimeoutError:
            raise ToolError("The tool is busy, and did not run.") from None
        try:
            # Committed before the tool starts, and never undone: that is what keeps it from running twice.
            await self._recorder.submit(responses.start_call, call.uid)
        except BaseException:
            slots.release()
            raise
        try:
            async with asyncio.timeout(timeout) as deadline:
                given = [context] if tool.takes_context else []
                result = await call_tool(partial(tool.function, *given, **arguments), ended=slots.release)
            return await self._read_result(tool, result)
        except ToolError:
            raise
        except Exception as error:
            if deadline.expired():
                raise ToolError(f"The tool took over {timeout:g} seconds, so its outcome is unknown.") from error
            self._log_failure(tool)
            raise ToolError(FAILED) from error
        finally:
            output.close()

    async def _read_result(self, tool: Tool, result: Any) -> Any:
        """Return a result as it is stored. Its errors say that the tool ran, or the model would make the call again."""
        try:
            return await call_host(_storable, result)
        except ToolError:
            raise
        except Exception as error:
            self._log_failure(tool)
            raise ToolError("The tool ran, but its result could not be read.") from error

    async def _get_tool(self, name: str) -> Tool:
        tool = self._tools.get(name)
        if tool is None or not await self._is_enabled(tool):
            raise ToolError(UNAVAILABLE)
        return tool

    async def _bind(self, tool: Tool, args: dict[str, Any]) -> dict[str, Any]:
        try:
            # Validators are the host's code too.
            arguments: dict[str, Any] = await call_host(tool.bind, args)
        except ToolError:
            raise
        except Exception as error:
            self._log_failure(tool)
            raise ToolError(FAILED) from error
        return arguments

    async def _is_enabled(self, tool: Tool) -> bool:
        return await self._ask(tool, tool.enabled, default=False)

    async def _needs_approval(self, tool: Tool, arguments: dict[str, Any]) -> bool:
        return await self._ask(tool, tool.requires_approval, arguments, default=True)

    async def _ask(self, tool: Tool, rule: Any, *args: Any, default: bool) -> bool:
        """Apply a rule. One that fails gets the safe answer."""
        if not callable(rule):
            return bool(rule)
        context = await self._sender.context()
        try:
            return bool(await call_host(rule, context, *args))
        except Exception:
            self._log_failure(tool)
            return default

    def _log_failure(self, tool: Tool) -> None:
        run, session = self._recorder.run, self._recorder.session
        logger.exception("Tool %s failed in run %s of session %s.", tool.name, run.uid, session.uid)


def _storable(result: Any) -> Any:
    value = clean_output(result)
    if size_of(value) > MAX_RESULT_BYTES:
        raise ToolError(f"The tool ran, but its result is over the limit of {MAX_RESULT_BYTES:,} bytes.")
    return value


def _error_text(error: ToolError) -> str:
    return clean_text(str(error.message)[:MAX_ERROR_CHARACTERS])
