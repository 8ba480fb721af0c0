"""Two web processes, two workers and many clients, with faults spread evenly over the runs."""

import asyncio
import re
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from random import Random

import aiohttp
import psycopg

from ..faults.scene import MODEL, logged_exceptions
from ..support.stack import open_stack
from . import checker, faults
from .client import Client, Wire
from .record import Record

LEASE = 4
WEBS, WORKERS = ("web1", "web2"), ("worker1", "worker2")
FAULTS_AT_ONCE = 2


@contextmanager
def open_site(agent="tests.host.agents.tester", lease=LEASE, webs=WEBS, workers=WORKERS):
    chatkit = {"AGENTS": [agent], "LEASE_SECONDS": lease, "SHUTDOWN_GRACE_SECONDS": 0.3}
    with open_stack(chatkit=chatkit, model=MODEL, web=False, worker=False) as stack:
        for name in workers:
            stack.worker(name, concurrency=50)
        for name in webs:
            stack.web(name)
        stack.wait_until_ready()
        yield stack


def play(stack, *, seed, clients, runs, fault_count=0, seconds=float("inf"), pause=0.05, meanwhile=None):
    """Chat until the runs and the faults are reached or the time is up, and return the checked record.

    The seed fixes the faults and each client's random numbers, but not how the processes are scheduled.
    """
    record, deadline = Record(), time.monotonic() + seconds
    sites = [stack.url(name) for name in WEBS if name in stack.processes]
    tokens = []
    for _ in range(clients):
        with stack.client("web1") as client:
            tokens.append(client.token)

    async def main():
        planned = faults.plan(Random(seed), fault_count, LEASE)
        breaking = asyncio.create_task(break_things(stack, record, planned, runs, deadline))
        watching = meanwhile and asyncio.create_task(meanwhile(record))

        def is_over():
            return time.monotonic() > deadline or (breaking.done() and record.counts["runs"] >= runs)

        timeout = aiohttp.ClientTimeout(total=None, sock_read=60)
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=timeout) as http:
            chats = []
            for number, token in enumerate(tokens):
                random = Random(f"{seed} {number}")
                wire = Wire(http, sites, token, random, record.counts)
                chats.append(Client(f"c{number}", wire, random, record, pause=pause).chat(is_over))
            await asyncio.gather(breaking, *chats)
        if watching:
            watching.cancel()

    asyncio.run(main())
    for name in stack.processes:
        revive(stack, record, name)
    verdicts = (stack.folder / "verdicts").read_text().splitlines()
    with psycopg.connect(stack.env["DATABASE_URL"], autocommit=True) as connection:
        record.violations += checker.check(record, connection, verdicts)
    record.counts.update(tally(stack, record), **{"model requests": len(verdicts)})
    return record


async def break_things(stack, record, planned, runs, deadline):
    slots, busy = asyncio.Semaphore(FAULTS_AT_ONCE), defaultdict(asyncio.Lock)

    async def inflict(name, fault, seconds):
        async with busy[name]:
            await asyncio.to_thread(revive, stack, record, name)
            await asyncio.to_thread(fault, stack.processes[name], seconds)
        record.counts.update(["faults", f"faults: {fault.__name__} {name.rstrip('12')}"])
        slots.release()

    async with asyncio.TaskGroup() as tasks:
        for number, fault in enumerate(planned, 1):
            due = runs * number / (len(planned) + 1)
            while record.counts["runs"] < due and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            await slots.acquire()
            if time.monotonic() > deadline:
                break
            tasks.create_task(inflict(*fault))


def revive(stack, record, name):
    process = stack.processes[name]
    if process.popen.poll() is not None:
        record.violations.append(("process died", f"{name}: {process.output()[-500:]}"))
        process.start()


def tally(stack, record):
    """Count what shows that the faults struck runs in progress."""
    ends = "SELECT concat_ws(' ', 'ended:', status, nullif(error_code, '')), count(*) FROM chatkit_django_run"
    [(unknown,)] = stack.sql("SELECT count(*) FROM chatkit_django_part WHERE error LIKE %s", "%outcome is unknown%")
    [(continued,)] = stack.sql(
        "SELECT count(*) FROM chatkit_django_message m JOIN chatkit_django_run r ON r.id = m.run_id"
        " WHERE m.metadata LIKE %s AND r.status = 'completed' AND r.account <> ''",
        "%incomplete%",
    )
    return {
        **dict(stack.sql(f"{ends} WHERE account <> '' GROUP BY 1")),
        "events shown": sum(len(view.events) for visit in record.visits for view in visit.views),
        "tools run": stack.sql("SELECT count(*) FROM host_effect")[0][0],
        "calls of unknown outcome": unknown,
        "answers cut short and continued": continued,
        **count_exceptions(stack),
    }


def count_exceptions(stack):
    """Count the logged exceptions by type. An outage rightly causes some, such as a tool's failure."""
    logs = "".join((stack.folder / f"{name}.log").read_text() for name in (*WEBS, *WORKERS) if name in stack.processes)
    types = (re.findall(r"^([\w.]+)(?::|$)", record, re.MULTILINE) for record in logged_exceptions(logs))
    return Counter(f"logged: {found[-1] if found else 'other'}" for found in types)


def keep_evidence(stack):
    """Copy the logs and the database, which would go with the site."""
    stack.processes["postgres"].stop()
    folder = shutil.copytree(stack.folder, tempfile.mkdtemp(prefix="chatkit-chaos-"), dirs_exist_ok=True)
    print(f"The logs and the database are in {folder}.")


def report(record):
    """Print the counts and the first violations."""
    print("| | Count |\n|---|---|")
    for name, count in [*sorted(record.counts.items()), ("violations", len(record.violations))]:
        print(f"| {name} | {count:,} |")
    for kind, details in record.violations[:30]:
        print(f"{kind}: {details[:600]}")
