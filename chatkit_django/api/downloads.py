"""Sending a file while it is written, in bounded memory under both ASGI and WSGI."""

import logging
from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from ..store.threads import release_connections

logger = logging.getLogger("chatkit_django")


def download(request: HttpRequest, pieces: Iterator[bytes], media_type: str, filename: str) -> StreamingHttpResponse:
    """Return a response for pieces that are made by queries. It holds no connection while a piece is on its way."""
    pieces = _releasing(pieces)
    headers = {
        "Cache-Control": "no-store",
        "Content-Disposition": content_disposition_header(True, filename),
        "X-Content-Type-Options": "nosniff",
    }
    # Given the other kind of iterator, Django would read all of it into a list first.
    content = _off_the_loop(pieces) if isinstance(request, ASGIRequest) else pieces
    return StreamingHttpResponse(content, content_type=media_type, headers=headers)


def _releasing(pieces: Iterator[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        release_connections()
        yield piece


async def _off_the_loop(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    try:
        while (piece := await sync_to_async(lambda: next(pieces, None))()) is not None:
            yield piece
    except Exception:
        # One that escaped a started response would stop Daphne's housekeeping for good.
        logger.exception("A download failed.")
