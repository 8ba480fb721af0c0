"""How long single requests take: resuming, stopping, and the small endpoints and commands."""

import asyncio
import statistics
import time
import uuid
from collections.abc import AsyncIterator

import uvloop

from .site import BenchSite, open_site, print_table
from .wires import TERMINAL, Client, median_ms, open_client, script

Rows = AsyncIterator[tuple[str, str]]


async def resuming(client: Client) -> Rows:
    session = await client.session()
    await client.read(f"sessions/{session}/runs", {"runId": "r", "input": script(tokens=20_000, rate=5000)})
    socket = await client.socket()

    async def on_socket() -> None:
        await socket.post("resume", sessionId=session, runId="r")
        await socket.until(*TERMINAL)

    yield "Resume 20,000 tokens, SSE", await median_ms(lambda: client.read(f"sessions/{session}/runs/r/events"))
    yield "Resume 20,000 tokens, WebSocket", await median_ms(on_socket)
    for name, request in {
        "ChatKit": (f"events?sessionId={session}&runId=r",),
        "AI SDK": (f"ai-sdk/{session}/stream?runId=r",),
        "AG-UI": ("ag-ui", {"threadId": session, "runId": "r", "messages": []}),
    }.items():
        if b"t19999@" not in await client.read(*request):
            raise RuntimeError(f"{name} did not get the whole answer.")
        yield f"Resume 20,000 tokens, {name}", await median_ms(lambda request=request: client.read(*request))
    yield "History with that answer", await median_ms(lambda: client.call("GET", f"sessions/{session}/history"))


async def stopping(client: Client, site: BenchSite) -> Rows:
    socket = await client.socket()
    for wire in ("REST", "WebSocket"):
        shown, closed = [], []
        for _ in range(9):
            session, tag = await client.session(), uuid.uuid4().hex
            await socket.call("subscribe", sessionId=session)
            # The model notices a closed connection only when it writes, so it writes often.
            await socket.call("send", sessionId=session, runId="r", input=tag + script(tokens=5000, rate=500))
            await socket.until("delta")
            began = time.monotonic()
            stop = asyncio.ensure_future(
                client.call("POST", f"sessions/{session}/runs/r/abort")
                if wire == "REST"
                else socket.post("abort", sessionId=session, runId="r")
            )
            await socket.until("interrupted")
            shown.append(time.monotonic() - began)
            await stop
            await socket.call("unsubscribe", sessionId=session)
            await asyncio.sleep(0.3)
            async with client.http.get(f"{site.url('model')}/requests", params={"tag": tag}) as response:
                closed.append((await response.json())[0]["ended"] - began)
        yield f"Stop reaches the client, {wire}", f"{statistics.median(shown) * 1000:.1f} ms"
        yield f"Stop closes the model request, {wire}", f"{statistics.median(closed) * 1000:.1f} ms"


async def small_requests(client: Client) -> Rows:
    session, socket = await client.session(), await client.socket()
    path = f"sessions/{session}"
    await socket.call("subscribe", sessionId=session)

    async def turn(type: str, **fields: object) -> None:
        await socket.post(type, sessionId=session, **fields)
        await socket.until(*TERMINAL)

    await turn("send", runId="r", messageId="m", input="Hello.")
    yield "Whole one-token turn, WebSocket", await median_ms(lambda: turn("send", input="Hello."))
    for method, route, body in [
        ("POST", "sessions", {}),
        ("GET", path, None),
        ("PATCH", path, {"title": "Renamed"}),
        ("POST", f"{path}/read", None),
        ("GET", f"{path}/runs/r", None),
        ("GET", f"{path}/events?poll=1&after=0", None),
        ("PUT", f"{path}/messages/m/feedback", {"rating": "up"}),
        ("GET", "agents", None),
        ("GET", "usage", None),
        ("POST", "ws-ticket", None),
    ]:
        took = await median_ms(lambda request=(method, route, body): client.call(*request))
        yield f"`{method} {route.replace(path, 'S')}`", took
    yield "Whole regenerated turn, WebSocket", await median_ms(lambda: turn("regenerate", targetId="m"))
    yield "Whole one-token turn, SSE", await median_ms(lambda: client.read(f"{path}/runs", {"input": "Hello."}))


async def measure(site: BenchSite) -> dict[str, str]:
    async with open_client(site) as client:
        parts = (resuming(client), stopping(client, site), small_requests(client))
        return {label: figure for rows in parts async for label, figure in rows}


def main() -> None:
    columns = []
    for full in (True, False):
        with open_site(full=full) as site:
            columns.append(uvloop.run(measure(site)))
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    print_table(["Median of 9", "PostgreSQL and Celery", "Embedded"], rows)


if __name__ == "__main__":
    main()
