"""Hosts that are set up unlike the demo, whose pool and pub/sub layer the other tests use."""

import json
import uuid

import pytest
import redis

from chatkit_django.testing import call, script
from project.processes import HOST, MissingProgram
from project.settings import MIDDLEWARE

from ..support.client import calls_in, folded, is_delta, is_waiting, text_of
from ..support.stack import eventually, open_stack
from .scene import CHATKIT, MODEL, logged_exceptions


def database(port, name="postgres", **more):
    return {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": HOST,
        "PORT": port,
        "USER": "postgres",
        "NAME": name,
    } | more


def atomic_gzip_no_pool_server_side_binding_and_core_layer(stack):
    port = stack.processes["postgres"].port
    return {
        "DATABASES": {"default": database(port, ATOMIC_REQUESTS=True, OPTIONS={"server_side_binding": True})},
        "MIDDLEWARE": ["django.middleware.gzip.GZipMiddleware", *MIDDLEWARE],
        "CHANNEL_LAYERS": {
            "default": {
                "BACKEND": "channels_redis.core.RedisChannelLayer",
                "CONFIG": {"hosts": [{"address": stack.env["REDIS_URL"], "socket_timeout": 15}]},
            }
        },
    }


def pgbouncer_replica_and_in_memory_layer(stack):
    try:
        bouncer = stack.pgbouncer()
    except MissingProgram as error:
        pytest.skip(str(error))
    # The replica lags so far that it has no tables, so any read from it fails.
    stack.sql("CREATE DATABASE replica")
    return {
        "DATABASES": {
            "default": database(bouncer.port, DISABLE_SERVER_SIDE_CURSORS=True),
            "replica": database(stack.processes["postgres"].port, "replica"),
        },
        "DATABASE_ROUTERS": ["tests.host.faults.ReplicaRouter"],
        "CHANNEL_LAYERS": {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}},
    }


@pytest.fixture(scope="module")
def servers():
    with open_stack(chatkit=CHATKIT, model=MODEL, web=False, worker=False) as stack:
        yield stack


@pytest.fixture(
    scope="module",
    params=[atomic_gzip_no_pool_server_side_binding_and_core_layer, pgbouncer_replica_and_in_memory_layer],
)
def stack(request, servers):
    servers.env["TEST_SETTINGS"] = json.dumps(request.param(servers))
    # A system check refuses the in-memory layer beside Celery. Without it nothing is lost, only late.
    servers.env["CELERY_SKIP_CHECKS"] = "1"
    processes = [servers.worker(), servers.web()]
    servers.wait_until_ready()
    yield servers
    outputs = [process.output() for process in processes]
    for process in processes:
        process.stop()
    assert logged_exceptions("".join(outputs)) == []


def test_a_conversation(stack):
    name = uuid.uuid4().hex
    with stack.client() as client, client.socket() as socket:
        session = client.session(agent="tester")
        socket.call("subscribe", sessionId=session.id)
        steps = script(call("arecord", name=name), call("refund", name=name), {"words": 2000, "pause": 0.05})
        with session.stream(steps, runId="r1") as events:
            events.until(is_waiting)
            session.post(f"runs/r1/tool-calls/{calls_in(session.messages())[1]['toolCallId']}", 202, approved=True)
            events.until(is_delta)
            session.post("runs/r1/steer", 202, input="Faster.")
            queued = session.send(script("two"), messageId="m2")
            session.post("runs/r1/abort", 200)
            assert events.until()["type"] == "interrupted"
        session.wait(queued)
        edited = socket.call("edit", sessionId=session.id, targetId="m2", input=script("three"))["run"]["id"]
        socket.events.until(lambda event: event["type"] == "completed" and event["runId"] == edited)
        messages = session.messages()

        assert folded(socket.events.seen) == messages
        assert text_of(messages[-1]) == "three"
        assert len(stack.effects(name)) == 2
        assert session.post("fork", 201, messageId=messages[-1]["id"])["id"] != session.id
        client.call("DELETE", session.path, status=204)


def test_a_restart_of_redis(stack, scene):
    answering, new = scene().in_answer(), scene()
    stack.processes["redis"].kill()
    new.send_answer()
    answering.catch_up()
    stack.processes["redis"].start()
    new.events.until(is_delta)

    answering.finish_undisturbed()
    new.finish_undisturbed()
    if "RedisChannelLayer" in stack.env["TEST_SETTINGS"]:
        with redis.Redis.from_url(stack.env["REDIS_URL"]) as client:
            eventually(lambda: client.keys("*chatkit.logs*"))


@pytest.mark.slow
def test_a_killed_worker(stack, scene):
    answering = scene().in_answer()
    stack.processes["worker"].kill()
    stack.processes["worker"].start()
    answering.until_cut()

    answering.finish_continued()
