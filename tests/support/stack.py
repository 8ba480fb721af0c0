"""The test host on real processes."""

import json
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import psycopg
import pytest

from project.processes import HOST, MissingProgram, Site

from .client import Client

API_KEY = "sk-test-secret-key"
MODEL = "chatkit_django.testing.server"


def eventually(condition, seconds=30):
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still not true after {seconds} s."
        time.sleep(0.03)
    return value


class Stack(Site):
    """`processes` has "model", "web" and, on the full stack, "postgres", "redis" and "worker"."""

    def url(self, name="web"):
        return f"http://{HOST}:{self.processes[name].port}"

    def client(self, web="web", **fields):
        """Return a client for a new user."""
        member = httpx.post(f"{self.url(web)}/test/members", json=fields, timeout=30).raise_for_status().json()
        return Client(self.url(web), member["token"], member["id"])

    def model_requests(self, containing):
        """Return the model's requests that contain some text, each with `body`, `key` and `state`."""
        return httpx.get(f"{self.url('model')}/requests", params={"containing": containing}, timeout=30).json()

    def effects(self, name):
        """Return the ids of the calls whose tool really ran with this `name`."""
        return httpx.get(f"{self.url()}/test/effects/{name}", timeout=30).json()

    def sql(self, statement, *values):
        if url := self.env.get("DATABASE_URL"):
            connection = psycopg.connect(url, autocommit=True)
        else:
            connection = sqlite3.connect(self.folder / "db.sqlite3", isolation_level=None, timeout=30)
            statement = statement.replace("%s", "?")
        with closing(connection):
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else []


@contextmanager
def open_stack(*, full=True, chatkit=None, settings=None, env=None, web=True, worker=True, model=MODEL):
    """Start the test host: on PostgreSQL, Redis and Celery, or else on SQLite with the embedded executor."""
    # Not under pytest's own folder, which PostgreSQL's user cannot enter.
    folder = Path(tempfile.mkdtemp(prefix="chatkit-stack-"))
    folder.chmod(0o755)
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
    environment |= {"TEST_CHATKIT": json.dumps(chatkit or {}), "TEST_SETTINGS": json.dumps(settings or {})}
    try:
        with Stack(folder, "tests.host.settings", {**environment, "BUMBLEHIVE_API_KEY": API_KEY}) as stack:
            stack.model(model)
            stack.env |= env or {}
            if full:
                stack.postgres()
                stack.redis()
            stack.manage("migrate", "--verbosity=0")
            if full and worker:
                stack.worker()
            if web:
                stack.web()
            stack.wait_until_ready()
            try:
                yield stack
            finally:
                for name, process in stack.processes.items():
                    if "Traceback" in (output := process.output()):
                        print(f"--- {name} ---\n{output[-6000:]}")
    except MissingProgram as error:
        pytest.skip(str(error))
    finally:
        shutil.rmtree(folder, ignore_errors=True)
