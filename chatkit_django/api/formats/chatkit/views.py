from collections.abc import Callable

from django.http import HttpResponse, HttpResponseBase
from rest_framework.request import Request

from ....commands import runs, sessions, turns
from ....exceptions import ChatkitError, InvalidInput
from ....models import Run, Session
from ....protocol.requests import Answer, Regenerate, Send, Steer, validate
from ....store.shapes import run_info
from ....subscriptions import Subscription
from ...base import respond
from ...sse import Stream
from ...views.events import get_cursor
from ..base import FormatView
from ..history import get_active_run
from ..requests import Files
from .encoder import ChunkEncoder, error_body
from .messages import asked_at, response_at
from .requests import Command, Follow

#: The session as it was before a command, the run, and the event after which its response begins.
Accepted = tuple[Session, Run, int]


class ChunkView(FormatView):
    def refuse(self, error: ChatkitError) -> HttpResponse:
        # Both forms, since the same app also calls our own routes for history and abort.
        return respond({**error.as_error(), **error_body(error.as_error(), error.status)}, error.status)

    def tell(self, stream: Stream, subscription: Subscription, abandoned: Run | None = None) -> HttpResponseBase:
        session, run, cursor = subscription.session, subscription.run, subscription.cursor
        is_idle = cursor >= session.last_event_id and not session.active_run_id
        encoder = ChunkEncoder(
            subscription,
            active=get_active_run(session) if cursor < session.last_event_id else None,
            current=None if is_idle or (run and cursor < run.first_event_id) else response_at(session, cursor),
        )
        response = stream.respond(subscription, encoder, abort_on_disconnect=abandoned)
        # For a client that loses the connection before any frame has given it a cursor.
        response["X-Event-Id"] = cursor
        return response


class CommandView(ChunkView):
    def accept(self, command: Callable[[Command], Accepted], *, streams: bool) -> HttpResponseBase:
        body = self.get_body(Command)
        stream = Stream(self) if streams else None
        session, run, after = command(body)
        if stream is None:
            return respond({"run": run_info(run)}, 202)
        return self.tell(stream, Subscription(session, after, run), run if body.on_disconnect == "abort" else None)

    @property
    def accepts_stream(self) -> bool:
        return "text/event-stream" in self.request.META.get("HTTP_ACCEPT", "")

    def send(self, body: Command) -> Accepted:
        if results := body.get_results():
            run = runs.get_run(sessions.get_session(self.actor, body.session_id), body.run_id)
            after = asked_at(run, list(results))
            answers = {id: validate(Answer, result) for id, result in results.items()}
            return run.session, runs.answer(self.actor, run, answers), after
        files = Files()
        send = validate(Send, body.get_options() | body.get_input(files))
        with self.open_session(body.session_id) as session:
            files.upload(self.actor, session, send)
            return _from_start(session, turns.send(self.actor, session, send))

    def get_target(self, body: Command) -> tuple[Session, str]:
        """Return the session, and the message that opened the turn to replace."""
        session = sessions.get_session(self.actor, body.session_id)
        if body.target_run_id is None:
            raise InvalidInput("targetRunId", "Field required")
        # An accepted command has removed its own target, which its repeat still names.
        if (known := runs.find_run(session.pk, body.run_id)) and not runs.find_run(session.pk, body.target_run_id):
            return session, known.target_uid
        return session, runs.get_run(session, body.target_run_id).message_uid


class RunView(CommandView):
    def post(self, request: Request) -> HttpResponseBase:
        """Send a message or tool results, for ChatKit's OpenAI adapter, and stream the response."""
        return self.accept(self.send, streams=True)


class SendView(CommandView):
    def post(self, request: Request) -> HttpResponseBase:
        """Send a message or tool results, for a ChatKit OpenAI adapter that has a subscription."""
        return self.accept(self.send, streams=False)


class EditView(CommandView):
    def post(self, request: Request) -> HttpResponseBase:
        """Replace the turn of `targetRunId`, and all later ones, with new input, for ChatKit's OpenAI adapter."""
        return self.accept(self.edit, streams=self.accepts_stream)

    def edit(self, body: Command) -> Accepted:
        (session, target_uid), files = self.get_target(body), Files()
        send = validate(Send, body.get_options() | body.get_input(files))
        files.upload(self.actor, session, send)
        return _from_start(session, turns.edit(self.actor, session, target_uid, send))


class RegenerateView(CommandView):
    def post(self, request: Request) -> HttpResponseBase:
        """Replace the turn of `targetRunId`, and all later ones, with a new answer, for ChatKit's OpenAI adapter."""
        return self.accept(self.regenerate, streams=self.accepts_stream)

    def regenerate(self, body: Command) -> Accepted:
        session, target_uid = self.get_target(body)
        run = turns.regenerate(self.actor, session, target_uid, validate(Regenerate, body.get_options()))
        return _from_start(session, run)


class SteerView(ChunkView):
    def post(self, request: Request) -> HttpResponse:
        """Add input to the run `targetRunId`, or else `runId`, for ChatKit's OpenAI adapter."""
        body, files = self.get_body(Command), Files()
        run = runs.get_run(sessions.get_session(self.actor, body.session_id), body.target_run_id or body.run_id)
        steer = validate(Steer, body.get_input(files))
        files.upload(self.actor, run.session, steer)
        return respond({"run": run_info(runs.steer(self.actor, run, steer))}, 202)


class EventsView(ChunkView):
    def get(self, request: Request) -> HttpResponseBase:
        """Follow a session, or with `runId` resume one run, for ChatKit's OpenAI adapter."""
        query, after = self.get_query(Follow), get_cursor(request)
        if query.run_id:
            run = runs.get_run(sessions.get_session(self.actor, query.session_id), query.run_id)
            subscription = Subscription.to_run(run.session, run, after)
            return self.tell(Stream(self), subscription) if subscription else HttpResponse(status=204)
        stream = Stream(self)
        # The adapter subscribes before its first send. A cursor can only be of a session that has existed.
        if after:
            return self.tell(stream, Subscription.to_session(sessions.get_session(self.actor, query.session_id), after))
        with self.open_session(query.session_id) as session:
            return self.tell(stream, Subscription.to_session(session, after))


def _from_start(session: Session, run: Run) -> Accepted:
    return session, run, run.first_event_id - 1
