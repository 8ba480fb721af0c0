"""A client that sends, steers, aborts, edits, approves, forks and reconnects at random."""

import asyncio
import json
from contextlib import aclosing, suppress
from itertools import count

import aiohttp

from chatkit_django.protocol.events import TERMINAL
from chatkit_django.protocol.fold import fold
from chatkit_django.testing import script

from ..support.client import calls_in
from .record import WORDS, View, Visit

TURNS_PER_SESSION = 12
PATIENCE_SECONDS = 180
CONNECTION_ERRORS = (aiohttp.ClientError, ConnectionError, TimeoutError)
CLIENT_TOOLS = [{"name": "pick", "description": "Let the user pick.", "parameters": {"type": "object"}}]


class Unexpected(Exception):
    pass


class Wire:
    """One user's way to the site. Whatever gets no answer, or a 503, is repeated on any web process."""

    def __init__(self, http, sites, token, random, counts):
        self._http, self._sites, self._random, self._counts = http, sites, random, counts
        self._headers = {"Authorization": f"Token {token}"}

    def _request(self, method, path, **options):
        url = f"{self._random.choice(self._sites)}/api/chat/{path}"
        return self._http.request(method, url, headers=self._headers, **options)

    async def call(self, method, path, body=None, refusals=()):
        """Return the answer's text, or None for one of the refusals."""
        while True:
            with suppress(*CONNECTION_ERRORS):
                async with self._request(method, path, json=body) as response:
                    text = await response.text()
                if response.status in refusals:
                    return None
                if response.ok:
                    return text
                if response.status != 503:
                    raise Unexpected(f"{method} {path}: {response.status} {text[:200]}")
            self._counts["repeated requests"] += 1
            await asyncio.sleep(0.3)

    async def sse(self, path):
        with suppress(*CONNECTION_ERRORS):
            async with self._request("GET", path) as response:
                if response.status not in (200, 404, 429, 503):
                    raise Unexpected(f"GET {path}: {response.status}")
                async for line in response.content:
                    if line.startswith(b"data: ") and line.endswith(b"\n"):
                        yield line[6:-1].decode()

    async def socket(self, session, after):
        ticket = json.loads(await self.call("POST", "ws-ticket"))["ticket"]
        with suppress(*CONNECTION_ERRORS):
            async with self._http.ws_connect(f"{self._random.choice(self._sites)}/ws/chat") as socket:
                await socket.send_json({"type": "auth", "id": 1, "ticket": ticket})
                await socket.send_json({"type": "subscribe", "id": 2, "sessionId": session, "after": after})
                async for frame in socket:
                    if frame.type != aiohttp.WSMsgType.TEXT or frame.data.startswith('{"type":"nack"'):
                        return
                    if not frame.data.startswith('{"type":"ack"'):
                        yield frame.data


class Screen:
    """What a client shows of a session."""

    def __init__(self, wire, visit, random, counts):
        self._wire, self._visit, self._random, self._counts = wire, visit, random, counts
        self.path = f"sessions/{visit.session}"
        self.ended = set()

    async def load(self):
        accepted = set(self._visit.runs)
        text = await self._wire.call("GET", f"{self.path}/history?limit=200")
        history = json.loads(text)
        self._visit.views.append(View(text))
        self.messages, self.cursor = history["messages"], history["eventId"]
        self.ended |= accepted - {run["id"] for run in [*history["queuedRuns"], history.get("currentRun")] if run}
        # A run can end before a frozen web process has told us that it was accepted.
        self.ended |= {run["id"] for run in history["runSnapshots"]}

    async def follow(self):
        while True:
            if self._random.random() < 0.3:
                events = self._wire.socket(self._visit.session, self.cursor)
            else:
                events = self._wire.sse(f"{self.path}/events?after={self.cursor}")
            async with aclosing(events):
                is_reset = await self._show(events)
            self._counts["reconnections"] += 1
            await asyncio.sleep(self._random.uniform(0, 0.3))
            if is_reset or self._random.random() < 0.3:
                self._counts["reloads"] += 1
                await self.load()

    async def _show(self, events):
        async for text in events:
            event = json.loads(text)
            if event["type"] == "reset":
                return True
            if "eventId" not in event:
                raise Unexpected(text)
            self._visit.views[-1].events.append(text)
            self.cursor = event["eventId"]
            fold(self.messages, event)
            if event["type"] in TERMINAL:
                self.ended.add(event["runId"])
            if self._random.random() < 0.02:
                break
        return False


