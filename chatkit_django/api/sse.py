"""Server-sent events, for every wire format."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import connections
from django.http import StreamingHttpResponse

from ..bus.loop import background
from ..commands import runs
from ..exceptions import AsgiRequired, ChatkitError, NotAuthenticated, NotFound
from ..models import Run
from ..protocol.events import Entry, notice
from ..store import threads
from ..subscriptions import Subscription
from .base import ChatView
from .grants import Grant, watching
from .slots import Slot

logger = logging.getLogger("chatkit_django")

#: Daphne buffers whatever a client does not read. After this much a connection is closed, and its client resumes.
CONNECTION_BUDGET = 32_000_000

HEADERS = {
    "Cache-Control": "no-store, no-transform",
    # Keeps GZipMiddleware away: many clients read only the first of its chunks.
    "Content-Encoding": "identity",
    "X-Accel-Buffering": "no",
}


class Encoder:
    """Our own wire format. Another overrides these methods."""

    #: Set this to end the response before the subscription ends.
    done = False

    def open(self) -> str:
        """Return the first text. It must not be empty, since Daphne holds the headers until there is some."""
        return ": open\n\n"

    def encode(self, entries: Sequence[Entry]) -> str:
        """Return the text for some events. The last may be a notice, numbered 0, after which the response ends."""
        return "".join(
            [
                f"id: {entry.number}\ndata: {entry.body}\n\n" if entry.number else f"data: {entry.body}\n\n"
                for entry in entries
            ]
        )

    def keep_alive(self) -> str:
        return ": keep-alive\n\n"

    def overflow(self) -> str:
        """Return the last text of a connection that has spent its budget, if its client would not resume by itself."""
        return ""


class Stream:
    """A response to come. Make it before the command, so that nothing is accepted if a stream has to be refused."""

    def __init__(self, view: ChatView) -> None:
        if not isinstance(view.request._request, ASGIRequest):
            raise AsgiRequired
        self._view = view
        self._slot = view.slot = Slot(view.actor.account)

    def respond(
        self, subscription: Subscription, encoder: Encoder | None = None, *, abort_on_disconnect: Run | None = None
    ) -> StreamingHttpResponse:
        grant = Grant.of(self._view.request, self._view.actor)
        # The request's thread would hold its connections until the stream ends.
        threads.release_connections()
        self._connections = connections.all()
        content = self._relay(subscription, encoder or Encoder(), grant, abort_on_disconnect)
        return StreamingHttpResponse(content, content_type="text/event-stream", headers=HEADERS)

    async def _relay(
        self, subscription: Subscription, encoder: Encoder, grant: Grant, abandoned: Run | None
    ) -> AsyncIterator[str]:
        sent = 0
        try:
            yield encoder.open()
            if encoder.done:
                abandoned = None
                return
            if any(connection.connection for connection in self._connections):  # A middleware has used one again.
                await sync_to_async(threads.release_connections)()
            with watching(grant, lambda: subscription.fail(NotAuthenticated())):
                async with aclosing(subscription.batches()) as batches:
                    async for batch in batches:
                        if text := encoder.encode(batch) if batch else encoder.keep_alive():
                            sent += len(text.encode())
                            yield text
                        if encoder.done:
                            break
                        if sent > CONNECTION_BUDGET:
                            yield encoder.overflow()
                            break
            abandoned = None
        except Exception:
            # One that escaped a started response would stop Daphne's housekeeping for good.
            logger.exception("A stream of session %s failed.", subscription.session.uid)
            abandoned, text = None, ""
            with suppress(Exception):
                text = encoder.encode([notice("error", subscription.session.uid, error=ChatkitError().as_error())])
            yield text
        finally:
            self._slot.release()
            if abandoned:
                abort_later(abandoned)


def abort_later(run: Run) -> None:
    """Abort a run whose client has gone, on a loop that will outlive that client's task."""

    async def abort() -> None:
        with suppress(NotFound):
            await threads.commands.retry(runs.abort, run)

    background().spawn(abort())
