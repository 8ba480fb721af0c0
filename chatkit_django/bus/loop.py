"""Long-lived event loops on threads of their own, and the per-process state that goes with them."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import Context
from typing import Any, Generic, TypeVar

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

logger = logging.getLogger("chatkit_django")

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A value made on first use, and again after a fork, which threads and sockets do not survive."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self.forget()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.value: T | None = None
        self._lock = threading.Lock()

    def __call__(self) -> T:
        if self.value is not None:
            return self.value
        with self._lock:
            if self.value is None:
                self.value = self._make()
            return self.value


class LoopThread:
    def __init__(self, name: str) -> None:
        self.loop = new_event_loop()
        self._tasks: set[asyncio.Task[Any]] = set()
        threading.Thread(target=self.loop.run_forever, name=name, daemon=True).start()

    def call(self, function: Callable[..., object], *args: Any) -> None:
        # An empty context, or the loop would keep a finished request's asgiref state alive and use its thread.
        self.loop.call_soon_threadsafe(function, *args, context=Context())

    def run(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Run a coroutine here for a caller, on any thread, that waits for its result."""
        return Context().run(asyncio.run_coroutine_threadsafe, coroutine, self.loop)

    def spawn(self, coroutine: Coroutine[Any, Any, object]) -> None:
        """Run a coroutine here that nobody waits for. Its failure is logged."""
        self.call(self._start, coroutine)

    def _start(self, coroutine: Coroutine[Any, Any, object]) -> None:
        task = self.loop.create_task(coroutine, name=getattr(coroutine, "__qualname__", None))
        self._tasks.add(task)
        task.add_done_callback(self._finish)

    def _finish(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("Background task %s failed.", task.get_name(), exc_info=error)


#: Where runs execute and the channel layer is read and written. Nothing on it may block.
background = PerProcess(lambda: LoopThread("chatkit"))
