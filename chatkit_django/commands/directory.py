"""The list of a scope's sessions."""

import re
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db.models import OuterRef, Q, Subquery
from django.db.models.lookups import IsNull

from ..exceptions import InvalidInput
from ..models import Part, Session
from ..models.fields import searchable
from ..protocol.requests import ListSessions
from ..protocol.shapes import SessionList
from ..store import sql
from ..store.shapes import session_info
from .actor import Actor

MICROSECOND = timedelta(microseconds=1)
#: With this many matching parts, a search counts as one for a common word.
MAX_MATCHES = 500


def list_sessions(actor: Actor, query: ListSessions) -> SessionList:
    sessions = Session.objects.using(sql.alias()).filter(scope=actor.scope, archived__in=[query.archived])
    if query.agent:
        sessions = sessions.filter(agent=query.agent)
    if query.q and query.q.strip():
        sessions = sessions.filter(_mentions(query.q, actor.scope))
    if query.cursor:
        sessions = sessions.filter(_after(query.cursor))
    found = list(sessions.order_by("-pinned", "-updated_at", "-id")[: query.limit + 1])
    page: SessionList = {"sessions": list(map(session_info, found[: query.limit])), "hasMore": len(found) > query.limit}
    if page["hasMore"]:
        last = found[query.limit - 1]
        page["cursor"] = f"s{last.pinned:d}-{(last.updated_at - _epoch()) // MICROSECOND}-{last.pk}"
    return page


def _mentions(text: str, scope: str) -> Q:
    """Return the condition for a scope's sessions that have some text in their title or in a current message.

    No one query plan suits both a rare and a common word, and PostgreSQL often guesses wrong. So this first fetches
    the matches, by the trigram index if there is one, and looks session by session only if there are too many.
    """
    wanted = searchable(text.strip())
    parts = Part.objects.using(sql.alias()).filter(message__superseded__in=[False], search_text__contains=wanted)
    in_scope = parts.filter(message__session__scope=scope)
    keys = list(in_scope.values_list("message__session", flat=True)[:MAX_MATCHES])
    found = Q(search_title__contains=wanted) | Q(pk__in=set(keys))
    if len(keys) < MAX_MATCHES:
        return found
    # Ordered, so that it walks the session's own messages and stops at the first match.
    newest = parts.filter(message__session=OuterRef("pk")).order_by("-message__position")
    return found | Q(IsNull(Subquery(newest.values("position")[:1]), False))


def _epoch() -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC if settings.USE_TZ else None)


def _after(cursor: str) -> Q:
    found = re.fullmatch(r"s([01])-([0-9]{1,17})-([0-9]{1,18})", cursor)
    if not found:
        raise InvalidInput("cursor", "not a cursor of the session list")
    pinned, updated_at, key = found[1] == "1", _epoch() + int(found[2]) * MICROSECOND, int(found[3])
    later = Q(pinned__in=[pinned], updated_at__lte=updated_at) & ~Q(updated_at=updated_at, pk__gte=key)
    return later | Q(pinned=False) if pinned else later
