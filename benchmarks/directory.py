"""How the session directory, and a turn, fare as a history grows to 100,000 messages. Takes about two minutes."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

import psutil
import uvloop

from .seed import COMMON_WORD, RARE_WORD, seed
from .site import BenchSite, open_site, print_table
from .wires import Client, median_ms, open_client

#: A history of seeded turns that just fills the default context window has about this many messages.
SHORT, WINDOW, LONG = 100, 2000, 100_000

Rows = AsyncIterator[tuple[str, str]]


def since(began: float) -> str:
    return f"{(time.perf_counter() - began) * 1000:,.0f} ms"


async def search(client: Client, word: str) -> None:
    if not (await client.call("GET", f"sessions?q={word}"))["sessions"]:
        raise RuntimeError(f"The search did not find {word}.")


async def export(client: Client, site: BenchSite, session: str, format: str) -> str:
    web, size = psutil.Process(site.processes["web"].pid), 0
    before = peak = web.memory_info().rss
    began = time.perf_counter()
    async with client.http.get(f"{client.base}/api/chat/sessions/{session}/export?as={format}") as response:
        async for piece in response.content.iter_any():
            size += len(piece)
            peak = max(peak, web.memory_info().rss)
    return f"{since(began)} for {size / 1e6:.2f} MB, peak memory +{(peak - before) / 1e6:.1f} MB"


async def directory(client: Client, site: BenchSite, session: str, messages: int) -> Rows:
    yield "List", await median_ms(lambda: client.call("GET", "sessions"))
    yield "Search, rare word", await median_ms(lambda: search(client, RARE_WORD), 5)
    yield "Search, common word", await median_ms(lambda: search(client, COMMON_WORD))
    for format in ("json", "markdown"):
        yield f"Export as {format}, once", await export(client, site, session, format)
    began = time.perf_counter()
    copy = await client.call("POST", f"sessions/{session}/fork", {"messageId": f"assistant{messages // 2 - 1}"})
    yield "Fork at the last message, once", since(began)
    began = time.perf_counter()
    await client.call("DELETE", f"sessions/{copy['id']}")
    yield "Delete that fork, once", since(began)


async def turns(client: Client, session: str) -> Rows:
    path = f"sessions/{session}"
    # Cursors are opaque to clients. This one is made up, to spare a thousand requests.
    deep = f"{(await client.call('GET', f'{path}/history'))['cursor'].rpartition('-')[0]}-1000"

    async def turn(route: str, **body: Any) -> None:
        await client.turn(f"{path}/{route}", input="Hello.", **body)

    yield "History, first page", await median_ms(lambda: client.call("GET", f"{path}/history"), 15)
    yield (
        "History, a page near the start",
        await median_ms(lambda: client.call("GET", f"{path}/history?cursor={deep}"), 15),
    )
    for name, route in (("AI SDK", "ai-sdk"), ("AG-UI", "ag-ui")):
        took = await median_ms(lambda route=route: client.call("GET", f"{route}/{session}/messages"), 15)
        yield f"History, first page, {name}", took
    yield "Send, whole one-token turn", await median_ms(lambda: turn("runs"), 15)
    await turn("runs", messageId="last")
    yield "Edit the last turn, whole turn", await median_ms(lambda: turn("messages/last/edit", messageId="last"), 15)


async def measure(site: BenchSite, *, full: bool) -> dict[int, dict[str, str]]:
    figures: dict[int, dict[str, str]] = {SHORT: {}, WINDOW: {}, LONG: {}}
    async with open_client(site) as client:
        for messages in figures:
            session, column = f"of{messages}", figures[messages]
            await asyncio.to_thread(seed, site, session, messages=messages)
            if messages != SHORT:
                column |= {label: figure async for label, figure in turns(client, session)}
            if messages != WINDOW:
                column |= {label: figure async for label, figure in directory(client, site, session, messages)}
        if full:
            await asyncio.to_thread(site.manage, "chatkit_search_index")
            figures[LONG]["Search, rare word, trigram index"] = await median_ms(lambda: search(client, RARE_WORD))
    return figures


def main() -> None:
    for name, full in (("PostgreSQL and Celery", True), ("Embedded", False)):
        with open_site(full=full) as site:
            figures = uvloop.run(measure(site, full=full))
        header = [name, f"{SHORT} messages", f"{WINDOW:,} (a full context window)", f"{LONG:,}"]
        print_table(
            header, [[label, *(column.get(label, "") for column in figures.values())] for label in figures[LONG]]
        )
        print()


if __name__ == "__main__":
    main()
