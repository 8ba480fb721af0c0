"""Topics: lists of hints, delivered in this process directly and in the others through the channel layer."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Sequence
from typing import Any

from channels.layers import DEFAULT_CHANNEL_LAYER, InMemoryChannelLayer, channel_layers
from django.utils.crypto import salted_hmac

from .loop import PerProcess, background

logger = logging.getLogger("chatkit_django")

TIMEOUT_SECONDS = 2
REJOIN_SECONDS = 5
MAX_BACKLOG = 10_000

Listener = Callable[[Sequence[Any]], None]


class Topic:
    """All processes share one group, so a tick costs one publish however many sessions it wrote."""

    def __init__(self, name: str) -> None:
        # Redis pub/sub ignores the database number. The digest keeps sites on one Redis from hearing each other.
        digest = salted_hmac("chatkit_django.bus", name, algorithm="sha256").hexdigest()
        self._group = f"chatkit.{name}.{digest[:16]}"
        self._origin = secrets.token_hex(8)
        self._layer = _make_layer()
        self._listeners: tuple[Listener, ...] = ()
        self._outbox: list[Any] = []
        self._sender: asyncio.Task[None] | None = None
        self._receiving = self._failing = False

    def publish(self, hints: Sequence[Any]) -> None:
        """Send hints that msgpack can encode. Safe on any thread; never blocks or raises."""
        self._deliver(hints)
        if self._layer is not None:
            background().call(self._enqueue, hints)

    def listen(self, listener: Listener) -> None:
        """Call `listener` with each batch of hints from now on, on whichever thread has them."""
        background().call(self._add, listener)

    def ignore(self, listener: Listener) -> None:
        background().call(self._remove, listener)

    def _add(self, listener: Listener) -> None:
        self._listeners = (*self._listeners, listener)
        if self._layer is not None and not self._receiving:
            self._receiving = True
            background().spawn(self._receive())

    def _remove(self, listener: Listener) -> None:
        self._listeners = tuple(other for other in self._listeners if other != listener)

    def _deliver(self, hints: Sequence[Any]) -> None:
        for listener in self._listeners:
            listener(hints)

    def _enqueue(self, hints: Sequence[Any]) -> None:
        if len(self._outbox) < MAX_BACKLOG:
            self._outbox += hints
        if self._sender is None:
            self._sender = asyncio.create_task(self._send())

    async def _send(self) -> None:
        while self._outbox:
            hints, self._outbox = self._outbox, []
            try:
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    message = {"type": "chatkit.hints", "origin": self._origin, "hints": hints}
                    await self._layer.group_send(self._group, message)
                self._failing = False
            except Exception as error:
                self._report(error)
        self._sender = None

    async def _receive(self) -> None:
        channel = None
        while True:
            try:
                channel = channel or await self._layer.new_channel()
                await self._layer.group_add(self._group, channel)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._stay_joined(channel))
                    # Never under a timeout: the pub/sub layer drops its queue when a receive is cancelled.
                    while message := await self._layer.receive(channel):
                        if message["origin"] != self._origin:
                            self._deliver(message["hints"])
            except Exception as error:
                self._report(error)
                await asyncio.sleep(1)

    async def _stay_joined(self, channel: str) -> None:
        # Groups expire, and a flushed Redis forgets them without telling anyone.
        while True:
            await asyncio.sleep(REJOIN_SECONDS)
            await self._layer.group_add(self._group, channel)

    def _report(self, error: Exception) -> None:
        if not self._failing:
            logger.warning("The channel layer is failing, so streams follow the database with a delay: %r", error)
        self._failing = True


def _make_layer() -> Any:
    if DEFAULT_CHANNEL_LAYER not in channel_layers:
        return None
    # Our own instance: a layer serves one loop, and the host's consumers use the shared one on theirs.
    layer = channel_layers.make_backend(DEFAULT_CHANNEL_LAYER)
    return None if isinstance(layer, InMemoryChannelLayer) else layer


#: Logs that grew: (session's key, its scope, entries).
logs = PerProcess(lambda: Topic("logs"))

#: Runs that were taken from their worker: (session's key, its new epoch).
owners = PerProcess(lambda: Topic("owners"))
