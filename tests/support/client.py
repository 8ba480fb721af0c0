"""A client of our own wire, over HTTP and the WebSocket."""

import json
from contextlib import contextmanager
from itertools import count

import httpx
from websockets.sync.client import connect

from chatkit_django.protocol.events import TERMINAL
from chatkit_django.protocol.fold import fold

TIMEOUT = 60


def is_terminal(event):
    return event["type"] in TERMINAL


def is_delta(event):
    return event["type"] == "delta"


def is_waiting(event):
    return event.get("phase") == "waiting"


def folded(events, messages=()):
    messages = json.loads(json.dumps(list(messages)))
    for event in events:
        fold(messages, event)
    return messages


def text_of(message):
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")


def calls_in(messages):
    return [part for message in messages for part in message["parts"] if part["type"] == "tool-call"]


class Events:
    """Events as they arrive. `seen` has all that were read."""

    def __init__(self, source):
        self._source, self.seen = source, []

    def __iter__(self):
        for event in self._source:
            self.seen.append(event)
            yield event

    def until(self, condition=is_terminal):
        for event in self:
            if condition(event):
                return event
        raise AssertionError(f"The stream ended first, after {self.seen[-3:]}")


def read_sse(response):
    last_id, rest = None, b""
    for chunk in response.iter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"id: "):
                last_id = line[4:].decode()
            elif line.startswith(b"data: "):
                event = json.loads(line[6:])
                assert event.get("eventId") == last_id
                last_id = None
                yield event


class Client(httpx.Client):
    """Paths are relative to /api/chat/."""

    def __init__(self, site, token, user_id=None):
        headers = {"Authorization": f"Token {token}"} if token else {}
        super().__init__(base_url=f"{site}/api/chat/", headers=headers, timeout=TIMEOUT, verify=False)
        self.site, self.token, self.user_id = site, token, user_id

    def call(self, method, path, body=None, status=None, **options):
        """Make a request that must succeed, or have the given status, and return its JSON."""
        response = self.request(method, path, json=body, **options)
        assert response.status_code == status if status else response.is_success, (response, response.text)
        return response.json() if response.content else None

    def session(self, **body):
        return Conversation(self, self.call("POST", "sessions", body, 201)["id"])

    def change_user(self, **fields):
        self.post(f"{self.site}/test/members/{self.user_id}", json=fields).raise_for_status()

    @contextmanager
    def events(self, path, body=None, headers=None, **params):
        headers = {"Accept": "text/event-stream", **(headers or {})}
        method = "GET" if body is None else "POST"
        with self.stream(method, path, json=body, params=params, headers=headers) as response:
            assert response.status_code == 200, (response, response.read())
            yield Events(read_sse(response))

    @contextmanager
    def socket(self, authenticate=True):
        with connect(f"{self.site.replace('http', 'ws')}/ws/chat", open_timeout=TIMEOUT, proxy=None) as connection:
            socket = Socket(connection)
            if authenticate:
                socket.call("auth", ticket=self.call("POST", "ws-ticket")["ticket"])
            yield socket


class Conversation:
    def __init__(self, client, id):
        self.client, self.id, self.path = client, id, f"sessions/{id}"

    def post(self, path, status=None, **body):
        return self.client.call("POST", f"{self.path}/{path}", body, status)

    def send(self, input, **body):
        """Return the accepted run's id."""
        return self.post("runs", 202, input=input, **body)["run"]["id"]

    def stream(self, input, **body):
        return self.client.events(f"{self.path}/runs", {"input": input, **body})

    def ask(self, input, until=is_terminal, **body):
        """Send, and return the run's events up to its end."""
        with self.stream(input, **body) as events:
            events.until(until)
            return events.seen

    def follow(self, run=None, **params):
        return self.client.events(f"{self.path}/runs/{run}/events" if run else f"{self.path}/events", **params)

    def wait(self, run, until=is_terminal, **params):
        with self.follow(run, **params) as events:
            return events.until(until)

    def run(self, id):
        return self.client.call("GET", f"{self.path}/runs/{id}")

    def history(self, **params):
        return self.client.call("GET", f"{self.path}/history", params=params)

    def messages(self):
        """Return the whole history, through all its pages."""
        pages = [self.history()]
        while pages[-1]["hasMore"]:
            pages.append(self.history(cursor=pages[-1]["cursor"]))
        return [message for page in reversed(pages) for message in page["messages"]]


class Socket:
    def __init__(self, connection):
        self.connection, self._ids, self._early = connection, count(), []
        self.events = Events(self._events())

    def receive(self):
        return json.loads(self.connection.recv(TIMEOUT))

    def request(self, type, **fields):
        """Return the ack or nack."""
        id = f"r{next(self._ids)}"
        self.connection.send(json.dumps({"type": type, "id": id, **fields}))
        while (frame := self.receive())["type"] not in ("ack", "nack"):
            self._early.append(frame)
        assert frame["id"] == id
        return frame

    def call(self, type, **fields):
        frame = self.request(type, **fields)
        assert frame["type"] == "ack", frame
        return frame["result"]

    def _events(self):
        while True:
            yield self._early.pop(0) if self._early else self.receive()
