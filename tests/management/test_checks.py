import os
import subprocess
import sys
from dataclasses import asdict, fields
from types import SimpleNamespace

import django.conf
import pytest
from celery import current_app
from django.core.checks import run_checks
from django.db import connections

from chatkit_django.conf import Settings, get_settings
from project.processes import ROOT

REDIS = "redis://:hunter2@127.0.0.1:1/0"
PUBSUB = {"default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS]}}}


def check(deploy=False):
    """Return our messages by the end of their id."""
    found = run_checks(tags=["chatkit"], include_deployment_checks=deploy)
    assert all(message.hint for message in found) and len({message.msg for message in found}) == len(found)
    return {message.id.removeprefix("chatkit_django."): message for message in found}


@pytest.fixture
def misconfigure(monkeypatch):
    """Change CHATKIT without a signal, so that this process's background tasks keep their usable values."""
    get_settings()
    return lambda value: monkeypatch.setattr(django.conf.settings, "CHATKIT", value)


@pytest.fixture
def celery(settings, monkeypatch):
    """A sound site on Celery. Returns a function that changes Celery's settings."""

    # Reading a setting loads them, which would otherwise discard the first changes.
    assert not current_app.conf.task_always_eager

    def change(**values):
        for name, value in values.items():
            monkeypatch.setitem(current_app.conf.changes, f"CELERY_{name.upper()}", value)

    settings.CHATKIT, settings.CHANNEL_LAYERS = {"EXECUTOR": "celery"}, PUBSUB
    change(broker_url=REDIS, worker_prefetch_multiplier=1, task_acks_late=True)
    change(broker_transport_options={"socket_timeout": 15})
    return change


def test_sound_settings_pass(settings, celery):
    assert check(deploy=True) == {}
    settings.CHATKIT = asdict(Settings())
    assert check(deploy=True) == {}


def test_a_new_project_and_the_demo_pass_without_loading_bumblehive(tmp_path):
    subprocess.run([sys.executable, "-m", "django", "startproject", "fresh", tmp_path], check=True)
    with (tmp_path / "fresh" / "settings.py").open("a") as file:
        file.write('INSTALLED_APPS += ["rest_framework", "chatkit_django"]\n')
    code = """
import django, sys
from django.core.management import call_command
django.setup()
call_command("check", *sys.argv[1:], fail_level="WARNING")
assert "bumblehive" not in sys.modules
"""
    demo = {"DJANGO_SETTINGS_MODULE": "project.settings", "REDIS_URL": REDIS, "DEMO_DIR": str(tmp_path)}
    for folder, env, flags in (
        (tmp_path, {"DJANGO_SETTINGS_MODULE": "fresh.settings"}, []),
        (ROOT, demo, ["--deploy", "--tag=chatkit"]),
    ):
        subprocess.run(
            [sys.executable, "-c", code, *flags], cwd=folder, env={"PATH": os.environ["PATH"], **env}, check=True
        )


@pytest.mark.parametrize("value", [None, ({},), "celery"])
def test_the_setting_must_be_a_dictionary(misconfigure, value):
    misconfigure(value)
    assert list(check(deploy=True)) == ["E001"]


@pytest.mark.parametrize(
    ("name", "hint"), [("RUNS_PER_MIN", "'RUNS_PER_MINUTE'?"), ("agents", "'AGENTS'?"), (7, "The settings are AGENTS")]
)
def test_an_unknown_setting_gets_a_suggestion(settings, name, hint):
    settings.CHATKIT = {name: 1}
    assert hint in check()["E002"].hint


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("AGENTS", "shop.agents.support", "list[str]"),
        ("ALLOW_ANONYMOUS", "False", "bool"),
        ("RUNS_PER_MINUTE", "60", "int | None"),
        ("MAX_STREAMS", False, "int | None"),
        ("AUTO_TITLE", "llm", "'excerpt', 'model'"),
        ("LEASE_SECONDS", 0, "above zero"),
        ("SESSION_RETENTION_SECONDS", 0, "above zero"),
        ("TOOL_TIMEOUT_SECONDS", float("inf"), "finite"),
        ("TOKENS_PER_DAY", -1, "not negative"),
    ],
)
def test_a_mistyped_setting_says_what_it_needs(misconfigure, name, value, hint):
    misconfigure({name: value})
    assert hint in check(deploy=True)["E003"].hint


def test_every_setting_is_checked(misconfigure):
    for field in fields(Settings):
        misconfigure({field.name: object()})
        assert field.name in check()["E003"].msg


