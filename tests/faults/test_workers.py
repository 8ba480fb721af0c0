import json
import os
import signal
import threading
import time

import psutil
import pytest
import redis

from chatkit_django.runs.calls import UNKNOWN_OUTCOME
from chatkit_django.testing import script

from ..support.client import calls_in, is_delta, text_of
from ..support.stack import eventually
from .scene import CHATKIT, GRACE, LEASE, SLACK, frozen


@pytest.fixture(params=[("threads", "prefork"), ("prefork", "threads")], ids=lambda pair: pair[0])
def workers(request, stack):
    """The worker to break, and the one that is to take over."""
    return [stack.processes[name] for name in request.param]


def belongs(pid, worker):
    return worker.pid in (pid, psutil.Process(pid).ppid())


def assert_outcome_unknown(scene):
    messages = scene.finish()
    [call] = calls_in(messages)
    assert (call["state"], call["error"], text_of(messages[-1])) == ("error", UNKNOWN_OUTCOME, "end")
    assert len(scene.traces()) == 1


def test_the_runs_of_a_killed_worker_are_continued_within_a_lease(scene, workers, record_property):
    victim, spare = workers
    with frozen(spare):
        answering, calling, claimed = scene().in_answer(), scene().in_tool(), scene().before_start()
    victim.kill()
    killed = time.monotonic()
    answering.until_cut()
    delay = time.monotonic() - killed

    record_property("takeover_seconds", delay)
    assert delay < LEASE + SLACK
    answering.finish_continued()
    assert belongs(answering.askers()[1], spare)
    assert_outcome_unknown(calling)
    assert [text_of(message) for message in claimed.finish()] == ["end"]


def test_a_stopping_worker_takes_nothing_new_lets_runs_finish_and_hands_over_the_rest(scene, workers):
    victim, spare = workers
    with frozen(spare):
        short, long, calling = scene().in_answer(), scene().in_answer(), scene().in_tool()
    new = scene()
    victim.popen.terminate()
    stopped = time.monotonic()
    eventually(lambda: "Warm shutdown" in victim.output())
    short.finish_undisturbed()
    new.in_answer()
    long.until_cut()

    assert time.monotonic() - stopped > GRACE
    assert long.row("crashes", "run") == (0,), "It was taken over, not handed over."
    assert victim.popen.wait(30) == 0
    long.finish_continued()
    assert_outcome_unknown(calling)
    new.finish_undisturbed()
    assert belongs(new.askers()[0], spare)


def test_a_frozen_worker_writes_nothing_once_it_is_replaced(scene, workers):
    victim, spare = workers
    with frozen(spare):
        answering, calling = scene().in_answer(), scene().in_tool()
    with frozen(victim):
        answering.until_cut()
        calling.events.until(lambda event: event.get("part", {}).get("state") == "error")
        calling.open_gate()
    eventually(lambda: answering.stack.model_requests(answering.gate)[0]["state"] == "dropped")
    answering.catch_up()

    answering.finish_continued()
    assert_outcome_unknown(calling)


def test_a_worker_frozen_inside_a_commit_delays_an_abort_by_three_seconds_at_most(stack, scene, record_property):
    answering = scene().in_answer()
    caught, thawed = threading.Event(), threading.Event()

    def hold(statements):
        if answering.session.id.encode() in statements and not caught.is_set():
            caught.set()
            thawed.wait(60)

    stack.proxy.on_commit = hold
    assert caught.wait(30)
    with frozen(stack.processes["threads"], stack.processes["prefork"]):
        began = time.monotonic()
        run = answering.session.post(f"runs/{answering.run}/abort", 200)["run"]
        delay = time.monotonic() - began
    thawed.set()
    eventually(lambda: stack.model_requests(answering.gate)[0]["state"] == "dropped")

    record_property("abort_seconds", delay)
    assert delay < 3 + SLACK
    assert run["status"] == "interrupted"
    answering.finish("interrupted")


def test_a_run_that_loses_three_workers_fails_and_the_next_turn_works(stack, scene):
    with frozen(stack.processes["threads"]):
        doomed = scene().before_start()
        for lost in range(3):
            eventually(lambda lost=lost: len(doomed.traces()) > lost)
            [(pid,)] = stack.sql("SELECT tool_call_id FROM host_effect ORDER BY id DESC LIMIT 1")
            assert belongs(int(pid), stack.processes["prefork"])
            os.kill(int(pid), signal.SIGKILL)
        assert doomed.events.until()["run"]["error"]["code"] == "worker_lost"

    assert doomed.session.ask(script("Fine."))[-1]["type"] == "completed"


@pytest.mark.parametrize("copies", [0, 5], ids=["lost", "repeated"])
def test_a_run_executes_once_however_often_its_task_arrives(stack, scene, copies):
    with redis.Redis.from_url(stack.env["REDIS_URL"]) as broker:
        answering = scene()
        with frozen(stack.processes["threads"], stack.processes["prefork"]):
            # A worker that waits on the queue would be given the task, frozen or not.
            eventually(lambda: broker.info("clients")["blocked_clients"] == 0)
            answering.send_answer()
            task = json.loads(eventually(lambda: broker.lpop("chatkit")))
            for copy in range(copies):
                task["properties"]["delivery_tag"] += str(copy)
                broker.lpush("chatkit", json.dumps(task))
    answering.events.until(is_delta)

    answering.finish_undisturbed()


def test_with_no_worker_a_run_can_be_aborted_and_fails_in_time(stack, scene):
    usual = stack.env
    stack.env = {**usual, "TEST_CHATKIT": json.dumps({**CHATKIT, "QUEUE_TIMEOUT_SECONDS": 3})}
    try:
        stack.web("impatient").wait_until_ready()
        with frozen(stack.processes["threads"], stack.processes["prefork"]):
            aborted = scene().send("end")
            aborted.session.post(f"runs/{aborted.run}/abort", 200)
            assert aborted.finish("interrupted") == []
            left = scene("impatient").send("end")
            assert left.finish("failed") == []
    finally:
        stack.env = usual
        stack.processes.pop("impatient").stop()

    assert left.events.seen[-1]["run"]["error"]["code"] == "no_worker"
    assert aborted.session.ask(script("Fine."))[-1]["type"] == "completed"
