"""What `chatkit_doctor` tries. A probe returns what it found, or raises. It may also block for ever."""

import asyncio
import json
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from celery import current_app
from channels.layers import DEFAULT_CHANNEL_LAYER, InMemoryChannelLayer, channel_layers
from django.conf import settings
from django.db import connections
from django.db.migrations.executor import MigrationExecutor

from ..agents.registry import get_agents
from ..bus.loop import background
from ..conf import get_settings
from ..protocol.failures import describe
from ..store import sql
from ..tasks import BROKER_OPTIONS, execute

MODEL_REPAIRS = {
    "model_auth": "Set BUMBLEHIVE_API_KEY, or provider.api_key in the agent's config, to a key for this provider.",
    "model_not_found": "Correct BUMBLEHIVE_MODEL, and see that BUMBLEHIVE_BASE_URL ends as the provider says (/v1).",
    "model_quota": "Add credit with the provider, or use another key.",
    "model_rate_limited": "Try again, or have the provider raise the key's rate limit.",
    "model_refused": "Correct the model's name or the `generation` in the agent's config, as the provider says.",
}
MODEL_REPAIR = "See that BUMBLEHIVE_BASE_URL is a Chat Completions API that this machine can reach."
#: How long one broadcast to the workers collects replies.
REPLY_SECONDS = 1

_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^\s'\"]+)@")


class Problem(Exception):
    def __init__(self, found: str, repair: str | None = None) -> None:
        super().__init__(found)
        self.repair = repair


class Skipped(Exception):
    """There is nothing to try, for the reason given."""


@dataclass(frozen=True)
class Probe:
    name: str
    run: Callable[[], str]
    #: What to do if it gives no answer or an unforeseen error.
    repair: str


