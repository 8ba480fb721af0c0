"""What crowds cost: idle sockets, readers of one session, waiting runs, running runs and more processes."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

import psutil
import psycopg
import uvloop

from .site import BenchSite, driver, open_site, print_table
from .wires import Client, open_client, script

Rows = AsyncIterator[tuple[str, str]]

SOCKETS, READERS, WAITING, RUNNING = 5000, 1000, 10_000, 200

PARK = f"""
from django.db import models
from chatkit_django.models import Run, Session
sessions = Session.objects.bulk_create(Session(uid=str(n), scope="parked", agent="assistant") for n in range({WAITING}))
runs = Run.objects.bulk_create(Run(uid="r", session=s, status="waiting", input={{}}, position=1) for s in sessions)
Session.objects.filter(scope="parked").update(
    active_run=Run.objects.filter(session=models.OuterRef("pk")).values("pk")
)
"""


def rss(site: BenchSite, name: str) -> int:
    return int(psutil.Process(site.processes[name].pid).memory_info().rss)


def query(site: BenchSite, statement: str) -> Any:
    with psycopg.connect(site.env["DATABASE_URL"]) as connection:
        return connection.execute(statement).fetchall()[0][0]


async def share_of_core(site: BenchSite, seconds: float, *names: str) -> str:
    pids = [site.processes[name].pid for name in names]
    before = driver().cpu_seconds(pids)
    await asyncio.sleep(seconds)
    return f"{(driver().cpu_seconds(pids) - before) / seconds:.1%} of a core"


async def waiting_runs(site: BenchSite) -> Rows:
    yield "Idle worker and PostgreSQL", await share_of_core(site, 3, "worker", "postgres")
    site.manage("shell", "--verbosity=0", "-c", PARK)
    yield f"The same with {WAITING:,} waiting runs", await share_of_core(site, 3, "worker", "postgres")


async def running_runs(site: BenchSite, client: Client) -> Rows:
    before = rss(site, "worker")
    sessions = [await client.session() for _ in range(RUNNING)]
    for session in sessions:
        await client.call("POST", f"sessions/{session}/runs", {"runId": "r", "input": script(tokens=600, rate=1)})
    answering = "SELECT count(*) FROM chatkit_django_run WHERE phase = 'answering'"
    async with asyncio.timeout(60):
        while query(site, answering) < RUNNING:  # noqa: ASYNC110
            await asyncio.sleep(1)
    yield (
        f"Worker memory for each of {RUNNING} running runs",
        f"{(rss(site, 'worker') - before) / RUNNING / 1e3:.0f} kB",
    )
    for session in sessions:
        await client.call("POST", f"sessions/{session}/runs/r/abort")


async def answer_sizes(site: BenchSite, client: Client) -> Rows:
    stored = (
        "SELECT (SELECT sum(length(body)) FROM chatkit_django_event)"
        " + (SELECT sum(length(text) + length(search_text)) FROM chatkit_django_part)"
    )
    for tokens in (500, 5000):
        before = query(site, stored)
        body = {"input": script(tokens=tokens, rate=2000)}
        sent = len(await client.read(f"sessions/{await client.session()}/runs", body))
        figure = f"{sent / tokens:.0f} and {(query(site, stored) - before) / tokens:.0f}"
        yield f"Bytes sent, and characters of text stored, for each of {tokens:,} tokens", figure


async def readers(site: BenchSite, client: Client) -> Rows:
    load, session = driver(), await client.session()
    turns = [load.Turn(250) for _ in range(READERS)]
    responses = [await client.stream(f"sessions/{session}/events") for _ in turns]

    async def read(response: Any, turn: Any) -> None:
        async with response:
            while len(turn.lag_ms) < turn.expected:
                if not (data := await response.content.readany()):
                    raise RuntimeError("A reader's stream ended early.")
                turn.feed(data, time.monotonic())

    reading = asyncio.gather(*map(read, responses, turns))
    await client.call("POST", f"sessions/{session}/runs", {"input": script(tokens=250, rate=50)})
    await asyncio.wait_for(reading, 60)
    lags = [lag for turn in turns for lag in turn.lag_ms.values()]
    figure = f"{load.percentile(lags, 0.5):.0f} and {load.percentile(lags, 0.99):.0f} ms"
    yield f"Lag of {READERS:,} SSE readers of one session, p50 and p99", figure


async def idle_sockets(site: BenchSite, client: Client) -> Rows:
    connections = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
    memory, opened = rss(site, "web"), query(site, connections)
    listeners = []
    while len(listeners) < SOCKETS:
        ticket = (await client.call("POST", "ws-ticket"))["ticket"]
        sockets = await asyncio.gather(*(client.socket(ticket) for _ in range(50)))
        # Reading is what answers the server's pings.
        listeners += [asyncio.create_task(socket.connection.receive()) for socket in sockets]
    yield f"Web memory for each of {SOCKETS:,} idle sockets", f"{(rss(site, 'web') - memory) / SOCKETS / 1e3:.0f} kB"
    yield "Database connections that they add", str(query(site, connections) - opened)
    yield "Web process while they idle, over 90 s", await share_of_core(site, 90, "web")
    yield "Sockets that were dropped", str(sum(listener.done() for listener in listeners))
    for listener in listeners:
        listener.cancel()


async def one_of_each(site: BenchSite) -> list[tuple[str, str]]:
    async with open_client(site) as client:
        memory = psutil.Process(site.processes["web"].pid).memory_full_info()
        rows = [("Web process, PSS and RSS", f"{memory.pss / 1e6:.0f} and {memory.rss / 1e6:.0f} MB")]
        parts = (waiting_runs(site), answer_sizes(site, client), running_runs(site, client), idle_sockets(site, client))
        return rows + [row for part in parts async for row in part]


async def two_of_each(site: BenchSite) -> list[tuple[str, str]]:
    load, waits = driver(), []
    async with open_client(site) as client:
        targets = [site.target(web=name) for name in ("web", "web1")]
        for target in targets:
            await load.warm_up(client.http, target)
        before = {name: load.cpu_seconds([process.pid]) for name, process in site.processes.items()}
        running = asyncio.gather(*(load.paced(client.http, target, 25) for target in targets))
        with psycopg.connect(site.env["DATABASE_URL"], autocommit=True) as connection:
            while not (await asyncio.wait([running], timeout=0.05))[0]:
                waits += connection.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchall()[0]
        if any(each["tokens_lost"] or each["errors"] for each in running.result()):
            raise RuntimeError(running.result())
        used = {name: load.cpu_seconds([site.processes[name].pid]) - cpu for name, cpu in before.items()}
        return [
            ("Two workers' CPU for 50 streams", f"{used['worker']:.1f} and {used['worker1']:.1f} s"),
            ("Two web processes' CPU", f"{used['web']:.1f} and {used['web1']:.1f} s"),
            ("PostgreSQL's CPU for each 300-token run", f"{used['postgres'] / 50 * 1000:.0f} ms"),
            ("Samples in which a lock was awaited", f"{sum(map(bool, waits))} of {len(waits)}"),
            *[row async for row in readers(site, client)],
        ]


def main() -> None:
    with open_site() as site:
        rows = uvloop.run(one_of_each(site))
    with open_site(webs=2, workers=2) as site:
        rows += uvloop.run(two_of_each(site))
    print_table(["On PostgreSQL and Celery", ""], rows)


if __name__ == "__main__":
    main()
