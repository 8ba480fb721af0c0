"""A small client of our own wire, over HTTP and the WebSocket, for the benchmarks that the load driver lacks."""

import json
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

import aiohttp

from .site import BenchSite

TERMINAL = ("completed", "failed", "interrupted")


def script(**step: Any) -> str:
    return f"[[ {json.dumps([step])} ]]"


async def median_ms(action: Callable[[], Awaitable[Any]], times: int = 9) -> str:
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        await action()
        samples.append(time.perf_counter() - began)
    return f"{statistics.median(samples) * 1000:.1f} ms"


class Socket:
    def __init__(self, connection: aiohttp.ClientWebSocketResponse) -> None:
        self.connection, self._ids = connection, count()

    async def post(self, type: str, **fields: Any) -> None:
        await self.connection.send_json({"type": type, "id": next(self._ids), **fields})

    async def until(self, *types: str) -> Any:
        while (frame := await self.connection.receive_json(timeout=120))["type"] not in types:
            if frame["type"] == "nack":
                raise RuntimeError(frame)
        return frame

    async def completed(self) -> None:
        if (frame := await self.until(*TERMINAL))["type"] != "completed":
            raise RuntimeError(frame)

    async def call(self, type: str, **fields: Any) -> Any:
        await self.post(type, **fields)
        return (await self.until("ack"))["result"]


class Client:
    def __init__(self, http: aiohttp.ClientSession, base: str) -> None:
        self.http, self.base = http, base

    async def call(self, method: str, path: str, body: Any = None) -> Any:
        async with self.http.request(method, f"{self.base}/api/chat/{path}", json=body) as response:
            return json.loads(await response.read() or "null")

    async def session(self) -> str:
        return str((await self.call("POST", "sessions", {}))["id"])

    def stream(self, path: str, body: Any = None) -> Any:
        method, headers = "POST" if body else "GET", {"Accept": "text/event-stream"}
        return self.http.request(method, f"{self.base}/api/chat/{path}", json=body, headers=headers)

    async def read(self, path: str, body: Any = None) -> bytes:
        async with self.stream(path, body) as response:
            return bytes(await response.read())

    async def turn(self, path: str, **body: Any) -> None:
        if b'"type":"completed"' not in await self.read(path, body):
            raise RuntimeError("The run did not complete.")

    async def socket(self, ticket: str | None = None) -> Socket:
        ticket = ticket or (await self.call("POST", "ws-ticket"))["ticket"]
        socket = Socket(await self.http.ws_connect(f"{self.base}/ws/chat"))
        await socket.call("auth", ticket=ticket)
        return socket


@asynccontextmanager
async def open_client(site: BenchSite) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        headers={"Authorization": f"Token {site.token}"},
        timeout=aiohttp.ClientTimeout(total=180),
        raise_for_status=True,
    ) as http:
        client = Client(http, site.url())
        await client.read(f"sessions/{await client.session()}/runs", {"input": "Warm up."})
        yield client
