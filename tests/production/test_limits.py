import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from chatkit_django.testing import call, script

from ..host.models import Member
from ..support.client import Client, is_delta, is_waiting
from ..support.local import LocalClient
from ..support.stack import eventually
from .conftest import LIMITS
from .wires import HANG, WIRES, close_code, send


@pytest.fixture
def api(strict):
    with strict.client() as client:
        yield client
        for session in client.call("GET", "sessions")["sessions"]:
            client.call("DELETE", f"sessions/{session['id']}")


def usage(api):
    return api.call("GET", "usage")


def race(strict, api, sessions, wires, text):
    """Send to each session at once, through both web processes, and count the outcomes."""
    barrier = threading.Barrier(len(sessions))

    def one(index):
        with Client(strict.url(("web", "other")[index % 2]), api.token) as client:
            barrier.wait()
            return send(client, wires[index % len(wires)], sessions[index].id, text)

    with ThreadPoolExecutor(len(sessions)) as pool:
        return Counter(pool.map(one, range(len(sessions))))


def assert_refused_everywhere(strict, api, code):
    session = api.session()
    with Client(strict.url("other"), api.token) as other:
        assert {wire: send(other, wire, session.id) for wire in WIRES} == dict.fromkeys(WIRES, code)
    assert session.history()["eventId"] == "0"


def test_usage_reports_what_was_used_and_the_limits(api):
    session = api.session()
    session.ask(script({"words": 5}))
    session.wait(session.send(HANG), is_delta)
    report = usage(api)

    assert 0 < report.pop("tokensResetAt") / 1000 - time.time() <= 86400
    assert report == {
        "runsLastMinute": 2,
        "activeRuns": 1,
        "tokensToday": 15,
        "limits": {
            "runsPerMinute": 8,
            "maxActiveRuns": 3,
            "maxStreams": 4,
            "tokensPerDay": 20_000,
            "steersPerMinute": 3,
            "uploadsPerMinute": 30,
            "framesPerMinute": 1500,
        },
    }


@pytest.mark.parametrize("limit", [60, None])
def test_usage_counts_the_last_minutes_runs_with_or_without_a_limit(chatkit, configure, limit):
    configure(RUNS_PER_MINUTE=limit)
    for text in ("One", "Two"):
        chatkit.send(text)
    users = (chatkit.user, Member.objects.create(email="other@example.com"))

    assert [usage(LocalClient(user, None))["runsLastMinute"] for user in users] == [2, 0]


def test_active_runs_are_limited_in_a_race_and_on_every_wire(strict, api):
    sessions = [api.session() for _ in range(14)]

    assert race(strict, api, sessions, ["rest", "rest", "send", "send", "socket"], HANG) == {
        "accepted": 3,
        "rate_limited": 11,
    }
    assert_refused_everywhere(strict, api, "rate_limited")
    assert (usage(api)["activeRuns"], usage(api)["runsLastMinute"]) == (3, 3)
    with strict.client() as neighbour:
        assert send(neighbour, "rest", neighbour.session().id) == "accepted"


def test_queued_runs_count_and_waiting_runs_do_not(api):
    waiting, busy = api.session(), api.session()
    waiting.ask(script(call("refund", name="x")), until=is_waiting)
    runs = [busy.send(HANG) for _ in range(3)]
    busy.post("runs", 429, input="More")
    busy.post(f"runs/{runs[2]}/abort")
    busy.post("runs", 202, input="More")


def test_every_wire_spends_the_same_minute_and_nothing_is_refunded(strict, api):
    kept = api.session()
    kept.ask("Hello", runId="r1", messageId="m1")
    for wire in WIRES:
        session = api.session()
        assert send(api, wire, session.id, HANG) == "accepted"
        session.post(f"runs/{session.history()['activeRun']['runId']}/abort")
        api.call("DELETE", session.path)

    assert_refused_everywhere(strict, api, "rate_limited")
    kept.post("messages/m1/edit", 429, input="Again")
    kept.post("messages/m1/regenerate", 429)
    assert len(kept.messages()) == 2
    assert kept.send("Hello", runId="r1", messageId="m1") == "r1", "A repeat starts nothing, and costs nothing."


def test_the_minutes_last_run_goes_to_one_racer_and_the_window_slides(strict, api):
    sessions = [api.session() for _ in range(10)]
    for _ in range(7):
        sessions[0].ask("Hello")

    assert race(strict, api, sessions, ["rest"], "Hello") == {"accepted": 1, "rate_limited": 9}
    account = f"user:{api.user_id}"
    [(recent,)] = strict.sql("SELECT recent FROM chatkit_django_allowance WHERE account = %s", account)
    oldest, *rest = json.loads(recent)
    aged = json.dumps([oldest - 60_000, *rest])
    strict.sql("UPDATE chatkit_django_allowance SET recent = %s WHERE account = %s", aged, account)
    assert [send(api, "rest", sessions[0].id) for _ in range(2)] == ["accepted", "rate_limited"]


