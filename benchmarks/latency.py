"""How long single requests take: resuming, stopping, and the small endpoints and commands."""

import asyncio
import io
import statistics
import time
import uuid
from collections.abc import AsyncIterator

import aiohttp
import uvloop

from .site import BenchSite, open_site, print_table
from .wires import Client, median_ms, open_client, script

Rows = AsyncIterator[tuple[str, str]]


async def write_long_answer(site: BenchSite) -> str:
    async with open_client(site) as client:
        session, socket = await client.session(), await client.socket()
        await socket.call("subscribe", sessionId=session)
        # At a model's pace, which takes 400 s. Each tick stores one event, so a faster answer has far fewer to replay.
        await socket.call("send", sessionId=session, runId="r", input=script(tokens=20_000, rate=50))
        await socket.completed()
        return session


async def resuming(client: Client, session: str) -> Rows:
    socket = await client.socket()

    async def on_socket() -> None:
        await socket.post("resume", sessionId=session, runId="r")
        await socket.completed()

    yield "Resume 20,000 tokens, WebSocket", await median_ms(on_socket)
    for name, request in {
        "SSE": (f"sessions/{session}/runs/r/events",),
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
        await socket.completed()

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
    yield "Whole one-token turn, SSE", await median_ms(lambda: client.turn(f"{path}/runs", input="Hello."))


async def tools_and_files(client: Client) -> Rows:
    session, socket = await client.session(), await client.socket()
    await socket.call("subscribe", sessionId=session)
    tools = [{"name": "locate", "description": "Where?", "parameters": {"type": "object"}}]

    async def park_and(resume: str, **fields: object) -> None:
        asking = script(calls=[{"name": "locate", "args": {}}])
        run = (await socket.call("send", sessionId=session, input=asking, tools=tools))["run"]["id"]
        while (event := await socket.until("part", "phase")).get("phase") != "waiting":
            if resume == "answer" and "toolCallId" in event.get("part", {}):
                fields["toolCallId"] = event["part"]["toolCallId"]
        await socket.post(resume, sessionId=session, runId=run, **fields)
        await socket.completed()

    yield "Whole turn with a client tool, WebSocket", await median_ms(lambda: park_and("answer", result="Here."))
    yield "Whole turn with a steer, WebSocket", await median_ms(lambda: park_and("steer", input="Never mind."))

    async def upload(size: int) -> None:
        form = aiohttp.FormData()
        form.add_field("file", io.BytesIO(b"id,city\n" + "7,Köln\n".encode() * (size // 8)), filename="cities.csv")
        async with client.http.post(f"{client.base}/api/chat/attachments", data=form) as response:
            await response.read()

    for label, size in (("1 kB", 1000), ("5 MB", 5_000_000)):
        yield f"Upload a CSV file of {label}", await median_ms(lambda size=size: upload(size))


async def measure(site: BenchSite, long_session: str) -> dict[str, str]:
    async with open_client(site) as client:
        parts = (
            resuming(client, long_session),
            stopping(client, site),
            small_requests(client),
            tools_and_files(client),
        )
        return {label: figure for rows in parts async for label, figure in rows}


async def measure_each(*sites: BenchSite) -> list[dict[str, str]]:
    sessions = await asyncio.gather(*map(write_long_answer, sites))
    return [await measure(site, session) for site, session in zip(sites, sessions, strict=True)]


def main() -> None:
    with open_site() as full, open_site(full=False) as embedded:
        columns = uvloop.run(measure_each(full, embedded))
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    print_table(["Median of 9", "PostgreSQL and Celery", "Embedded"], rows)


if __name__ == "__main__":
    main()
