import time
import uuid
from contextlib import contextmanager

import psycopg
import pytest

from chatkit_django.testing import call, script

from ..support.client import calls_in, is_delta, text_of
from .scene import LEASE, frozen


def outlast_a_lease():
    """An outage has a length, not a condition."""
    time.sleep(LEASE + 1)


def test_a_session_that_is_locked_for_longer_than_a_lease_stalls_no_other(stack, scene):
    with frozen(stack.processes["prefork"]):
        locked, other = scene().in_answer(), scene().in_answer()
    with psycopg.connect(stack.env["DATABASE_URL"]) as locker:
        locker.execute("SELECT 1 FROM chatkit_django_session WHERE uid = %s FOR UPDATE", [locked.session.id])
        refusal = locked.session.post("runs", 503, input="Hello?")
        while locked.row("lease_until") > (time.time() * 1000 - 1000,):
            other.catch_up()
        other.finish_undisturbed()
        assert text_of(scene().send("end").finish()[0]) == "end"
    locked.catch_up()

    assert (refusal["code"], refusal["retryable"]) == ("unavailable", True)
    locked.finish_undisturbed()


def test_a_worker_whose_commits_go_unanswered_stores_nothing_twice(stack, scene):
    calling, lost = scene(), []

    def lose(statements):
        # Only a commit with events names the session. A retry of what is stored has none, and gets its answer.
        if calling.session.id.encode() in statements and b"run.started" not in statements:
            lost.append(statements)
            return True
        return False

    calling.open_gate()
    stack.proxy.on_commit = lose
    calling.send({"words": 30, "pause": 0.03, **call("hold", gate=calling.gate)}, "The end.")
    first, second = calling.finish()

    for kind in (b'"type":"delta"', b'"state":"running"', b'"state":"ok"', b'"type":"completed"'):
        assert any(kind in statements for statements in lost)
    assert (text_of(first), text_of(second)) == ("".join(f"w{index} " for index in range(30)), "The end.")
    assert ([call["state"] for call in calls_in([first])], len(calling.traces())) == (["ok"], 1)
    assert calling.events.seen[-1]["run"]["usage"]["inputTokens"] == 20


def test_a_send_whose_commit_goes_unanswered_can_be_repeated_and_runs_once(stack, scene):
    answering = scene()
    input = script({"gate": answering.gate, "text": ["end"]})
    stack.proxy.on_commit = lambda statements: b"run.started" in statements
    answering.session.post("runs", 503, input=input, runId="r1")
    assert answering.session.send(input, runId="r1") == "r1"
    answering.events.until(is_delta)

    answering.finish_undisturbed()


@contextmanager
def stopped(postgres):
    postgres.stop()
    yield
    postgres.start()


@contextmanager
def killed(postgres):
    postgres.kill()
    yield
    postgres.start()


@pytest.mark.parametrize(("outage", "long"), [(stopped, False), (killed, True), (frozen, True)])
def test_runs_and_streams_carry_on_after_an_outage_of_postgresql(stack, scene, outage, long):
    answering, ending, calling = scene().in_answer(), scene().in_answer(), scene().in_tool()
    starting, later, run = scene().before_start(), scene(), uuid.uuid4().hex
    with outage(stack.processes["postgres"]):
        for each in (ending, calling, starting):
            each.open_gate()
        if outage is killed:
            assert later.session.post("runs", 503, input=script("end"), runId=run)["code"] == "unavailable"
        if long:
            outlast_a_lease()
    answering.keep_streaming(LEASE / 2)
    # By now no pool holds a dead connection, which would fail a request or a tool.
    later.open_gate()
    later.send(call("hold", gate=later.gate), "end", runId=run)

    answering.finish_undisturbed()
    ending.finish_undisturbed()
    assert text_of(starting.finish()[0]) == "end"
    assert [call["state"] for call in calls_in(calling.finish())] == ["ok"]
    assert [call["state"] for call in calls_in(later.finish())] == ["ok"]