def test_whole_numbers_lists_and_meaningful_zeros_pass(settings):
    settings.CHATKIT = {"LEASE_SECONDS": 5, "AGENTS": [], "SHUTDOWN_GRACE_SECONDS": 0, "MAX_STREAMS": None}
    assert check() == {}


def test_a_setting_outside_the_dictionary_is_noticed(settings):
    settings.CHATKIT_EXECUTOR = "celery"
    assert list(check()) == ["W001"]


@pytest.mark.parametrize(
    ("given", "id", "text"),
    [
        ({"AGENTS": ["absent.agent"]}, "E004", "No module named 'absent'"),
        ({"AGENTS": ["tests.host.agents.scope"]}, "E004", "not an Agent"),
        ({"SCOPE": "tests.host.agents.absent"}, "E005", "SCOPE"),
        ({"CONTEXT": "tests.host.agents.tester"}, "E005", "cannot be called"),
        ({"EXECUTOR": "Celery"}, "E005", "EXECUTOR"),
    ],
)
def test_a_path_that_does_not_load(settings, given, id, text):
    settings.CHATKIT = given
    assert text in check()[id].msg


def test_anonymous_chat_needs_sessions(settings):
    settings.CHATKIT = {"ALLOW_ANONYMOUS": True}
    assert check() == {}
    settings.MIDDLEWARE = [path for path in settings.MIDDLEWARE if "Session" not in path]
    assert list(check()) == ["E006"]


@pytest.mark.parametrize(
    ("vendor", "driver", "text"),
    [
        ("mysql", {}, "is not supported"),
        ("sqlite", {"sqlite_version_info": (3, 34, 1), "sqlite_version": "3.34.1"}, "3.34.1 is too old"),
        ("postgresql", {"__name__": "psycopg2"}, "psycopg2"),
    ],
)
def test_an_unsupported_database(monkeypatch, vendor, driver, text):
    monkeypatch.setattr(connections["default"], "vendor", vendor)
    monkeypatch.setattr(connections["default"], "Database", SimpleNamespace(**driver))
    assert text in check()["E007"].msg


def test_sqlite_without_immediate_is_for_deployment_unless_collisions_are_likely(monkeypatch):
    database = connections["default"].settings_dict
    monkeypatch.setitem(database, "OPTIONS", {})
    assert (list(check()), list(check(deploy=True))) == ([], ["W002"])
    monkeypatch.setitem(database, "ATOMIC_REQUESTS", True)
    assert list(check()) == list(check(deploy=True)) == ["W002"]


@pytest.mark.parametrize(
    "layer", [{"BACKEND": "absent.Layer"}, {**PUBSUB["default"], "BACKEND": "channels_redis.core.RedisChannelLayer"}]
)
def test_a_layer_that_does_not_load(settings, layer):
    settings.CHANNEL_LAYERS = {"default": {**layer, "CONFIG": {"hosts": REDIS}}}
    assert "hunter2" not in str(check()["E008"])


@pytest.mark.parametrize("layers", [{}, {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}])
def test_workers_need_a_layer_between_processes(settings, celery, layers):
    settings.CHANNEL_LAYERS = layers
    assert list(check()) == ["W003"]
    settings.CHATKIT = {}
    assert check() == {}


@pytest.mark.parametrize(
    ("host", "ids"),
    [
        (REDIS, ["W004"]),
        (("127.0.0.1", 1), ["W004"]),
        (f"{REDIS}?socket_timeout=2", ["W004"]),
        (f"{REDIS}?socket_timeout=15", []),
        ({"address": REDIS, "socket_timeout": None}, []),
    ],
)
def test_the_redis_layer_must_outwait_its_own_blocking_read(settings, host, ids):
    settings.CHANNEL_LAYERS = {
        "default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": {"hosts": [host]}}
    }
    assert list(check()) == ids


@pytest.mark.parametrize(
    ("values", "id"),
    [({"task_always_eager": True}, "W005"), ({"broker_url": ""}, "W006"), ({"broker_url": "memory://"}, "W006")],
)
def test_celery_that_reaches_no_worker(celery, values, id):
    celery(**values)
    assert list(check()) == [id]


def test_prefetching_is_a_matter_for_deployment(celery):
    celery(worker_prefetch_multiplier=4)
    assert (list(check()), list(check(deploy=True))) == ([], ["W007"])


@pytest.mark.parametrize(("url", "ids"), [(REDIS, ["W008"]), ("amqp://127.0.0.1:1", [])])
def test_a_redis_broker_needs_a_socket_timeout_in_deployment(celery, url, ids):
    celery(broker_url=url, broker_transport_options={})
    assert (list(check()), list(check(deploy=True))) == ([], ids)