class Client:
    def __init__(self, name, wire, random, record, *, pause):
        self._wire, self._random, self._record, self._pause = wire, random, record, pause
        self._ids = (f"{name}-{number}" for number in count())

    async def chat(self, is_over):
        fork = None
        while not is_over():
            session, is_new, fork = fork or next(self._ids), fork is None, None
            self._visit = Visit(session)
            self._screen = Screen(self._wire, self._visit, self._random, self._record.counts)
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    if is_new:
                        await self._wire.call("POST", "sessions", {"id": session})
                    await self._screen.load()
                self._record.visits.append(self._visit)
                async with asyncio.TaskGroup() as self._tasks:
                    following = self._tasks.create_task(self._screen.follow())
                    fork = await self._stay(is_over)
                    following.cancel()
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await self._screen.load()
            except* Unexpected as errors:
                self._record.violations += [("unexpected answer", str(error)) for error in errors.exceptions]
            except* TimeoutError:
                self._record.violations.append(("stuck", f"{session} waits for {self._open_runs()}"))

    async def _stay(self, is_over):
        """Take some turns, bring the session to rest, and return a fork of it if there is one."""
        fork = None
        # A long chain of forks would outgrow one page of history.
        may_fork = len(self._screen.messages) < 40
        for _ in range(TURNS_PER_SESSION):
            if is_over():
                break
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._turn()
                if may_fork and self._screen.messages and self._random.random() < 0.04:
                    target = self._random.choice(self._screen.messages)["id"]
                    if text := await self._post("fork", "fork", {"messageId": target}, refusals=[404]):
                        fork = json.loads(text)["id"]
                await self._settle(may_leave=True)
            await asyncio.sleep(self._random.uniform(0, 2 * self._pause))
        async with asyncio.timeout(PATIENCE_SECONDS):
            await self._settle(may_leave=False)
            newest = json.loads(await self._wire.call("GET", f"{self._screen.path}/events?poll=1"))["eventId"]
            while int(self._screen.cursor) < int(newest):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        return fork

    async def _turn(self):
        run = await self._start(self._random.choices(["send", "edit", "regenerate"], [8, 1, 1])[0])
        while run and self._random.random() < 0.35:
            await asyncio.sleep(self._random.uniform(0, 0.5))
            action = self._random.choices(["abort", "steer", "send", "edit"], [3, 3, 3, 1])[0]
            if action == "abort":
                await self._post("abort", f"runs/{run}/abort")
            elif action == "steer":
                await self._steer(run)
            else:
                run = await self._start(action)

    async def _start(self, origin):
        run, message = next(self._ids), next(self._ids)
        body = {"runId": run, "messageId": message, "input": self._input(), "tools": CLIENT_TOOLS}
        targets = [each["id"] for each in self._screen.messages[-8:] if origin != "edit" or each["role"] == "user"]
        if origin == "send" or not targets:
            origin, path = "send", "runs"
        else:
            path = f"messages/{self._random.choice(targets)}/{origin}"
        if origin == "regenerate":
            body, message = {"runId": run}, None
        if not await self._post(origin, path, body, refusals=[429] if origin == "send" else [404, 409, 429]):
            self._visit.refused |= {run, message}
            return None
        self._visit.runs[run] = message
        self._record.counts["runs"] += 1
        if self._random.random() < 0.1:
            self._tasks.create_task(self._watch_run(run))
        return run

    async def _steer(self, run):
        body = {"messageId": next(self._ids), "input": self._input()}
        if await self._post("steer", f"runs/{run}/steer", body, refusals=[409]):
            self._visit.steers.append(body["messageId"])
        else:
            self._visit.refused.add(body["messageId"])

    async def _watch_run(self, run):
        seen = self._visit.run_streams[run] = []
        async for text in self._wire.sse(f"{self._screen.path}/runs/{run}/events"):
            seen.append(text)

    def _open_runs(self):
        return self._visit.runs.keys() - self._screen.ended

    async def _settle(self, *, may_leave):
        """Answer calls until every run has ended, or now and then leave one waiting."""
        answered = set()
        while self._open_runs():
            for message in self._screen.messages[-3:]:
                for call in calls_in([message]):
                    if call["state"].startswith("awaiting") and call["id"] not in answered:
                        if may_leave and self._random.random() < 0.15:
                            return
                        answered.add(call["id"])
                        await self._answer(message["runId"], call)
            await asyncio.sleep(0.05)

    async def _answer(self, run, call):
        name = "result" if call.get("client") else self._random.choices(["approve", "deny"], [3, 1])[0]
        if name == "approve":
            self._visit.approved.add(call["toolCallId"])
        body = {"result": "this one"} if name == "result" else {"approved": name == "approve"}
        await self._post(name, f"runs/{run}/tool-calls/{call['toolCallId']}", body, refusals=[404, 409])

    async def _post(self, name, path, body=None, refusals=()):
        text = await self._wire.call("POST", f"{self._screen.path}/{path}", body, refusals)
        self._record.counts[name if text else "refusals"] += 1
        return text

    def _input(self):
        answer = {"words": WORDS, "pause": self._random.choice([0, 0.01, 0.04])}
        steps = []
        while self._random.random() < 0.3:
            tools = self._random.choices(
                ["record", "arecord", "refund", "pick"], [3, 2, 3, 1], k=self._random.randint(1, 2)
            )
            steps.append({**self._random.choice([answer, {}]), "calls": [self._call(tool) for tool in tools]})
        return script(*steps, {**answer, "finish": "cut"} if self._random.random() < 0.02 else answer)

    def _call(self, tool):
        seconds = {"seconds": self._random.choice([0, 0.3])} if tool.endswith("record") else {}
        return {"name": tool, "args": {"name": tool, **seconds}}
