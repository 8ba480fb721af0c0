"""What our logger does to each record: it adds the ids at hand, and takes out the text of exceptions."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from ..conf import get_settings
from ..protocol.values import is_id

WITHHELD = "(text withheld; see LOG_ERROR_TEXT)"
#: These speak only of code and settings.
HARMLESS = (ImproperlyConfigured, ImportError, NameError)

_ids: ContextVar[tuple[str, str]] = ContextVar("chatkit_ids", default=("", ""))


@contextmanager
def about(session_id: object, run_id: object = None) -> Iterator[None]:
    """Put these ids on the records of a block. A client's value that is no id is left out: it could forge a line."""
    session, run = (id if isinstance(id, str) and is_id(id) else "" for id in (session_id, run_id))
    token = _ids.set((session, run))
    try:
        yield
    finally:
        _ids.reset(token)


def shows_error_text() -> bool:
    chosen = get_settings().LOG_ERROR_TEXT
    return settings.DEBUG if chosen is None else chosen


def quote(text: str) -> str:
    """Return the form in which to log another program's error, which may repeat the conversation."""
    return repr(text[:300]) if shows_error_text() else WITHHELD


def prepare(record: logging.LogRecord) -> bool:
    """The logger's filter."""
    session, run = _ids.get()
    vars(record).update(session_id=session, run_id=run)
    if session and f"session {session}" not in (message := record.getMessage()):
        record.msg, record.args = f"{message} ({f'run {run} of ' if run else ''}session {session})", None
    if record.exc_info and (error := record.exc_info[1]) and not shows_error_text():
        error = _without_text(error, set())
        record.exc_info = (type(error), error, error.__traceback__)
    return True


def _without_text(error: BaseException, seen: set[int]) -> BaseException:
    """Return a stand-in with the same name, traceback and causes, so that every handler still gets an exception."""
    seen.add(id(error))
    kind = _namesake(type(error).__module__, type(error).__qualname__)
    copy: BaseException = kind(str(error) if isinstance(error, HARMLESS) else WITHHELD)
    if isinstance(error, BaseExceptionGroup):
        copy = BaseExceptionGroup(WITHHELD, [_without_text(each, seen) for each in error.exceptions])
    if (cause := error.__cause__) and id(cause) not in seen:
        copy.__cause__ = _without_text(cause, seen)
    elif (context := error.__context__) and id(context) not in seen and not error.__suppress_context__:
        copy.__context__ = _without_text(context, seen)
    return copy.with_traceback(error.__traceback__)


@cache
def _namesake(module: str, name: str) -> type[Exception]:
    return type(name.rpartition(".")[2], (Exception,), {"__module__": module, "__qualname__": name})
