"""Our own wire inside the test's process, with a worker that the test drives step by step."""

import asyncio
import time
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress

import httpx
from django.core.handlers.wsgi import WSGIHandler
from rest_framework.authtoken.models import Token

from chatkit_django.bus.loop import background
from chatkit_django.models import Session
from chatkit_django.runner.service import get_runner, load_engine
from chatkit_django.store import events
from chatkit_django.testing.chat import dispatched

from .client import TIMEOUT, Client, Conversation, calls_in, folded, is_terminal

#: In a step's text: the model stops before this delta, until the worker is released.
HOLD = "<hold>"


class Worker:
    def __init__(self, model):
        self._model, self._tasks, self._holds = model, [], []

    async def hold(self):
        """Stop the calling tool, or the model, until `release`."""
        self._holds.append(released := Future())
        try:
            await asyncio.wrap_future(released)
        finally:
            with suppress(ValueError):
                self._holds.remove(released)

    @asynccontextmanager
    async def post(self, url, key, body):
        async with self._model.post(url, key, body) as reply:
            read = reply.read

            async def read_or_hold():
                if HOLD.encode() in (data := await read()):
                    await self.hold()
                return data

            reply.read = read_or_hold
            yield reply

    def work(self):
        """Execute until each run has ended, waits or is held, and all that it has said is stored."""
        load_engine()
        deadline = time.monotonic() + TIMEOUT
        while not background().run(self._is_quiet()).result(TIMEOUT):
            assert time.monotonic() < deadline, "The worker is still busy."
            time.sleep(0.003)

    def release(self):
        holds, self._holds = self._holds, []
        for released in holds:
            if released.set_running_or_notify_cancel():
                released.set_result(None)
        self.work()

    def finish(self):
        self.work()
        while self._tasks:
            self.release()

    async def _is_quiet(self):
        while dispatched:
            self._tasks.append(asyncio.create_task(get_runner().execute(dispatched.popleft())))
        for task in [task for task in self._tasks if task.done()]:
            self._tasks.remove(task)
            task.result()
        return len(self._tasks) == len(self._holds) and not any(each.queue for each in get_runner().recorders)


class LocalClient(Client):
    """Calls Django's WSGI handler directly, so it polls where another client would stream."""

    def __init__(self, user, worker):
        headers = {"Authorization": f"Token {Token.objects.get_or_create(user=user)[0].key}"}
        transport = httpx.WSGITransport(WSGIHandler())
        httpx.Client.__init__(self, base_url="http://testserver/api/chat/", headers=headers, transport=transport)
        self.user, self.worker = user, worker

    def session(self, **body):
        return LocalConversation(self, super().session(**body).id)


class LocalConversation(Conversation):
    """`seen` has the session's events, as a client that has followed it from the start would."""

    def __init__(self, client, id):
        super().__init__(client, id)
        self.seen, self.cursor = [], int(self.history()["eventId"])
        self._key = Session.objects.filter(uid=id).latest("pk").pk
        self._base = self.messages()

    def poll(self, after):
        return self.client.call("GET", f"{self.path}/events", params={"poll": 1, "after": after})

    def catch_up(self):
        """Return the events that are new."""
        # From the log, as an open subscription reads it: a poll would get a reset after some edits.
        start = len(self.seen)
        while entries := events.read(self._key, self.cursor)[0]:
            assert [entry.number - self.cursor for entry in entries] == list(range(1, len(entries) + 1))
            self.seen += [entry.decode() for entry in entries]
            self.cursor = entries[-1].number
        return self.seen[start:]

    def work(self):
        self.client.worker.work()
        return self.catch_up()

    def release(self):
        self.client.worker.release()
        return self.catch_up()

    def ask(self, input, **body):
        """Send, let the worker do what it can, and return the run as it is then."""
        run = self.send(input, **body)
        self.work()
        return self.run(run)

    def calls(self):
        return calls_in(self.messages())

    def answer(self, run, call, status=202, **body):
        return self.post(f"runs/{run}/tool-calls/{call['toolCallId']}", status, **body)

    def check(self):
        """Assert what holds of every session at every moment."""
        self.catch_up()
        page = self.history()
        assert folded(self.seen, self._base) == (self.messages() if page["hasMore"] else page["messages"])
        unfinished, active = set(), None
        for event in self.seen:
            run = event.get("runId")
            if event["type"] in ("run.queued", "run.started", "history.replaced"):
                unfinished.add(run)
            assert run is None or run in unfinished, f"{event} is outside its run."
            if event["type"] == "run.started":
                assert active is None
                active = run
            elif is_terminal(event):
                unfinished.remove(run)
                active = None if run == active else active
        assert (page["activeRun"] or {}).get("runId") == active
        assert {run["id"] for run in page["queuedRuns"]} == unfinished - {active}
        assert len({run["id"] for run in page["runSnapshots"]}) == len(page["runSnapshots"])
