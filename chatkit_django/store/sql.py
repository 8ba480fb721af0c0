"""Plain SQL for the queries that every turn makes.

Compiling a queryset costs several times what the database spends on one of these. Statements are written once, in
what PostgreSQL and SQLite share, with a few names in braces: `{Run}` is a table, `{Run:*}` its columns, `{now}` the
database's clock in milliseconds, `{current}` the condition for rows that are not superseded, and `{skip_locked}` the
clause that locks rows without waiting.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.apps import apps
from django.db import InterfaceError, InternalError, OperationalError, connections, models, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.base import ModelState

from ..models import Session

M = TypeVar("M", bound=models.Model)
Statement = tuple[str, Sequence[Any]]
Rows = list[tuple[Any, ...]]

#: What an outage, a lock timeout or a failover raises. Trying again later may work.
PASSING_ERRORS = (OperationalError, InterfaceError, InternalError)

#: A process that freezes inside a transaction loses its locks after this long.
MAX_IDLE_MS = 2500

_EMPTY = {
    models.BigIntegerField: "0",
    models.BooleanField: "false",
    models.CharField: "''",
    models.IntegerField: "0",
    models.TextField: "''",
}

_DIALECTS = {
    "postgresql": {
        "now": "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS bigint)",
        "current": "NOT superseded",
        "lock": "FOR NO KEY UPDATE",
        "skip_locked": "FOR NO KEY UPDATE SKIP LOCKED",
    },
    "sqlite": {
        "now": "CAST((julianday('now') - 2440587.5) * 86400000 AS integer)",
        # SQLite uses a partial index only if a query spells its condition alike, and Django's versions differ in that.
        "current": "NOT superseded AND superseded = 0",
        "lock": "",
        "skip_locked": "",
    },
}


def alias() -> str:
    """Return the write database. Logs, leases and history are read there too, since a replica lags."""
    return router.db_for_write(Session)


class Table(Generic[M]):
    """Turns rows into instances of a model, and instances into statements."""

    def __init__(self, model: type[M], using: str) -> None:
        self.model, self.using = model, using
        self.name = model._meta.db_table
        self.fields: dict[str, Any] = {field.attname: field for field in model._meta.concrete_fields}
        self.columns = ", ".join(f'"{field.column}"' for field in self.fields.values())
        connection = connections[using]
        columns = [field.get_col(self.name) for field in self.fields.values()]
        self._converters = [
            (index, column, convert)
            for index, column in enumerate(columns)
            for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
        ]

    def __format__(self, spec: str) -> str:
        return self.columns if spec == "*" else self.name

    def load(self, rows: Iterable[Sequence[Any]]) -> list[M]:
        connection, names, instances = connections[self.using], list(self.fields), []
        for row in rows:
            values = list(row[: len(names)])
            for index, column, convert in self._converters:
                if values[index] is not None:
                    values[index] = convert(values[index], column, connection)
            # As unpickling does it. `from_db` sets each field by itself, which is a third of a history page's time.
            instance, state = self.model.__new__(self.model), ModelState()
            state.adding, state.db = False, self.using
            vars(instance).update(zip(names, values, strict=True), _state=state)
            instances.append(instance)
        return instances

    def select(self, condition: str, values: Sequence[Any]) -> Statement:
        return f"SELECT {self.columns} FROM {self.name} WHERE {condition}", values

    def insert(self, instance: M) -> Statement:
        terms, values = self._prepare(instance, self.fields)
        return f"INSERT INTO {self.name} ({self.columns}) VALUES ({', '.join(terms)})", values

    def update(self, instance: M, names: Sequence[str]) -> Statement:
        terms, values = self._prepare(instance, names)
        changes = ", ".join([f'"{self.fields[name].column}" = {term}' for name, term in zip(names, terms, strict=True)])
        return f"UPDATE {self.name} SET {changes} WHERE id = %s", [*values, instance.pk]

    def _prepare(self, instance: M, names: Iterable[str]) -> tuple[list[str], list[Any]]:
        """Return an SQL term for each field, and the parameters. Most fields are empty, and need no parameter."""
        connection, terms, values = connections[self.using], [], []
        for name in names:
            field, value = self.fields[name], getattr(instance, name)
            if value is None:
                terms.append("NULL")
            elif not value and (term := _EMPTY.get(type(field))):
                terms.append(term)
            else:
                terms.append("%s")
                values.append(field.get_db_prep_save(value, connection))
        return terms, values


@cache
def _names(using: str) -> dict[str, Any]:
    tables = {model.__name__: Table(model, using) for model in apps.get_app_config("chatkit_django").get_models()}
    return {**tables, **_DIALECTS[connections[using].vendor]}


def table(model: type[M]) -> Table[M]:
    found: Table[M] = _names(alias())[model.__name__]
    return found


def marks(values: Sequence[Any]) -> str:
    return ", ".join(["%s"] * len(values))


def integers(values: Iterable[int]) -> str:
    """Return integers as SQL. Thousands of them cost far less in the text than as parameters."""
    return ", ".join(f"{value:d}" for value in values)


def batch(statements: Sequence[Statement]) -> list[Rows]:
    """Execute statements in order and return the rows of each, in one round trip where the driver can."""
    if not statements:
        return []
    using = alias()
    connection, names = connections[using], _names(using)
    prepared = [
        (text.format_map(names), [value.hex if type(value) is UUID else value for value in values])
        for text, values in statements
    ]
    results: list[Rows] = []
    with connection.cursor() as cursor:
        if _takes_scripts(connection):
            cursor.execute("; ".join(text for text, _ in prepared), [each for _, values in prepared for each in values])
            for _ in prepared:
                results.append(cursor.fetchall() if cursor.rownumber is not None else [])
                cursor.nextset()
        else:
            for text, values in prepared:
                cursor.execute(text, values)
                results.append(cursor.fetchall() if cursor.description else [])
    return results


def _takes_scripts(connection: BaseDatabaseWrapper) -> bool:
    return connection.vendor == "postgresql" and not connection.settings_dict["OPTIONS"].get("server_side_binding")


def execute(text: str, *values: Any) -> Rows:
    return batch([(text, values)])[0]


def select(model: type[M], condition: str, *values: Any) -> list[M]:
    found = table(model)
    return found.load(batch([found.select(condition, values)])[0])


def write(*statements: Statement, lock_timeout_ms: int) -> list[Rows]:
    """Execute statements as one transaction, and return the rows of each."""
    connection = connections[alias()]
    if _takes_scripts(connection) and connection.get_autocommit():
        # A script is a transaction by itself, which saves the round trips of BEGIN and COMMIT.
        return batch([(f"SET LOCAL lock_timeout = {lock_timeout_ms:d}", ()), *statements])[1:]
    with writing(*statements, lock_timeout_ms=lock_timeout_ms) as results:
        return results


@contextmanager
def writing(*statements: Statement, lock_timeout_ms: int = 5000) -> Iterator[list[Rows]]:
    """Open a transaction whose first statements take its locks, and give their rows."""
    connection = connections[alias()]
    opening: list[Statement] = []
    if connection.vendor == "sqlite":
        # SQLite waits for its write lock only if the transaction has not read yet.
        opening = [("UPDATE {Session} SET epoch = epoch WHERE 0", ())]
    elif not connection.in_atomic_block:  # A host's own transaction keeps the host's timeouts.
        opening = [
            (f"SET LOCAL idle_in_transaction_session_timeout = {MAX_IDLE_MS}", ()),
            (f"SET LOCAL lock_timeout = {lock_timeout_ms:d}", ()),
        ]
    with transaction.atomic(connection.alias):
        yield batch([*opening, *statements])[len(opening) :]
