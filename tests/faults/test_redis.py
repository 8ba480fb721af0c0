import time
from contextlib import contextmanager

import pytest
import redis

from project.processes import HOST

from ..support.client import is_delta
from ..support.stack import eventually
from .scene import SLACK, frozen


@contextmanager
def killed(process):
    process.kill()
    try:
        yield
    finally:
        process.start()


@contextmanager
def flushed(process):
    with redis.Redis(HOST, process.port) as client:
        client.flushall()
        yield
        client.flushall()


@pytest.mark.parametrize("outage", [killed, flushed, frozen])
def test_streams_sends_and_aborts_need_no_redis(stack, scene, outage):
    answering, aborted, new = scene().in_answer(), scene().in_answer(), scene()
    with outage(stack.processes["redis"]):
        began = time.monotonic()
        new.send_answer()
        assert time.monotonic() - began < 3 + SLACK
        answering.catch_up()
        answering.finish_undisturbed()
        aborted.session.post(f"runs/{aborted.run}/abort", 200)
        eventually(lambda: stack.model_requests(aborted.gate)[0]["state"] == "dropped")
        aborted.finish("interrupted")
    new.events.until(is_delta)

    new.finish_undisturbed()
    with redis.Redis(HOST, stack.processes["redis"].port) as client:
        eventually(lambda: client.pubsub_channels("*chatkit.logs*"))
        # Both workers are back at the queue.
        eventually(lambda: client.info("clients")["blocked_clients"] == 2, 60)
