"""A transaction on one session: its rows and its events change together, under its lock."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import models, transaction
from django.dispatch import Signal
from django.utils import timezone

from ..exceptions import NotFound
from ..models import Message, Part, Run, Session
from ..protocol.events import Change, Entry, encode
from . import events, sql
from .shapes import session_info
from .sql import M

#: Well within `sql.MAX_IDLE_MS`, after which a transaction with much to prepare would pass for a frozen one.
MAX_UNWRITTEN_SECONDS = 0.3
#: A runner's few threads must stay free, so it waits only briefly for a session's lock.
RUNNER_LOCK_TIMEOUT_MS = 100

# Not a join: after waiting for the lock, PostgreSQL would pair the new session with the run as it was before.
ACTIVE_RUN = "SELECT {Run:*} FROM {Run} WHERE id = (SELECT active_run_id FROM {Session} WHERE id = %s)"


@dataclass
class Draft:
    """A message with its parts, in order."""

    message: Message
    parts: list[Part]


class Log:
    """Collects events and changes to rows, and writes them in one batch.

    Instances that pass through `add` or `select` are watched: assign to their fields, and the change is stored. Give a
    JSON field a new value, since a change inside the old one goes unseen.
    """

    def __init__(self, session: Session, run: Run | None, *, now: int, by_runner: bool) -> None:
        self._watched: dict[Any, tuple[models.Model, dict[str, Any] | None]] = {}
        self._stored_entries = 0
        self._written_at = time.monotonic()
        self._announced = session_info(session)
        self.session = self._watch(session)
        #: The session's active run.
        self.run = run and self._watch(run)
        #: That run's open message, once it has been loaded.
        self.draft: Draft | None = None
        #: Milliseconds on the database's clock.
        self.now = now
        self.time = timezone.now()
        self.by_runner = by_runner
        self.entries: list[Entry] = []
        self.signals: list[Callable[[], object]] = []

    @property
    def next_event_id(self) -> int:
        return self.session.last_event_id + 1

    def emit(self, type: str, run: Run | None = None, /, **fields: Any) -> None:
        self.session.last_event_id += 1
        self.entries.append(encode(self.session.last_event_id, self.session.uid, run.uid if run else "", type, fields))
        if time.monotonic() - self._written_at > MAX_UNWRITTEN_SECONDS:
            self.flush(session=False)

    def emit_all(self, changes: Iterable[Change], run: Run | None) -> None:
        for type, fields in changes:
            self.emit(type, run, **fields)

    def announce(self) -> None:
        """Emit `session.updated` if what clients know of the session has changed."""
        if (info := session_info(self.session)) != self._announced:
            self._announced = info
            self.emit("session.updated", session=info)

    def add(self, instance: M) -> M:
        self._watched[type(instance), instance.pk] = (instance, None)
        return instance

    def select(self, model: type[M], condition: str, *values: Any) -> list[M]:
        """Load rows as this transaction has left them so far. A row that is already watched is the same instance."""
        instances: list[M] = self.select_each((model, condition, values))[0]
        return instances

    def select_each(self, *queries: tuple[type[models.Model], str, Sequence[Any]]) -> list[list[Any]]:
        """Make several selects in one round trip."""
        reads = [sql.table(model).select(condition, values) for model, condition, values in queries]
        results = sql.batch([*self._writes(session=False), *reads])[-len(reads) :]
        loaded = (sql.table(query[0]).load(rows) for query, rows in zip(queries, results, strict=True))
        return [[self._watch(instance) for instance in instances] for instances in loaded]

    def on_commit(self, function: Callable[..., object], *args: Any) -> None:
        transaction.on_commit(partial(function, *args), sql.alias())

    def ahead_of_commit(self, wake: Callable[..., object], *args: Any) -> None:
        """Wake a runner now. It takes the session's lock, so it gets ready during our commit and then waits for it.

        It is woken even if this rolls back, and again after a commit that took longer than it waits.
        """
        # An outer transaction may go on for long, and may be the one that creates the session.
        is_nested = bool(transaction.get_connection(sql.alias()).savepoint_ids)
        if not is_nested:
            wake(*args)
        gives_up = time.monotonic() + RUNNER_LOCK_TIMEOUT_MS / 1000

        def wake_late() -> None:
            if is_nested or time.monotonic() > gives_up:
                wake(*args)

        self.on_commit(wake_late)

    def signal(self, signal: Signal, sender: type[models.Model], **arguments: Any) -> None:
        if signal.has_listeners(sender):
            self.signals.append(partial(signal.send_robust, sender, **arguments))

    def send_signals(self) -> None:
        for send in self.signals:
            send()

    def flush(self, *, session: bool = True) -> None:
        """Write what has been collected. Needed only before a query that does not go through `select`."""
        sql.batch(self._writes(session=session))

    def _writes(self, *, session: bool) -> list[sql.Statement]:
        statements, self._written_at = [], time.monotonic()
        for key, (instance, stored) in self._watched.items():
            if instance is self.session and not session:
                continue
            table, current = sql.table(type(instance)), vars(instance)
            if stored is None:
                statements.append(table.insert(instance))
                instance._state.adding, instance._state.db = False, table.using
            elif changed := [name for name in table.fields if current[name] is not stored[name]]:
                statements.append(table.update(instance, changed))
            self._watched[key] = (instance, dict(current))
        fresh, self._stored_entries = self.entries[self._stored_entries :], len(self.entries)
        statements += events.inserts([(self.session.pk, entry) for entry in fresh], self.now)
        return statements

    def _watch(self, instance: M) -> M:
        known: Any = self._watched.setdefault((type(instance), instance.pk), (instance, dict(vars(instance))))
        watched: M = known[0]
        return watched


@contextmanager
def locked(session_key: int, *, by_runner: bool = False) -> Iterator[Log]:
    """Lock a session and give its Log. On the way out commit, then publish. A runner sends the signals itself."""
    with sql.writing(
        ("SELECT {Session:*}, {now} FROM {Session} WHERE id = %s {lock}", [session_key]),
        (ACTIVE_RUN, [session_key]),
        lock_timeout_ms=RUNNER_LOCK_TIMEOUT_MS if by_runner else 5000,
    ) as (sessions, runs):
        if not sessions:
            raise NotFound("session")
        session = sql.table(Session).load(sessions)[0]
        run = None
        for run in sql.table(Run).load(runs):
            run.session = session
        log = Log(session, run, now=sessions[0][-1], by_runner=by_runner)
        # First among the callbacks, so that readers wait for none of the others.
        log.on_commit(_publish, log)
        yield log
        log.announce()
        if log.entries:
            session.revision += 1
        log.flush()
        if not by_runner:
            log.on_commit(log.send_signals)


def _publish(log: Log) -> None:
    if log.entries:
        events.publish([(log.session.pk, log.session.scope, log.entries)])
