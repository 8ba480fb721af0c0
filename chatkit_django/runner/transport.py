"""HTTP to the model's provider. One pool serves every agent and key, since the key is only a header."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Protocol
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from ..bus.loop import PerProcess
from ..conf import get_settings


class Reply(Protocol):
    status: int
    headers: Mapping[str, str]

    async def read(self) -> bytes:
        """Return what has arrived, or b"" at the end. Raises TimeoutError or ConnectionError."""

    async def rest(self, until: Awaitable[None]) -> None:
        """Do nothing until then."""


class HttpReply:
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self._response = response

    async def read(self) -> bytes:
        content = self._response.content
        if data := content.read_nowait():
            return data
        async with asyncio.timeout(get_settings().MODEL_TIMEOUT_SECONDS):
            return await content.readany()

    async def rest(self, until: Awaitable[None]) -> None:
        connection = self._response.connection
        if connection is None or (transport := connection.transport) is None:
            return  # All of it is here already.
        # The kernel gathers the tokens meanwhile, which saves a wake-up and a pass through the parser for each.
        transport.pause_reading()
        try:
            await until
        finally:
            if not transport.is_closing():
                transport.resume_reading()


def _open_pool() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),  # Or one tenant's cookies would go out with another's key.
    )


_pool = PerProcess(_open_pool)


@lru_cache(64)
def _route(url: str) -> tuple[URL, str | None]:
    # aiohttp's own `trust_env` would look the proxy up again, on a thread, for each request.
    target = URL(url)
    return target, None if proxy_bypass(target.host or "") else getproxies().get(target.scheme)


@asynccontextmanager
async def post(url: str, key: str | None, body: bytes) -> AsyncIterator[Reply]:
    headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {key}"} if key else {})}
    target, proxy = _route(url)
    try:
        async with asyncio.timeout(get_settings().MODEL_TIMEOUT_SECONDS):
            response = await _pool().post(target, data=body, headers=headers, proxy=proxy, allow_redirects=False)
        async with response:
            yield HttpReply(response)
            # A connection is kept only if its response has ended, which is a moment after the last chunk.
            if not response.content.is_eof():
                with suppress(TimeoutError, aiohttp.ClientError):
                    async with asyncio.timeout(0.02):
                        await response.content.wait_eof()
    except TimeoutError:
        raise
    except aiohttp.ClientError as error:
        raise ConnectionError(type(error).__name__) from error
