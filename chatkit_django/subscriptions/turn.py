"""Following a run for a caller that must get control back: to its end, or to where it waits for an answer."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ..exceptions import InvalidInput, NotFound
from ..models import Run, Session
from ..protocol.events import parse_event_id
from ..store import sql, threads
from .subscription import Subscription


async def follow_turn(
    run: Run, after: int | str | None, timeout: float | None, *, replay: bool = True
) -> AsyncGenerator[dict[str, Any], None]:
    """Give a run's events, decoded. Without `replay`, leave out most of those that are past."""
    deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
    cursor = 0 if after is None else parse_event_id(after)
    session, run, last_phase = await threads.reads.run(_look, run)
    if cursor > max(session.last_event_id, run.last_event_id or 0):
        raise InvalidInput("after", "beyond the session's newest event")
    if not replay:
        cursor = run.last_event_id or last_phase
    subscription = Subscription.to_run(session, run, cursor)
    if subscription is None or (run.status == "waiting" and cursor >= last_phase):
        return
    async with aclosing(subscription.batches()) as batches:
        while True:
            # Never around a yield, where the cancellation would hit the caller's own code.
            async with asyncio.timeout_at(deadline):
                batch = await anext(batches, None)
            if batch is None:
                return
            for entry in batch:
                if entry.number == 0:
                    raise NotFound("session" if entry.type == "session.deleted" else "run")
                yield (event := entry.decode())
                # An earlier wait has been answered, and is only replayed.
                if event.get("phase") == "waiting" and entry.number >= last_phase and not run.is_finished:
                    return


def _look(run: Run) -> tuple[Session, Run, int]:
    """Return the session and the run as they are, and the number of the run's last `phase` event."""
    for session in sql.select(Session, "id = %s", run.session_id):
        # One statement, so that the run's status is the one that this event gave it.
        rows = sql.execute(
            "SELECT {Run:*}, (SELECT MAX(number) FROM {Event} WHERE session_id = %s AND number >= %s"
            " AND run_uid = %s AND type = 'phase') FROM {Run} WHERE id = %s AND NOT superseded",
            *(session.pk, run.first_event_id, run.uid, run.pk),
        )
        for current in sql.table(Run).load(rows):
            last_phase = rows[0][-1] or 0
            session.last_event_id = max(session.last_event_id, last_phase)
            return session, current, last_phase
        raise NotFound("run")
    raise NotFound("session")


class AnswerText:
    """Picks the assistant's text out of a run's events, with an empty line between its messages."""

    def __init__(self) -> None:
        self._answers: set[str] = set()
        #: For each text part, how much has been given, and how much its latest telling has reached. A message that is
        #: cut short is told again from its start.
        self._given: dict[str, int] = {}
        self._told: dict[str, int] = {}
        self._last_message: str | None = None

    def added_by(self, event: dict[str, Any]) -> str:
        if event["type"] == "message" and (message := event["message"])["role"] == "assistant":
            self._answers.add(message["id"])
            return "".join(self._begin(message["id"], part) for part in message["parts"])
        if event["type"] == "part" and event["messageId"] in self._answers:
            return self._begin(event["messageId"], event["part"])
        if event["type"] == "delta" and event["partId"] in self._told:
            return self._extend(event["messageId"], event["partId"], event["text"])
        return ""

    def _begin(self, message_id: str, part: dict[str, Any]) -> str:
        if part["type"] != "text":
            return ""
        self._told[part["id"]] = 0
        return self._extend(message_id, part["id"], part["text"])

    def _extend(self, message_id: str, part_id: str, text: str) -> str:
        given, told = self._given.get(part_id, 0), self._told[part_id]
        self._told[part_id] = told + len(text)
        if not (new := text[max(0, given - told) :]):
            return ""
        self._given[part_id] = self._told[part_id]
        separator = "" if self._last_message in (None, message_id) else "\n\n"
        self._last_message = message_id
        return separator + new
