"""The event table, and the hints that say that it grew."""

from collections.abc import Iterable, Iterator, Sequence

from ..bus.topic import logs
from ..models import Part
from ..protocol.events import Entry
from ..protocol.values import loads
from . import sql

PAGE_EVENTS = 2000
PAGE_CHARACTERS = 2_000_000
MAX_HINT_CHARACTERS = 64_000
ROWS_PER_INSERT = 500


def inserts(entries: Sequence[tuple[int, Entry]], now: int) -> Iterator[sql.Statement]:
    """Give the statements that store entries, each paired with its session's key."""
    for start in range(0, len(entries), ROWS_PER_INSERT):
        chunk = entries[start : start + ROWS_PER_INSERT]
        rows = ", ".join(f"({key:d}, {entry.number:d}, {now:d}, %s, %s, %s)" for key, entry in chunk)
        yield (
            "INSERT INTO {Event} (session_id, number, stored_at, run_uid, type, body) VALUES " + rows,
            [value for _, entry in chunk for value in entry[1:]],
        )


def publish(grown: Iterable[tuple[int, str, Sequence[Entry]]]) -> None:
    """Tell subscriptions of committed entries, given with their session's key and scope."""
    hints = []
    for key, scope, entries in grown:
        if sum(len(entry.body) for entry in entries) > MAX_HINT_CHARACTERS:
            # Readers fetch what a hint leaves out. Only watchers of the session list have nowhere to fetch from.
            entries = [each if each.type == "session.updated" else each._replace(body="") for each in entries[-20:]]
        hints.append((key, scope, entries))
    logs().publish(hints)


def read(session_key: int, after: int) -> tuple[list[Entry], int | None]:
    """Return a page of the entries after a cursor, and the session's newest eventId, or None if it is gone."""
    # In this order: an event that the session's row counts is then missing from the page only if it was pruned.
    newest, rows = sql.batch(
        [
            ("SELECT last_event_id FROM {Session} WHERE id = %s", [session_key]),
            (
                "SELECT number, run_uid, type, body FROM ("
                " SELECT *, SUM(length(body)) OVER (ORDER BY number ROWS UNBOUNDED PRECEDING) - length(body) AS earlier"
                " FROM {Event} WHERE session_id = %s AND number > %s AND number <= %s"
                ") AS page WHERE earlier < %s ORDER BY number",
                [session_key, after, after + PAGE_EVENTS, PAGE_CHARACTERS],
            ),
        ]
    )
    return list(map(Entry._make, rows)), newest[0][0] if newest else None


def newest(session_keys: Iterable[int]) -> dict[int, int]:
    """Return the newest eventId of each session that exists."""
    return dict(sql.execute(f"SELECT id, last_event_id FROM {{Session}} WHERE id IN ({sql.integers(session_keys)})"))


def streamed_text(session_key: int, part: Part, up_to: int) -> str:
    """Return an open part's text as of an event: what its row holds, and the deltas since."""
    rows = sql.execute(
        "SELECT body FROM {Event} WHERE session_id = %s AND number > %s AND number <= %s AND type = 'delta'"
        " ORDER BY number",
        session_key,
        part.open_after,
        up_to,
    )
    deltas = loads(f"[{','.join(body for (body,) in rows)}]")
    return part.text + "".join(delta["text"] for delta in deltas if delta["partId"] == part.uid)
