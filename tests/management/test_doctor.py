import io
import signal
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from chatkit_django import Agent
from project.processes import HOST, ROOT, Site, free_port
from tests.support.stack import API_KEY

KEY = "sk-doctor/secret+key"

keyed = Agent("keyed", config={"provider": {"model": "other", "api_key": "sk-own-secret"}})
per_tenant = Agent("per-tenant", config=lambda ctx: {})
misspelt = Agent("misspelt", config={"generation": "hot"})


@pytest.fixture
def doctor(chatkit, monkeypatch, settings):
    settings.CHATKIT = {**settings.CHATKIT, "AGENTS": ["tests.host.agents.tester", "tests.host.agents.staff_only"]}
    monkeypatch.setenv("BUMBLEHIVE_API_KEY", KEY)

    def doctor(*arguments, sound):
        output = io.StringIO()
        try:
            call_command("chatkit_doctor", *arguments, stdout=output)
        except CommandError:
            assert not sound, output.getvalue()
        else:
            assert sound, output.getvalue()
        return output.getvalue()

    return doctor


def examine(stack, *arguments, **env):
    command = [sys.executable, "manage.py", "chatkit_doctor", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=stack.env | env, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout + done.stderr


def test_a_site_with_one_process_needs_no_broker_and_asks_a_shared_model_once(chatkit, doctor):
    chatkit.model.will({"words": 1000})
    output = doctor(sound=True)

    assert [line[:4].strip() for line in output.splitlines()] == ["ok", "ok", "skip", "skip", "skip", "ok"]
    assert [request.state for request in chatkit.model.requests] == ["dropped"]


def test_a_placeholder_key_leaves_our_own_sentences_whole(doctor, monkeypatch):
    monkeypatch.setenv("BUMBLEHIVE_API_KEY", "none")
    assert "which needs none." in doctor(sound=True)


@pytest.mark.parametrize(
    ("status", "repair"),
    [
        (401, "BUMBLEHIVE_API_KEY"),
        (404, "BUMBLEHIVE_MODEL"),
        (402, "Add credit"),
        (400, "generation"),
        (503, "BASE_URL"),
    ],
)
def test_a_refusal_names_its_repair_and_never_the_key(chatkit, doctor, caplog, status, repair):
    chatkit.model.will({"status": status, "body": "Bad $KEY \x1b[2J" + " $KEY" * 200})
    output = doctor(sound=False)

    assert repair in output and "Bad ***" in output
    assert "sk-" not in output + caplog.text and "\x1b" not in output


def test_each_agents_own_config_is_tried(chatkit, doctor, settings):
    settings.CHATKIT = {"AGENTS": [f"{__name__}.{name}" for name in ("keyed", "per_tenant", "misspelt")]}
    chatkit.model.will({"status": 401, "body": "$KEY"})
    output = doctor(sound=False)

    assert "FAIL  Model of keyed: other at" in output and "sk-own" not in output
    assert "skip  Model of per-tenant" in output and "FAIL  Model of misspelt" in output


def test_a_missing_model_and_a_badly_copied_key(doctor, monkeypatch):
    monkeypatch.setenv("BUMBLEHIVE_API_KEY", f"{KEY}\n")
    assert "line break" in doctor(sound=False)
    monkeypatch.delenv("BUMBLEHIVE_MODEL")
    assert "Set BUMBLEHIVE_MODEL" in doctor(sound=False)


def test_missing_migrations(doctor):
    recorder = MigrationRecorder(connection)
    recorder.record_unapplied("chatkit_django", "0001_initial")
    try:
        assert "manage.py migrate" in doctor(sound=False)
    finally:
        recorder.record_applied("chatkit_django", "0001_initial")


def test_bad_settings_come_first(chatkit, doctor, settings):
    settings.CHATKIT = {"EXECUTER": "celery"}

    assert "Did you mean 'EXECUTOR'?" in doctor(sound=False) and not chatkit.model.requests


def test_a_sound_production_site(full_stack):
    status, output = examine(full_stack, "--timeout=60", TEST_CHATKIT='{"AGENTS": []}')

    assert status == 0 and all(line.startswith("ok") for line in output.splitlines()), output
    assert f"Connected to {full_stack.env['REDIS_URL']}." in output
    assert "worker@localhost on the queue 'chatkit', with room for 500" in output and API_KEY not in output


def test_a_worker_on_another_queue(full_stack):
    status, output = examine(full_stack, "--timeout=10", TEST_CHATKIT='{"CELERY_QUEUE": "elsewhere"}')

    assert status == 1 and "No worker takes the queue 'elsewhere'" in output and "worker -Q elsewhere" in output


def test_servers_that_are_down_or_frozen_do_not_hold_it_up(full_stack, tmp_path):
    with Site(tmp_path, "", {}) as site:
        frozen = site.redis()
        frozen.signal(signal.SIGSTOP)
        status, output = examine(
            full_stack,
            "--timeout=4",
            REDIS_URL=f"redis://:hunter2@{HOST}:{frozen.port}/0",
            BUMBLEHIVE_BASE_URL=f"http://{HOST}:{frozen.port}/v1",
            DATABASE_URL=f"postgresql://postgres:hunter3@{HOST}:{free_port()}/postgres",
        )

    failed = [line[6:].partition(":")[0] for line in output.splitlines() if line.startswith("FAIL")]
    assert status == 1 and {"Database", "Channel layer", "Broker", "Model of tester"} <= set(failed)
    assert "hunter" not in output and "Traceback" not in output
