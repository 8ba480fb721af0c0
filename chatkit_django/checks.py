"""System checks. They use no network and never load the runner; what needs either is in `chatkit_doctor`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, get_type_hints

from channels.layers import DEFAULT_CHANNEL_LAYER, InMemoryChannelLayer, channel_layers
from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning, register
from django.db import connections
from django.utils.module_loading import import_string
from pydantic import TypeAdapter, ValidationError

from .agents.registry import get_agents
from .conf import Settings, get_settings
from .runs.dispatch import EXECUTORS
from .store import sql

TAG = "chatkit"

#: Settings at which zero, which may be meant as "off", would spin a loop, fail every run or delete every session.
POSITIVE = re.compile(r"(LEASE|KEEPALIVE|SESSION_RETENTION|\w+_CHECK|\w+_TIMEOUT)_SECONDS|MAX_STEPS")
#: The first with RETURNING.
MIN_SQLITE = (3, 35)
PUBSUB_LAYER = "channels_redis.pubsub.RedisPubSubChannelLayer"

Messages = Iterator[CheckMessage]


@register(TAG)
def check_configuration(**kwargs: Any) -> list[CheckMessage]:
    found = list(_check_settings())
    if not _are_usable(found):
        return found
    for check in (_check_agents, _check_functions, _check_anonymous, _check_database, _check_layer, _check_celery):
        found += check()
    return found


@register(TAG, deploy=True)
def check_deployment(**kwargs: Any) -> list[CheckMessage]:
    if not _are_usable(_check_settings()):
        return []
    # Otherwise it has been said already.
    return [*([] if _sqlite_is_contended() else _check_sqlite_locking()), *_check_prefetch(), *_check_broker()]


def _are_usable(about_settings: Iterable[CheckMessage]) -> bool:
    """Say whether the other checks can rely on the settings' types."""
    return not any(message.id in ("chatkit_django.E001", "chatkit_django.E003") for message in about_settings)


