from django.http import HttpResponse, StreamingHttpResponse
from rest_framework.request import Request

from ...commands import directory, feedback, forks, sessions
from ...commands.inputs import as_key
from ...exceptions import NotFound
from ...models import Part
from ...protocol.requests import CreateSession, Export, Fork, GiveFeedback, ListSessions, Page, UpdateSession
from ...store import export, history, sql
from ...store.shapes import part_info, session_info
from ..base import ChatView, respond
from ..downloads import download


class SessionsView(ChatView):
    def get(self, request: Request) -> HttpResponse:
        """List the scope's sessions: pinned first, then the latest. `q` searches titles and message text."""
        return respond(directory.list_sessions(self.actor, self.get_query(ListSessions)))

    def post(self, request: Request) -> HttpResponse:
        """Create a session."""
        return respond(session_info(sessions.create_session(self.actor, self.get_body(CreateSession))), 201)


class SessionView(ChatView):
    def get(self, request: Request, session_id: str) -> HttpResponse:
        """Get a session."""
        return respond(session_info(self.get_session()))

    def patch(self, request: Request, session_id: str) -> HttpResponse:
        """Rename, pin or archive a session, or replace its metadata."""
        return respond(session_info(sessions.update_session(self.get_session(), self.get_body(UpdateSession))))

    def delete(self, request: Request, session_id: str) -> HttpResponse:
        """Delete a session, stopping its runs."""
        sessions.delete_session(self.get_session())
        return HttpResponse(status=204)


class ReadView(ChatView):
    def post(self, request: Request, session_id: str) -> HttpResponse:
        """Mark a session's last result as read."""
        return respond(session_info(sessions.mark_read(self.get_session())))


class HistoryView(ChatView):
    def get(self, request: Request, session_id: str) -> HttpResponse:
        """Get a page of history, the newest first."""
        session = self.get_session()
        page = history.read_page(session, self.get_query(Page))
        if ratings := feedback.own_ratings(self.actor, session, page["messages"]):
            page["feedback"] = ratings
        return respond(page)


class ForkView(ChatView):
    def post(self, request: Request, session_id: str) -> HttpResponse:
        """Copy a session up to and including a message."""
        return respond(session_info(forks.fork(self.actor, self.get_session(), self.get_body(Fork))), 201)


class ExportView(ChatView):
    def get(self, request: Request, session_id: str) -> StreamingHttpResponse:
        """Download a session as JSON or Markdown."""
        session, format = self.get_session(), export.FORMATS[self.get_query(Export).format]
        return download(request._request, format.write(session), format.media_type, format.filename(session))


class FeedbackView(ChatView):
    def put(self, request: Request, session_id: str, message_id: str) -> HttpResponse:
        """Rate a message."""
        feedback.give(self.actor, self.get_session(), message_id, self.get_body(GiveFeedback))
        return HttpResponse(status=204)

    def delete(self, request: Request, session_id: str, message_id: str) -> HttpResponse:
        """Take a rating back."""
        feedback.withdraw(self.actor, self.get_session(), message_id)
        return HttpResponse(status=204)


class PartView(ChatView):
    def get(self, request: Request, part_id: str) -> HttpResponse:
        """Get the whole of a part that was truncated."""
        visible = Part.objects.using(sql.alias()).filter(
            message__session__scope=self.actor.scope, message__superseded=False
        )
        if (key := as_key(part_id)) and (part := visible.filter(pk=key).first()):
            return respond(part_info(part, whole=True))
        raise NotFound("part")
