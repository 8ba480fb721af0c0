"""Letting threads share an in-memory SQLite database, which is what Django tests on by default.

Such a database refuses a statement at once if another connection holds its table, whatever the busy timeout. A tool's
query would then fail whenever it met one of the runner's.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import OperationalError
from django.db.backends.signals import connection_created

WAIT_SECONDS = 5


@contextmanager
def waiting_for_locks() -> Iterator[None]:
    connection_created.connect(_add_wait)
    try:
        yield
    finally:
        connection_created.disconnect(_add_wait)


def _add_wait(connection: Any, **kwargs: Any) -> None:
    if connection.vendor == "sqlite" and connection.is_in_memory_db():
        connection.execute_wrappers.append(_wait)


def _wait(execute: Callable[..., Any], *args: Any) -> Any:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            return execute(*args)
        except OperationalError as error:
            if "is locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.001)