class Secrets:
    """The keys and passwords of this site, which errors from servers and libraries may quote."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self.add(os.environ.get("BUMBLEHIVE_API_KEY"))
        for database in settings.DATABASES.values():
            self.add(database.get("PASSWORD"))
        self.add_urls(repr(getattr(settings, "CHANNEL_LAYERS", "")))

    def add(self, secret: object) -> None:
        if secret and (text := str(secret).strip()):
            self._known |= {text, unquote(text), json.dumps(text)[1:-1], text.replace("/", "\\/")}

    def add_urls(self, text: str) -> None:
        for password in _PASSWORD_IN_URL.findall(text):
            self.add(password)

    def hide(self, text: str) -> str:
        self.add_urls(text)
        for secret in sorted(self._known, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def plan(hidden: Secrets, seconds: float) -> Iterator[Probe]:
    """Give the probes for this site. Those that wait for others give up in time to say why."""
    yield Probe("Database", try_database, f"Start the database, or correct DATABASES[{sql.alias()!r}].")
    yield Probe("Channel layer", try_layer, "Start Redis, or correct the hosts in CHANNEL_LAYERS['default'].")
    if get_settings().EXECUTOR == "celery":
        hidden.add_urls(str(current_app.conf.broker_write_url))
    yield Probe("Broker", try_broker, "Start the broker, or correct CELERY_BROKER_URL.")
    yield Probe("Worker", partial(try_worker, seconds / 2), "See that the broker answers and a worker is running.")
    yield from _plan_models(hidden)


def try_database() -> str:
    connection = connections[sql.alias()]
    try:
        migrations = MigrationExecutor(connection)
        ours = migrations.loader.graph.leaf_nodes("chatkit_django")
        name = f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()[:2]))}"
        if pending := migrations.migration_plan(ours):
            names = ", ".join(str(migration) for migration, _ in pending)
            raise Problem(f"{name} lacks the migrations {names}.", "Run: python manage.py migrate")
        # Changes no row, and fails on a replica or without the right to write.
        sql.execute("UPDATE {Session} SET epoch = epoch WHERE 1 = 0")
        return f"{name} is migrated and writable."
    finally:
        connection.close()


def try_layer() -> str:
    if DEFAULT_CHANNEL_LAYER in channel_layers:
        # Two instances, as a worker and a web process have.
        sender, receiver = (channel_layers.make_backend(DEFAULT_CHANNEL_LAYER) for _ in range(2))
        if not isinstance(sender, InMemoryChannelLayer):
            background().run(_pass_message(sender, receiver)).result()
            return f"{type(sender).__name__} delivered a message."
    raise Skipped("There is none between processes. With more than one, streams follow the database a second late.")


async def _pass_message(sender: Any, receiver: Any) -> None:
    group, channel = f"chatkit.doctor.{secrets.token_hex(8)}", await receiver.new_channel()
    await receiver.group_add(group, channel)
    receiving = asyncio.ensure_future(receiver.receive(channel))
    try:
        # Again and again, since a subscription takes effect a moment after it is asked for.
        while not receiving.done():
            await sender.group_send(group, {"type": "chatkit.doctor"})
            await asyncio.wait([receiving], timeout=0.2)
        receiving.result()
    finally:
        receiving.cancel()
        await receiver.group_discard(group, channel)


def _connect() -> Any:
    if (executor := get_settings().EXECUTOR) != "celery":
        raise Skipped(f"The executor is {executor!r}, which needs none.")
    if not current_app.conf.broker_write_url:
        raise Problem("Celery has no broker.", "Set CELERY_BROKER_URL, and import your Celery app in __init__.py.")
    return current_app.connection_for_write(transport_options=BROKER_OPTIONS, connect_timeout=2)


def try_broker() -> str:
    with _connect() as connection:
        connection.ensure_connection(max_retries=0)
        # Without the credentials' place, where kombu shows a masked password even if there is none.
        return f"Connected to {re.sub('//[^/]*@', '//', connection.as_uri().partition('?')[0])}."


def try_worker(seconds: float) -> str:
    queue, deadline = get_settings().CELERY_QUEUE, time.monotonic() + seconds
    start = f"celery -A {current_app.main} worker -Q {queue} -P threads -c 500"
    with _connect() as connection:
        try:
            connection.ensure_connection(max_retries=0)
        except Exception:
            raise Skipped("Without the broker, no worker can be asked.") from None
        if not (connection.supports_exchange_type("fanout") and current_app.conf.worker_enable_remote_control):
            raise Skipped("Workers take no remote control here. Try one with: python manage.py chatkit_chat")
        ask = partial(current_app.control.inspect, connection=connection)
        while True:
            queues = ask(timeout=REPLY_SECONDS).active_queues() or {}
            names = sorted(name for name, taken in queues.items() if any(each["name"] == queue for each in taken))
            if names or time.monotonic() > deadline:
                break
        if not names:
            others = f" These take only other queues: {', '.join(sorted(queues))}." if queues else ""
            raise Problem(f"No worker takes the queue {queue!r}.{others}", f"Run: {start}")
        workers = ask(names, timeout=seconds)
        tasks, statistics = workers.registered() or {}, workers.stats() or {}
    if lacking := sorted(name for name, known in tasks.items() if execute.name not in known):
        repair = "Call autodiscover_tasks() on your Celery app, and restart the worker with these settings."
        raise Problem(f"{', '.join(lacking)} does not know the task {execute.name}.", repair)
    room = sum(each["pool"].get("max-concurrency", 1) for each in statistics.values())
    return f"{', '.join(names)} on the queue {queue!r}, with room for {room} at once."


def _plan_models(hidden: Secrets) -> Iterator[Probe]:
    # Late, since they load bumblehive.
    from ..runner.config import resolve

    tried: list[Any] = []
    for agent in get_agents().values():
        name = f"Model of {agent.name}"
        if callable(agent.config):
            reason = f"Its config is a function of the run. Try: python manage.py chatkit_chat --agent {agent.name}"
            yield Probe(name, partial(_raise, Skipped(reason)), "")
            continue
        try:
            config = resolve(agent.config, is_static=True)
        except (TypeError, ValueError) as error:
            yield Probe(name, partial(_raise, error), "Correct the agent's config.")
            continue
        hidden.add(config.provider.api_key)
        hidden.add_urls(config.provider.base_url or "")
        # Agents that share a model share its probe.
        if (request := (config.provider, config.generation)) not in tried:
            tried.append(request)
            yield Probe(name, partial(try_model, config), MODEL_REPAIR)


def _raise(error: Exception) -> str:
    raise error


def try_model(config: Any) -> str:
    from ..runner import probe
    from ..runner.provider import DEFAULT_URL

    provider = config.provider
    if not provider.model:
        repair = "Set BUMBLEHIVE_MODEL, BUMBLEHIVE_API_KEY and BUMBLEHIVE_BASE_URL wherever runs execute."
        raise Problem(describe("model_not_configured")["message"], repair)
    if not (provider.api_key or "").isprintable():
        raise Problem("The key has a line break or another control character in it.", "Copy the key again.")
    # Only the host: a gateway's path or query may hold a credential.
    where = f"{provider.model} at {urlsplit(provider.base_url or DEFAULT_URL).netloc.rpartition('@')[2] or 'no host'}"
    if failure := background().run(probe.try_model(config)).result():
        code, detail = failure
        raise Problem(f"{where}: {describe(code)['message']} ({detail})", MODEL_REPAIRS.get(code))
    return f"{where} answered."
