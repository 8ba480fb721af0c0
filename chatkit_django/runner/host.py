"""Calling the host's code, which may block, hang or use the ORM, away from the loop that runs share."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections
from django.db.models import QuerySet
from django.utils.functional import Promise

from ..bus.loop import LoopThread, PerProcess
from ..protocol.values import clean
from ..store import sql, threads

#: Async tools share a loop, so that their clients can be long-lived. One that blocks it delays no stream or lease.
host_loop = PerProcess(lambda: LoopThread("chatkit-host"))


async def call_host(function: Callable[..., Any], *args: Any) -> Any:
    """Call one of an agent's short functions, sync or async. If an outage fails it, call it again afterwards."""
    try:
        return await _call_once(function, *args)
    except sql.PASSING_ERRORS:
        await threads.runs.retry(sql.execute, "SELECT 1")
        return await _call_once(function, *args)


async def _call_once(function: Callable[..., Any], *args: Any) -> Any:
    if inspect.iscoroutinefunction(function):
        return await on_host_loop(function(*args))
    result = await threads.hooks.run(_call_contained, function, *args)
    return await on_host_loop(result) if inspect.isawaitable(result) else result


async def call_tool(function: Callable[[], Any], *, ended: Callable[[], object]) -> Any:
    """Call a tool. `ended` is called on this loop once its code has really stopped, which a hung thread never does."""
    loop = asyncio.get_running_loop()
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def call() -> None:
        try:
            outcome.set_result(_call_contained(function))
        except Exception as error:
            outcome.set_exception(error)
        finally:
            connections.close_all()
            loop.call_soon_threadsafe(ended)

    # A thread of its own, as a daemon: a pool's hung thread would keep the process from exiting.
    threading.Thread(target=copy_context().run, args=[call], name="chatkit-tool", daemon=True).start()
    result = await asyncio.wrap_future(outcome)
    return await on_host_loop(result) if inspect.isawaitable(result) else result


async def on_host_loop(awaitable: Awaitable[Any]) -> Any:
    async def isolated() -> Any:
        # Without a context of its own, the ORM calls of all tools would queue on one thread.
        async with ThreadSensitiveContext():
            try:
                return await awaitable
            except (SystemExit, KeyboardInterrupt) as error:
                raise _contain(error) from error
            finally:
                await sync_to_async(connections.close_all)()

    try:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(isolated(), host_loop().loop))
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise _contain(error) from error


def clean_output(value: Any) -> Any:
    """Return what the host's code gave, such as a tool's result, as JSON data."""
    return clean(value, _evaluate)


def _evaluate(value: Any) -> Any:
    if isinstance(value, Promise):
        return str(value)
    if isinstance(value, QuerySet):
        return list(value)
    raise ValueError(f"A {type(value).__name__} has no JSON form.")


def _call_contained(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except BaseException as error:
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            raise
        raise _contain(error) from error


def _contain(error: BaseException) -> Exception:
    """Wrap what would stop a whole event loop, pass for our own cancellation, or never reach a future's waiter."""
    contained = RuntimeError(f"The host's code raised {type(error).__name__}.")
    contained.__cause__ = error
    return contained
