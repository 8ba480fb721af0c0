"""One bad tool or client harms no other."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from chatkit_django.api.sse import CONNECTION_BUDGET
from chatkit_django.testing import call, script

from ..support.client import calls_in, is_terminal, text_of
from ..support.stack import eventually
from .scene import LEASE, frozen


@pytest.fixture(autouse=True)
def one_worker(stack):
    with frozen(stack.processes["prefork"]):
        yield


def test_a_tool_that_hangs_times_out_and_its_late_result_changes_nothing(scene):
    hanging = scene()
    hanging.send(call("hang", gate=hanging.gate), call("ahang"), "end")
    eventually(lambda: hanging.session.run(hanging.run)["status"] == "completed")
    messages = hanging.finish()

    assert ["outcome is unknown" in call["error"] for call in calls_in(messages)] == [True, True]
    assert hanging.session.ask(script("Fine."))[-1]["type"] == "completed"
    assert hanging.session.messages()[1:4] == messages


def test_a_tool_that_blocks_its_event_loop_stops_no_stream_lease_or_abort(scene):
    answering, blocking, aborted = scene().in_answer(), scene().in_tool("block"), scene().in_tool()
    answering.keep_streaming(LEASE)
    aborted.session.post(f"runs/{aborted.run}/abort", 200)

    aborted.finish("interrupted")
    answering.finish_undisturbed()
    assert [call["state"] for call in calls_in(blocking.finish())] == ["ok"]


def test_tools_that_hold_all_of_the_pool_stop_no_other_run(scene):
    answering = scene().in_answer()
    holding = [scene().in_tool() for _ in range(16)]
    answering.catch_up()

    assert text_of(scene().before_start().finish()[0]) == "end"
    answering.finish_undisturbed()
    for each in holding:
        assert [call["state"] for call in calls_in(each.finish())] == ["ok"]


def test_readers_that_stop_reading_are_cut_off_and_resume_with_nothing_lost(scene):
    answering, stalled = scene().in_answer(), scene()
    session, turns = stalled.session, CONNECTION_BUDGET // 2_000_000 + 2
    with session.client.socket() as socket:
        socket.call("subscribe", sessionId=session.id)
        for _ in range(turns):
            assert session.ask(script({"text": ["word " * 1000], "repeat": 400}))[-1]["type"] == "completed"
        answering.finish_undisturbed()
        with pytest.raises(ConnectionClosed):
            socket.events.until(lambda event: False)
    buffered = list(stalled.events)
    stalled.reconnect()
    while sum(map(is_terminal, stalled.events.seen)) < turns:
        stalled.events.until()

    for events in (buffered, socket.events.seen):
        assert 0 < len(json.dumps(events)) < CONNECTION_BUDGET + 3_000_000
        assert events == stalled.events.seen[: len(events)]
    assert [int(event["eventId"]) for event in stalled.events.seen] == list(range(1, int(stalled.cursor) + 1))
    assert stalled.cursor == str(stalled.row("last_event_id")[0])
