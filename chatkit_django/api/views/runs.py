from collections.abc import Callable

from django.http import HttpResponse, HttpResponseBase
from rest_framework.request import Request

from ...commands import runs, turns
from ...models import Run, Session
from ...protocol.requests import Answer, NewRun, Regenerate, Send, Steer
from ...store.shapes import run_info
from ...subscriptions import Subscription
from ..base import ChatView, respond
from ..sse import Stream


class NewRunView(ChatView):
    def accept(self, session: Session, body: NewRun, command: Callable[[], Run]) -> HttpResponseBase:
        """Run the command, and answer with the run, or with its events if the client accepts a stream."""
        if "text/event-stream" not in self.request.META.get("HTTP_ACCEPT", ""):
            return respond({"run": run_info(command())}, 202)
        stream = Stream(self)
        run = command()
        abandoned = run if body.on_disconnect == "abort" else None
        return stream.respond(Subscription.from_start(session, run), abort_on_disconnect=abandoned)


class SendView(NewRunView):
    def post(self, request: Request, session_id: str) -> HttpResponseBase:
        """Send a message. During a run it is queued."""
        session, body = self.get_session(), self.get_body(Send)
        return self.accept(session, body, lambda: turns.send(self.actor, session, body))


class EditView(NewRunView):
    def post(self, request: Request, session_id: str, message_id: str) -> HttpResponseBase:
        """Replace a turn, and all later ones, with new input."""
        session, body = self.get_session(), self.get_body(Send)
        return self.accept(session, body, lambda: turns.edit(self.actor, session, message_id, body))


class RegenerateView(NewRunView):
    def post(self, request: Request, session_id: str, message_id: str) -> HttpResponseBase:
        """Replace a turn, and all later ones, with a new answer to the same input."""
        session, body = self.get_session(), self.get_body(Regenerate)
        return self.accept(session, body, lambda: turns.regenerate(self.actor, session, message_id, body))


class RunView(ChatView):
    def get(self, request: Request, session_id: str, run_id: str) -> HttpResponse:
        """Get a run."""
        return respond(run_info(self.get_run()))


class AbortView(ChatView):
    def post(self, request: Request, session_id: str, run_id: str) -> HttpResponse:
        """Stop a run. What it has shown stays."""
        return respond({"run": run_info(runs.abort(self.get_run()))})


class SteerView(ChatView):
    def post(self, request: Request, session_id: str, run_id: str) -> HttpResponse:
        """Add input to a run in progress."""
        return respond({"run": run_info(runs.steer(self.actor, self.get_run(), self.get_body(Steer)))}, 202)


class AnswerView(ChatView):
    def post(self, request: Request, session_id: str, run_id: str, tool_call_id: str) -> HttpResponse:
        """Approve or deny a call, or give a client tool's result."""
        run = runs.answer(self.actor, self.get_run(), {tool_call_id: self.get_body(Answer)})
        return respond({"run": run_info(run)}, 202)