def _check_settings() -> Messages:
    given, types = getattr(settings, "CHATKIT", {}), get_type_hints(Settings, include_extras=True)
    if not isinstance(given, Mapping):
        yield Error(
            f"CHATKIT is a {type(given).__name__}, not a dictionary.",
            hint='Write it as CHATKIT = {"AGENTS": [...]}, with no comma after the closing brace.',
            id="chatkit_django.E001",
        )
        return
    for name, value in given.items():
        if name not in types:
            close = get_close_matches(str(name).upper(), types, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Remove it. The settings are {', '.join(types)}."
            yield Error(f"CHATKIT has no setting {name!r}.", hint=hint, id="chatkit_django.E002")
        elif need := _find_need(name, value, types[name]):
            yield Error(
                f"CHATKIT[{name!r}] cannot be {value!r}.",
                hint=f"Give it {need}, or leave it out for the default, {getattr(Settings(), name)!r}.",
                id="chatkit_django.E003",
            )
    for name in types:
        if name not in given and hasattr(settings, f"CHATKIT_{name}"):
            yield Warning(
                f"The setting CHATKIT_{name} has no effect.",
                hint=f"Move it into the dictionary: CHATKIT = {{{name!r}: ...}}.",
                id="chatkit_django.W001",
            )


def _find_need(name: str, value: Any, annotation: Any) -> str | None:
    """Return what a setting's value should be, if it is not that."""
    try:
        # Strict, because nothing converts the value later: "False" from the environment would be true.
        TypeAdapter(annotation).validate_python(value, strict=True)
    except ValidationError:
        written = annotation.__name__ if type(annotation) is type else re.sub(r"\b(\w+\.)+", "", str(annotation))
        return f"a value of type {written.replace('Sequence', 'list')}"
    if type(value) in (int, float):
        if POSITIVE.fullmatch(name) and not 0 < value < float("inf"):
            return "a finite number above zero"
        if not 0 <= value < float("inf"):
            return "a finite number that is not negative"
    return None


def _check_agents() -> Messages:
    try:
        get_agents()
    except Exception as error:
        yield Error(
            f"CHATKIT['AGENTS'] does not load. {type(error).__name__}: {error}",
            hint="List the dotted path of each Agent, such as 'shop.agents.support', and see that its module imports.",
            id="chatkit_django.E004",
        )


def _check_functions() -> Messages:
    chosen = get_settings()
    function = "Give the dotted path of a function that takes a request."
    for name, path, hint in (
        ("SCOPE", chosen.SCOPE, function),
        ("CONTEXT", chosen.CONTEXT, function),
        ("EXECUTOR", None if chosen.EXECUTOR in EXECUTORS else chosen.EXECUTOR, "Use 'embedded' or 'celery'."),
    ):
        try:
            problem = None if path is None or callable(import_string(path)) else "It cannot be called."
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        if problem:
            yield Error(f"CHATKIT[{name!r}] does not load. {problem}", hint=hint, id="chatkit_django.E005")


def _check_anonymous() -> Messages:
    if not get_settings().ALLOW_ANONYMOUS:
        return
    path = "django.contrib.sessions.middleware.SessionMiddleware"
    for listed in settings.MIDDLEWARE:
        with suppress(ImportError, TypeError):
            if issubclass(import_string(listed), import_string(path)):
                return
    yield Error(
        "CHATKIT['ALLOW_ANONYMOUS'] tells visitors apart by their Django session, and there is none.",
        hint=f"Add {path!r} to MIDDLEWARE.",
        id="chatkit_django.E006",
    )


def _check_database() -> Messages:
    connection: Any = connections[sql.alias()]
    if connection.vendor not in ("postgresql", "sqlite"):
        problem = f"{connection.display_name} is not supported"
        hint = "Use PostgreSQL, or SQLite for development."
    elif connection.vendor == "sqlite" and connection.Database.sqlite_version_info < MIN_SQLITE:
        problem = f"SQLite {connection.Database.sqlite_version} is too old"
        hint = f"Use SQLite {'.'.join(map(str, MIN_SQLITE))} or later, or PostgreSQL."
    elif connection.Database.__name__ == "psycopg2":
        problem = "psycopg2 is not supported"
        hint = "Run: pip install 'psycopg[binary,pool]'. Django then prefers it."
    else:
        yield from _check_sqlite_locking() if _sqlite_is_contended() else ()
        return
    yield Error(f"The chat cannot use the database {connection.alias!r}: {problem}.", hint, id="chatkit_django.E007")


def _sqlite_is_contended() -> bool:
    """Say whether collisions are likely even with one developer. Our own transactions take the write lock first."""
    return bool(connections[sql.alias()].settings_dict["ATOMIC_REQUESTS"]) or get_settings().EXECUTOR == "celery"


def _check_sqlite_locking() -> Messages:
    connection = connections[sql.alias()]
    mode = connection.settings_dict["OPTIONS"].get("transaction_mode") or ""
    if connection.vendor == "sqlite" and mode.upper() not in ("IMMEDIATE", "EXCLUSIVE"):
        yield Warning(
            "While an answer streams, your own SQLite transactions can fail with 'database is locked'.",
            hint=f"Set DATABASES[{connection.alias!r}]['OPTIONS'] to"
            " {'transaction_mode': 'IMMEDIATE', 'init_command': 'PRAGMA journal_mode=WAL'}.",
            id="chatkit_django.W002",
        )


def _check_layer() -> Messages:
    try:
        is_set = DEFAULT_CHANNEL_LAYER in channel_layers
        layer: Any = channel_layers.make_backend(DEFAULT_CHANNEL_LAYER) if is_set else None
        timeouts = _socket_timeouts(layer)
    except Exception as error:
        # Not the error's text, which can quote an address with its password.
        yield Error(
            f"CHANNEL_LAYERS['default'] does not load ({type(error).__name__}).",
            hint=f"Install channels-redis, and use {{'BACKEND': {PUBSUB_LAYER!r}, 'CONFIG': {{'hosts': [URL]}}}}.",
            id="chatkit_django.E008",
        )
        return
    if get_settings().EXECUTOR == "celery" and (layer is None or isinstance(layer, InMemoryChannelLayer)):
        yield Warning(
            "No channel layer joins the workers to the web processes, so answers arrive in bursts, a second late.",
            hint=f"Set CHANNEL_LAYERS['default'] to {{'BACKEND': {PUBSUB_LAYER!r}, 'CONFIG': {{'hosts': [URL]}}}}.",
            id="chatkit_django.W003",
        )
    if short := [each for each in timeouts if each is not None and each <= layer.brpop_timeout]:
        yield Warning(
            f"RedisChannelLayer waits {layer.brpop_timeout} s for a message and its socket times out after"
            f" {short[0]:g} s, so it fails whenever it is idle, and streams stall.",
            hint=f"Use {PUBSUB_LAYER!r}, or add ?socket_timeout={layer.brpop_timeout + 10} to each host's URL.",
            id="chatkit_django.W004",
        )


def _socket_timeouts(layer: Any) -> list[float | None]:
    # Of the class: the pub/sub layer answers for an unknown attribute only inside an event loop.
    if not hasattr(type(layer), "brpop_timeout"):
        return []
    # Asked of a connection that is never opened, since the default depends on redis-py's version.
    return [layer.create_pool(index).make_connection().socket_timeout for index in range(len(layer.hosts))]


def _get_celery_settings() -> Any:
    if get_settings().EXECUTOR != "celery":
        return None
    from celery import current_app  # Slow to import, and only these sites need it.

    return current_app.conf


def _check_celery() -> Messages:
    if (celery := _get_celery_settings()) is None:
        return
    if celery.task_always_eager:
        yield Warning(
            "With task_always_eager, a web process executes its runs itself, one at a time.",
            hint="Use CHATKIT['EXECUTOR'] = 'embedded' where there is no worker.",
            id="chatkit_django.W005",
        )
    elif not celery.broker_write_url or str(celery.broker_write_url).startswith("memory:"):
        yield Warning(
            "CHATKIT['EXECUTOR'] is 'celery', but Celery has no broker that a worker can share.",
            hint="Set CELERY_BROKER_URL, and import your Celery app in your project's __init__.py.",
            id="chatkit_django.W006",
        )


def _check_prefetch() -> Messages:
    if (celery := _get_celery_settings()) is None or celery.worker_disable_prefetch:
        return
    if celery.worker_prefetch_multiplier != 1 or not celery.task_acks_late:
        yield Warning(
            "A full worker holds tasks that a free one could take, so those runs start seconds late.",
            hint="Set CELERY_WORKER_PREFETCH_MULTIPLIER = 1 and CELERY_TASK_ACKS_LATE = True. If your other tasks are"
            " not safe to repeat, start the chat's workers with --disable-prefetch and silence this check.",
            id="chatkit_django.W007",
        )


def _check_broker() -> Messages:
    if (celery := _get_celery_settings()) is None:
        return
    url, options = str(celery.broker_read_url), celery.broker_transport_options or {}
    if url.startswith(("redis", "sentinel")) and not options.get("socket_timeout"):
        yield Warning(
            "The Redis broker has no socket timeout, so a worker whose connection dies silently can hang on it.",
            hint="Set CELERY_BROKER_TRANSPORT_OPTIONS = {'socket_timeout': 15, 'socket_connect_timeout': 5}.",
            id="chatkit_django.W008",
        )
