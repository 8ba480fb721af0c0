"""Telling an executor to look at a session. The message is safe to lose and to deliver twice."""

from functools import cache
from typing import Protocol

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from ..conf import get_settings

EXECUTORS = {
    "embedded": "chatkit_django.runner.embedded.EmbeddedExecutor",
    "celery": "chatkit_django.tasks.CeleryExecutor",
}


class Executor(Protocol):
    def start(self) -> None:
        """Start what a web process runs in the background. Called for each request, so it must be cheap to repeat."""

    def submit(self, session_key: int) -> None:
        """Have the session's active run executed. Never blocks or raises."""


def get_executor() -> Executor:
    return _load(get_settings().EXECUTOR)


@cache
def _load(name: str) -> Executor:
    try:
        executor: Executor = import_string(EXECUTORS.get(name, name))()
    except ImportError as error:
        raise ImproperlyConfigured(f"CHATKIT['EXECUTOR'] is {name!r}. Use 'embedded' or 'celery'.") from error
    return executor


def dispatch(session_key: int) -> None:
    get_executor().submit(session_key)
