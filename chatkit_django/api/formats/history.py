"""Reading what is stored, for clients that cannot resume from an event."""

from dataclasses import dataclass
from typing import Any

from ...commands import runs
from ...models import Message, Run, Session
from ...protocol.requests import MAX_PAGE_ITEMS, Page
from ...protocol.shapes import HistoryResult, MessageInfo
from ...store import history, sql
from ...subscriptions import Subscription


@dataclass(frozen=True)
class Progress:
    """A run and its messages as of one event, and the subscription that goes on from there."""

    run: Run
    messages: list[MessageInfo]
    subscription: Subscription

    @classmethod
    def read(cls, session: Session, run: Run) -> "Progress":
        def read(session: Session) -> Progress:
            current = runs.get_run(session, run.uid)
            following = Subscription(session, session.last_event_id, current)
            return cls(current, history.run_messages(session, current), following)

        return history.snapshot(history.refresh(session), read)

    @classmethod
    def of_accepted(cls, session: Session, run: Run) -> "Progress":
        """Follow the run that a command returned, given the session as it was before the command."""
        if run.first_event_id > session.last_event_id and run.status in ("queued", "running"):
            return cls(run, [], Subscription.from_start(session, run))
        # A repeat. Its events would ask again for answers that have been given.
        return cls.read(session, run)


def get_active_run(session: Session) -> Run | None:
    key = session.active_run_id
    for run in sql.select(Run, "id = %s", key) if key else []:
        run.session = session
        return run
    return None


def texts_of(turn: Run) -> list[str]:
    return [item["text"] for item in turn.input["content"] if item["type"] == "text"]


def read_turns(session: Session, query: Page) -> HistoryResult:
    """Return a page of history that begins with a whole turn. These clients keep more of it, so it is a full one."""
    limit = query.limit if "limit" in query.model_fields_set else MAX_PAGE_ITEMS
    page = history.read_page(session, Page(cursor=query.cursor, limit=limit))
    while page["hasMore"] and (missing := _count_missing(session, page["messages"])):
        older = history.read_page(session, Page(cursor=page.pop("cursor"), limit=missing))
        page["messages"][:0] = older["messages"]
        page["runSnapshots"][:0] = older["runSnapshots"]
        page["hasMore"] = older["hasMore"]
        if older["hasMore"]:
            page["cursor"] = older["cursor"]
    return page


def _count_missing(session: Session, messages: list[MessageInfo]) -> int:
    """Return how many messages lie between the opening of the first turn among these and the first of them."""
    stored = Message.objects.using(sql.alias()).filter(session=session, superseded=False)
    in_turn = next((message["id"] for message in messages if "runId" in message), None)
    if in_turn is None:
        return 0
    return stored.filter(
        superseded__in=[False],  # The form with which SQLite uses the index of positions.
        position__gte=stored.filter(uid=in_turn).values("run__position"),
        position__lt=stored.filter(uid=messages[0]["id"]).values("position"),
    ).count()


def page_of(page: HistoryResult, messages: list[dict[str, Any]]) -> dict[str, Any]:
    """Return a page with its messages in a client's form."""
    kept = {name: value for name, value in page.items() if name in ("hasMore", "cursor", "session", "activeRun")}
    return {"messages": messages, **kept}
