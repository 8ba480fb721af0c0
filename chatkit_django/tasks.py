"""The Celery executor. A task only says "look at this session"; claims, leases and retries are in the database."""

import asyncio
import gc
import logging
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import celery.worker.request
from celery import current_app, shared_task, signals

from .bus.loop import PerProcess, background
from .conf import get_settings
from .observability import spans
from .runner.service import get_runner, load_engine
from .runs import sweeper

logger = logging.getLogger("chatkit_django")

# Without these, a frozen broker blocks a publish for ever.
BROKER_OPTIONS = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}
BROKER_PAUSE_SECONDS = 1


class Request(celery.worker.request.Request):  # type: ignore[misc]
    """Acknowledging through a lost Redis connection can raise AttributeError in kombu 5.7, which ends the worker."""

    def __init__(self, *args: Any, connection_errors: tuple[type[Exception], ...] = (), **kwargs: Any) -> None:
        super().__init__(*args, connection_errors=(*connection_errors, AttributeError), **kwargs)


@shared_task(name="chatkit_django.execute", ignore_result=True, Request=Request)  # type: ignore[untyped-decorator]
def execute(session_key: int) -> None:
    # The thread only waits, so the worker's concurrency bounds its runs.
    background().run(spans.carry_to_loop(get_runner().execute(session_key))).result()


class Publisher:
    """Publishes on a thread of its own, so that no request waits for the broker."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, "chatkit-dispatch")
        self._producer: Any = None
        self._failed_at = float("-inf")

    def publish(self, session_key: int) -> None:
        if time.monotonic() - self._failed_at < BROKER_PAUSE_SECONDS:
            return  # Or a backlog would build up behind a dead broker. The sweeper dispatches these later.
        try:
            if self._producer is None:
                connection = current_app.connection_for_write(transport_options=BROKER_OPTIONS, connect_timeout=2)
                self._producer = current_app.amqp.Producer(connection, auto_declare=False)
            execute.apply_async([session_key], queue=get_settings().CELERY_QUEUE, producer=self._producer, retry=False)
        except Exception as error:
            logger.warning("Could not reach the broker, so a run starts late: %r", error)
            if self._producer is not None:
                self._producer.connection.collect()
            self._producer, self._failed_at = None, time.monotonic()


class CeleryExecutor:
    def __init__(self) -> None:
        self._publisher = PerProcess(Publisher)
        self._started = PerProcess(self._start)

    def start(self) -> None:
        self._started()

    def submit(self, session_key: int) -> None:
        publisher = self._publisher()
        publisher.thread.submit(spans.carry_to_thread(publisher.publish), session_key)

    def _start(self) -> bool:
        background().spawn(sweeper.watch_queue())
        return True


class Worker:
    """What a worker that consumes our queue does besides tasks."""

    def __init__(self) -> None:
        # Before the first task and before any fork, so that neither pays for it.
        load_engine()
        gc.freeze()
        # In shared memory, since only the parent of a prefork pool hears of a shutdown.
        self._stopping = multiprocessing.RawValue("b", 0)

    def start(self, **kwargs: Any) -> None:
        background().spawn(self._serve())

    def stop(self, **kwargs: Any) -> None:
        self._stopping.value = 1
        if runner := get_runner.value:
            runner.accepting = False

    async def _serve(self) -> None:
        runner = get_runner()
        sweeping = asyncio.create_task(sweeper.repeat(sweeper.redispatch), name="chatkit sweeper")
        while not self._stopping.value:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        sweeping.cancel()
        await runner.stop(get_settings().SHUTDOWN_GRACE_SECONDS)


@signals.celeryd_after_setup.connect  # type: ignore[untyped-decorator]
def set_up_worker(instance: Any, **kwargs: Any) -> None:
    settings = get_settings()
    if settings.EXECUTOR != "celery" or settings.CELERY_QUEUE not in instance.app.amqp.queues.consume_from:
        return
    worker = Worker()
    forks = instance.pool_cls.__module__.endswith("prefork")
    (signals.worker_process_init if forks else signals.worker_ready).connect(worker.start, weak=False)
    signals.worker_shutting_down.connect(worker.stop, weak=False)
    signals.worker_ready.connect(survive_broker_loss)


def survive_broker_loss(sender: Any, **kwargs: Any) -> None:
    """Keep Celery 5.7 from exiting when Redis goes away while tasks are unacknowledged.

    It closes the lost connection twice, and the second time kombu may try to requeue them through a transport that it
    has already discarded.
    """
    clean_up = sender.on_connection_error_after_connected

    def clean_up_safely(error: Exception) -> None:
        with suppress(AttributeError):
            clean_up(error)

    sender.on_connection_error_after_connected = clean_up_safely
