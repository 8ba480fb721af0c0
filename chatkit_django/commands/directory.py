"""The list of a scope's sessions."""

import re
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from ..exceptions import InvalidInput
from ..models import Part, Session
from ..models.fields import searchable
from ..protocol.requests import ListSessions
from ..protocol.shapes import SessionList
from ..store import sql
from ..store.shapes import session_info
from .actor import Actor

MICROSECOND = timedelta(microseconds=1)


def list_sessions(actor: Actor, query: ListSessions) -> SessionList:
    sessions = Session.objects.using(sql.alias()).filter(scope=actor.scope, archived__in=[query.archived])
    if query.agent:
        sessions = sessions.filter(agent=query.agent)
    if query.q and query.q.strip():
        sessions = sessions.filter(mentions(query.q))
    if query.cursor:
        sessions = sessions.filter(_after(query.cursor))
    found = list(sessions.order_by("-pinned", "-updated_at", "-id")[: query.limit + 1])
    page: SessionList = {"sessions": list(map(session_info, found[: query.limit])), "hasMore": len(found) > query.limit}
    if page["hasMore"]:
        last = found[query.limit - 1]
        page["cursor"] = f"s{last.pinned:d}-{(last.updated_at - _epoch()) // MICROSECOND}-{last.pk}"
    return page


def mentions(text: str) -> Q:
    """Return the condition for sessions that have some text in their title or in a current message."""
    wanted = searchable(text.strip())
    parts = Part.objects.filter(
        message__session=OuterRef("pk"), message__superseded__in=[False], search_text__contains=wanted
    )
    return Q(search_title__contains=wanted) | Q(Exists(parts))


def _epoch() -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC if settings.USE_TZ else None)


def _after(cursor: str) -> Q:
    found = re.fullmatch(r"s([01])-([0-9]{1,17})-([0-9]{1,18})", cursor)
    if not found:
        raise InvalidInput("cursor", "not a cursor of the session list")
    pinned, updated_at, key = found[1] == "1", _epoch() + int(found[2]) * MICROSECOND, int(found[3])
    later = Q(pinned__in=[pinned], updated_at__lte=updated_at) & ~Q(updated_at=updated_at, pk__gte=key)
    return later | Q(pinned=False) if pinned else later
