from django.http import HttpResponse, HttpResponseBase
from rest_framework.request import Request

from ...exceptions import NotFound
from ...models import Session
from ...protocol.events import notice, parse_event_id
from ...store import events, history
from ...subscriptions import Subscription
from ..base import ChatView, respond
from ..sse import Stream


def get_cursor(request: Request) -> int | None:
    # The header wins: an EventSource reconnects to the URL that it began with.
    if header := request.META.get("HTTP_LAST_EVENT_ID"):
        return parse_event_id(header, "Last-Event-ID")
    after = request.query_params.get("after")
    return parse_event_id(after) if after else None


class SessionEventsView(ChatView):
    def get(self, request: Request, session_id: str) -> HttpResponseBase:
        """Follow a session's events, or with poll=1 get those that there are."""
        session, after = self.get_session(), get_cursor(request)
        if request.query_params.get("poll") in ("1", "true"):
            return self.poll(session, session.last_event_id if after is None else after)
        return Stream(self).respond(Subscription.to_session(session, after))

    def poll(self, session: Session, after: int) -> HttpResponse:
        if after == session.last_event_id:
            return respond({"events": [], "eventId": str(after)})
        entries, newest = events.read(session.pk, after) if history.can_resume(session, after) else ([], 0)
        if newest is None:
            raise NotFound("session")
        if not entries or entries[0].number != after + 1:
            return respond({"events": [notice("reset", session.uid).decode()], "eventId": str(session.last_event_id)})
        return respond({"events": [entry.decode() for entry in entries], "eventId": str(entries[-1].number)})


class RunEventsView(ChatView):
    def get(self, request: Request, session_id: str, run_id: str) -> HttpResponseBase:
        """Follow a run to its terminal event."""
        run = self.get_run()
        subscription = Subscription.to_run(run.session, run, get_cursor(request))
        return Stream(self).respond(subscription) if subscription else HttpResponse(status=204)
