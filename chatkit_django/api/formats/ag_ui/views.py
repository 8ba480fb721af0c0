from itertools import takewhile

from django.http import HttpResponse, HttpResponseBase
from rest_framework.request import Request

from ....commands import runs, turns
from ....exceptions import Conflict, InvalidInput
from ....models import Run, Session
from ....protocol.requests import Answer, Page, Send, Steer
from ....store import sql
from ...base import respond
from ...sse import HEADERS, Stream
from ..answers import find_answers, give_answers
from ..base import FormatView, find
from ..history import Progress, get_active_run, page_of, read_turns, texts_of
from ..requests import Files, Json
from ..staleness import require_last
from .encoder import AgentEncoder, idle
from .messages import agent_messages
from .order import as_they_happened
from .requests import PostedMessage, RunAgentInput


class RunView(FormatView):
    body: RunAgentInput
    stream: Stream

    def post(self, request: Request) -> HttpResponseBase:
        """Run an AG-UI agent: send, edit, regenerate, answer tool calls, or with nothing new rejoin the session."""
        body = self.body = self.get_body(RunAgentInput)
        self.stream = Stream(self)
        question, options, session = body.get_question(), body.get_options(), self.find_session(body.thread_id)
        if session is None:
            return self.send(question) if question else self.greet()
        if question and options.action:
            # A repeat has replaced that message itself.
            if options.last_message_id and not runs.find_run(session.pk, body.run_id):
                require_last(session, options.last_message_id)
            run = self.replace(session, question, options.action, options.target_id or question.id)
            return self.tell(Progress.of_accepted(session, run))
        turn = None
        if question:
            stored = find(turns.get_message, session, question.id)
            turn = turns.find_opened_by(session.pk, question.id) if stored or session.queue_length else None
            if turn:
                _require_unchanged(turn, question)
            elif not stored:
                return self.send(question)
        active = get_active_run(session)
        if active and give_answers(self.actor, active, self.get_answers(active, unless_cancelled=False)):
            return self.tell(Progress.read(session, active))
        unfinished = turn if turn and not turn.is_finished else active
        return self.rejoin(session, runs.find_run(session.pk, body.run_id) or unfinished)

    def send(self, question: PostedMessage) -> HttpResponseBase:
        files = Files()
        send = self.body.as_send(question, files)
        with self.open_session(self.body.thread_id) as session:
            files.upload(self.actor, session, send)
            active = get_active_run(session)
            if active and self.answer_and_steer(active, send):
                return self.tell(Progress.read(session, active))
            progress = Progress.of_accepted(session, turns.send(self.actor, session, send))
        held = {call.id for message in self.body.messages for call in message.tool_calls or ()}
        if active and any(call["id"] in held for call in active.work_items):
            # The client would otherwise keep those calls open for good.
            earlier = Progress.read(session, active)
            progress.messages[:0] = earlier.messages if earlier.run.is_finished else []
        return self.tell(progress)

    def answer_and_steer(self, run: Run, send: Send) -> bool:
        """Add a message that came with answers to the run that they wake, and return whether it came with any."""
        answers = self.get_answers(run, unless_cancelled=True)
        if not (answers or (run.pending_steers and run.steers.filter(message_uid=send.message_id).exists())):
            return False
        steer = Steer.model_construct(input=send.input, message_id=send.message_id)
        input = runs.prepare_steer(self.actor, run, steer)
        # One transaction, or the model could answer before it has the message, and a refusal would be half of one.
        with sql.writing():
            give_answers(self.actor, run, answers)
            runs.add_steer(self.actor, run, steer, input)
        return True

    def replace(self, session: Session, question: PostedMessage, action: str, target_uid: str) -> Run:
        if action == "regenerate":
            return turns.regenerate(self.actor, session, target_uid, self.body.as_regenerate())
        files = Files()
        send = self.body.as_send(question, files)
        files.upload(self.actor, session, send)
        return turns.edit(self.actor, session, target_uid, send)

    def get_answers(self, run: Run, *, unless_cancelled: bool) -> dict[str, Answer]:
        """A client cannot send until it has addressed its interrupts. It cancels them to move on, as any send does."""
        entries = [each for each in self.body.resume or () if not (unless_cancelled and each.status == "cancelled")]
        approvals = {entry.interrupt_id: entry.as_approval() for entry in entries}
        return find_answers(run, approvals=approvals, results=self.body.get_results())

    def rejoin(self, session: Session, run: Run | None) -> HttpResponseBase:
        page = read_turns(session, Page())
        snapshot = agent_messages(as_they_happened(session, page["messages"]))
        if page["hasMore"]:
            # The client deletes what a snapshot leaves out, so it gets its own older messages back.
            ids = {message["id"] for message in snapshot}
            older = takewhile(lambda message: message.id not in ids, self.body.messages)
            snapshot[:0] = [message.model_dump(by_alias=True, exclude_none=True) for message in older]
        if run is None:
            return self.rest(snapshot)
        # Read second, so that it is at least as new as the snapshot.
        return self.tell(Progress.read(session, run), snapshot)

    def greet(self) -> HttpResponse:
        """Answer a client that connects to a session before its first message."""
        if any(message.role not in ("system", "developer") for message in self.body.messages):
            raise InvalidInput("messages", "should end in a user's message")
        return self.rest([])

    def rest(self, snapshot: list[Json]) -> HttpResponse:
        return HttpResponse(idle(self.body, snapshot), "text/event-stream", headers=HEADERS)

    def tell(self, progress: Progress, snapshot: list[Json] | None = None) -> HttpResponseBase:
        told = as_they_happened(progress.subscription.session, progress.messages)
        encoder = AgentEncoder(self.body, progress.run, told, snapshot)
        abandoned = progress.run if self.body.get_options().on_disconnect == "abort" else None
        return self.stream.respond(progress.subscription, encoder, abort_on_disconnect=abandoned)


class MessagesView(FormatView):
    def get(self, request: Request, session_id: str) -> HttpResponse:
        """Get a page of history as AG-UI messages."""
        session = self.get_session()
        page = read_turns(session, self.get_query(Page))
        return respond(page_of(page, agent_messages(as_they_happened(session, page["messages"]))))


def _require_unchanged(turn: Run, question: PostedMessage) -> None:
    if texts_of(turn) != [part.text for part in question.get_content() if part.type == "text"]:
        raise Conflict("id_conflict", 'That message has other text. To edit it, send the action "edit".')
