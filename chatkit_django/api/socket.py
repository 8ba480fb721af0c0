"""The WebSocket. A plain ASGI application: a Channels consumer passes each frame through one thread that all share."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack, aclosing
from typing import Any, TypeVar
from uuid import UUID

from ..commands.actor import Actor
from ..exceptions import InvalidInput, NotAuthenticated, RateLimited, TooLarge
from ..models import Run
from ..observability import records
from ..protocol.values import dumps, parse
from ..runs.dispatch import get_executor
from ..store import threads
from ..store.shapes import run_info
from ..subscriptions import Subscription, get_hub
from .errors import translate
from .frames import COMMANDS, SUBSCRIPTIONS, Frame, get_text
from .grants import Grant, watching
from .slots import Slot, spend_frames
from .sse import CONNECTION_BUDGET, abort_later

logger = logging.getLogger("chatkit_django")

T = TypeVar("T")
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

AUTH_SECONDS = 10
MAX_FRAME_BYTES = 2**20
MAX_SUBSCRIPTIONS = 200
#: A frame counts once more for each time that it has this many characters.
FRAME_UNIT = 16_384
#: How many frames, counted so, may wait for their turn.
MAX_BACKLOG = 1000
#: How long a client that has been told to go may still be sending.
DRAIN_SECONDS = 5
#: How long the user that a check has loaded serves further frames.
ACTOR_SECONDS = 1

# Daphne refuses the standard codes.
UNAUTHENTICATED, RESUME, TOO_MANY, FAILED = 4401, 4408, 4429, 4500


async def application(scope: dict[str, Any], receive: Receive, send: Send) -> None:
    if (await receive())["type"] == "websocket.connect":
        # A refusal before this would lose its close code.
        await send({"type": "websocket.accept"})
        await Socket(receive, send).serve()


class Socket:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._closing: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self._resources = ExitStack()
        self._tasks: set[asyncio.Task[None]] = set()
        self._relays: dict[tuple[str, str | None], asyncio.Task[None]] = {}
        self._grant: Grant | None = None
        self._actor: tuple[Actor, float] | None = None
        #: Only the keys of each run and its session, since a run's input can be large.
        self._abandoned: deque[tuple[UUID, int]] = deque(maxlen=MAX_SUBSCRIPTIONS)
        self._is_watching = False
        self._sent = 0
        self._inbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._backlog = 0
        self._is_gone = False
        self._is_writable = True

    async def serve(self) -> None:
        get_executor().start()
        reader = asyncio.create_task(self._read())
        self._spawn(self._work())
        deadline = asyncio.get_running_loop().call_later(AUTH_SECONDS, self._require_grant)
        try:
            code = await self._run()
            if not self._is_gone:
                await self._tell({"type": "websocket.close", "code": code or RESUME})
                await asyncio.wait([reader], timeout=DRAIN_SECONDS)
        finally:
            deadline.cancel()
            reader.cancel()

    async def _run(self) -> int | None:
        """Return the code with which we close, or None if the client has left."""
        code = None
        try:
            code = await self._closing
            return code
        finally:
            self._resources.close()
            # As with a stream, a client that we send away has not abandoned its runs.
            for key, session_key in self._abandoned if code is None else ():
                abort_later(Run(pk=key, session_id=session_key))
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _close(self, code: int | None) -> None:
        if not self._closing.done():
            self._closing.set_result(code)

    def _require_grant(self) -> None:
        if self._grant is None:
            self._close(UNAUTHENTICATED)

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._closing.done():
            logger.error("A chat socket failed.", exc_info=error)
            self._close(FAILED)

    async def _tell(self, message: dict[str, Any]) -> None:
        try:
            await self._send(message)
        except Exception as error:
            # A client may leave before we hear of it, and each server has an exception of its own for that.
            logger.debug("A chat socket could not be written to: %s", type(error).__name__)
            self._is_writable = False
            # Behind the frames that it sent before it left, which still take effect.
            self._inbox.put_nowait({"type": "websocket.disconnect"})

    async def _write(self, text: str) -> None:
        if self._is_writable and not self._closing.done():
            # Counted first, or writes that wait for a slow reader could pile up.
            self._sent += len(text.encode())
            if self._sent > CONNECTION_BUDGET:
                self._close(RESUME)
            await self._tell({"type": "websocket.send", "text": text})

    async def _read(self) -> None:
        # Daphne queues what it is sent without limit, so frames are taken at once, and dropped once we are closing.
        while not self._is_gone:
            message = await self._receive()
            self._is_gone = message["type"] == "websocket.disconnect"
            if self._closing.done():
                continue
            self._inbox.put_nowait(message)
            self._backlog += _weight(message)
            if self._backlog > MAX_BACKLOG:
                self._close(TOO_MANY)
            elif self._grant and not self._is_gone:
                try:
                    spend_frames(self._grant.account, _weight(message))
                except RateLimited:
                    self._close(TOO_MANY)

    async def _work(self) -> None:
        # One at a time, so that a socket's commands take effect in the order in which they were sent.
        while not self._closing.done():
            message = await self._inbox.get()
            if message["type"] == "websocket.disconnect":
                self._close(None)
            else:
                await self._answer(message.get("text"))
                self._backlog -= _weight(message)
                await asyncio.sleep(0)  # A ping waits for nothing, so a run of them would keep the loop.

    async def _answer(self, text: str | None) -> None:
        reply: dict[str, Any] = {}
        frame: Frame = {}
        try:
            frame = await threads.commands.run(_parse, text) if len(text or "") > FRAME_UNIT else _parse(text)
            if isinstance(id := frame.get("id"), str | int) and len(str(id)) <= 128:
                reply["id"] = id
            else:
                raise InvalidInput("id", "should be a string of at most 128 characters, or an integer")
            result = await self._handle(get_text(frame, "type"), frame)
        except Exception as exception:
            with records.about(frame.get("sessionId"), frame.get("runId")):
                error = translate(exception)
            await self._write(dumps({"type": "nack", **reply, "error": error.as_error()}))
            if self._grant is None or isinstance(error, NotAuthenticated):
                self._close({429: TOO_MANY, 503: RESUME}.get(error.status, UNAUTHENTICATED))
        else:
            await self._write(dumps({"type": "ack", **reply, "result": result}))

    async def _handle(self, type: str, frame: Frame) -> object:
        if self._grant is None:
            if type != "auth":
                raise NotAuthenticated("The first frame must be auth, with a ticket.")
            return await self._authenticate(Grant.from_ticket(frame.get("ticket")))
        if type in COMMANDS:
            run = await self._call(self._grant, COMMANDS[type], frame)
            if frame.get("onDisconnect") == "abort":
                self._abandoned.append((run.pk, run.session_id))
            return {"run": run_info(run)}
        if type in SUBSCRIPTIONS:
            subscription = await self._call(self._grant, SUBSCRIPTIONS[type], frame)
            return self._follow(subscription) if subscription else {}
        if type == "unsubscribe":
            self._unfollow((get_text(frame, "sessionId"), get_text(frame, "runId") if frame.get("runId") else None))
        elif type == "watch":
            self._watch(self._grant.scope)
        elif type != "ping":
            raise InvalidInput("type", "no such request")
        return {}

    async def _authenticate(self, grant: Grant) -> object:
        await self._call(grant, lambda actor, frame: None, {})
        spend_frames(grant.account, self._backlog)  # This frame, and those that were sent behind it.
        self._resources.enter_context(Slot(grant.account))
        if grant.scope_trusted_until:
            loop, seconds = asyncio.get_running_loop(), grant.scope_trusted_until - time.time()
            self._resources.callback(loop.call_later(seconds, self._close, UNAUTHENTICATED).cancel)
        self._resources.enter_context(watching(grant, lambda: self._close(UNAUTHENTICATED)))
        self._grant = grant
        return {}

    async def _call(self, grant: Grant, function: Callable[[Actor, Frame], T], frame: Frame) -> T:
        def call() -> T:
            if self._actor is None or time.monotonic() - self._actor[1] > ACTOR_SECONDS:
                self._actor = grant.get_actor(), time.monotonic()
            return function(self._actor[0], frame)

        return await threads.commands.run(call)

    def _follow(self, subscription: Subscription) -> object:
        key = (subscription.session.uid, subscription.run.uid if subscription.run else None)
        self._unfollow(key)
        if len(self._relays) >= MAX_SUBSCRIPTIONS:
            raise RateLimited(f"The limit is {MAX_SUBSCRIPTIONS} subscriptions on a socket.", retry_after=5)
        # The task first runs after the ack has been handed to the server, as nothing is awaited until then.
        self._relays[key] = self._spawn(self._relay(key, subscription))
        return {"eventId": str(subscription.cursor)}

    def _unfollow(self, key: tuple[str, str | None]) -> None:
        if relay := self._relays.pop(key, None):
            relay.cancel()

    async def _relay(self, key: tuple[str, str | None], subscription: Subscription) -> None:
        async with aclosing(subscription.batches()) as batches:
            async for batch in batches:
                for entry in batch:
                    await self._write(entry.body)
        del self._relays[key]

    def _watch(self, scope: str) -> None:
        if not self._is_watching:
            self._is_watching = True
            self._resources.enter_context(get_hub().watching(scope, lambda text: self._spawn(self._write(text))))


def _weight(message: dict[str, Any]) -> int:
    return 1 + len(message.get("text") or message.get("bytes") or "") // FRAME_UNIT


def _parse(text: str | None) -> Frame:
    if text is None:
        raise InvalidInput("frame", "should be text")
    if len(text) > MAX_FRAME_BYTES:
        raise TooLarge("frame", MAX_FRAME_BYTES)
    frame = parse(text, "frame")
    if not isinstance(frame, dict):
        raise InvalidInput("frame", "should be an object")
    return frame