@pytest.mark.parametrize("ending", ["abort", "delete"])
def test_a_run_that_is_cut_short_still_uses_up_the_days_tokens(strict, api, ending):
    session, steered = api.session(), api.session()
    other = steered.send(HANG)
    run = session.send("padding " * 8000 + HANG)
    session.wait(run, lambda event: event["type"] == "part")
    if ending == "abort":
        session.post(f"runs/{run}/abort")
    api.call("DELETE", session.path)

    assert usage(api)["tokensToday"] > LIMITS["TOKENS_PER_DAY"]
    assert_refused_everywhere(strict, api, "quota_exceeded")
    assert steered.post(f"runs/{other}/steer", 429, input="More")["code"] == "quota_exceeded"
    yesterday = "UPDATE chatkit_django_usage SET created_at = created_at - interval '1 day' WHERE account = %s"
    strict.sql(yesterday, f"user:{api.user_id}")
    assert send(api, "rest", steered.id) == "accepted"


def test_steers_are_limited_across_runs_wires_and_processes(strict, api):
    first, second = api.session(), api.session()
    first.send(HANG, runId="r1")
    second.send(HANG, runId="r1")
    with Client(strict.url("other"), api.token) as other, other.socket() as socket:

        def steer_on_each_wire():
            ids = {"sessionId": second.id, "runId": "r1"}
            return [
                api.post(f"{first.path}/runs/r1/steer", json={"input": "More"}).status_code,
                other.post("steer", json={**ids, "original": "More"}).status_code,
                socket.request("steer", **ids, input="More")["type"],
            ]

        assert steer_on_each_wire() == [202, 202, "ack"]
        assert steer_on_each_wire() == [429, 429, "nack"]


def test_streams_and_sockets_share_their_slots_and_give_them_back(api):
    session = api.session()
    with ExitStack() as held:
        for _ in range(2):
            held.enter_context(session.follow())
            held.enter_context(api.socket())
        streaming = ("sse", "run", "ai-sdk", "ag-ui")
        assert {send(api, wire, session.id) for wire in streaming} == {"rate_limited"}
        assert session.history()["eventId"] == "0"
        with api.socket(authenticate=False) as socket:
            assert socket.request("auth", ticket=api.call("POST", "ws-ticket")["ticket"])["type"] == "nack"
            assert close_code(socket) == 4429

    def open_all():
        with suppress(AssertionError), ExitStack() as held:
            return [held.enter_context(session.follow()) for _ in range(4)]

    for _ in range(6):
        empty = {"id": session.id, "messages": [{"id": "m", "role": "user", "parts": []}]}
        assert api.post("ai-sdk", json=empty).status_code == 400
    eventually(open_all)


def test_frames_are_limited_for_the_user_and_reconnecting_resets_nothing(strict, api):
    def ping_until_closed():
        with suppress(ConnectionClosed), api.socket(authenticate=False) as socket:
            if socket.request("auth", ticket=api.call("POST", "ws-ticket")["ticket"])["type"] == "nack":
                return close_code(socket) == 4429
            # Each counts as 25 frames. There are enough for two minutes' allowances, in case one ends here.
            for _ in range(125):
                socket.call("ping", padding="x" * 400_000)
            pytest.fail("The socket was never closed.")

    eventually(ping_until_closed)
    with strict.client() as neighbour, neighbour.socket() as socket:
        assert socket.call("ping") == {}


def test_frames_sent_without_waiting_are_answered_in_order(api):
    session = api.session()
    with api.socket() as socket:
        for id in range(200):
            socket.connection.send(json.dumps({"type": "subscribe", "id": id, "sessionId": session.id}))
        assert [socket.receive()["id"] for _ in range(200)] == list(range(200))
        socket.connection.send(json.dumps({"type": "send", "id": "last", "sessionId": session.id, "input": "Bye"}))

    eventually(session.messages)


@pytest.mark.parametrize("padding", [0, 500_000])
def test_a_flood_is_cut_off_without_growing_memory_or_stopping_others(strict, api, padding):
    web = psutil.Process(strict.processes["web"].pid)
    frame = json.dumps({"type": "subscribe", "id": 1, "sessionId": api.session().id, "padding": "x" * padding})

    def flood():
        with api.socket() as socket, pytest.raises(ConnectionClosed):
            for _ in range(400 if padding else 1_000_000):
                socket.connection.send(frame)
                with suppress(TimeoutError):
                    socket.connection.recv(0)
            while True:
                socket.receive()

    with strict.client() as neighbour, ThreadPoolExecutor(1) as pool:
        session = neighbour.session()
        session.ask("Warm up.")
        before = peak = web.memory_info().rss
        with neighbour.socket() as socket:
            socket.call("subscribe", sessionId=session.id)
            flooding = pool.submit(flood)
            socket.call("send", sessionId=session.id, input="Hello")
            while not flooding.done():
                peak = max(peak, web.memory_info().rss)
                time.sleep(0.005)
            flooding.result()
            assert socket.events.until()["type"] == "completed"

    assert peak - before < 50_000_000
