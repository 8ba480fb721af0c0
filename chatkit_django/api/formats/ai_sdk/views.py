from collections.abc import Iterable
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from rest_framework.request import Request

from ....commands import runs, turns
from ....exceptions import ChatkitError, Conflict, InvalidInput
from ....models import Run, Session
from ....protocol.requests import Page, Send
from ...base import respond
from ...sse import Stream
from ..answers import find_answers, give_answers
from ..base import FormatView, find
from ..history import Progress, get_active_run, page_of, read_turns, texts_of
from ..requests import Files
from ..staleness import require_last, stale
from .encoder import UIMessageEncoder, held_messages
from .messages import ANSWER_SUFFIX, answer_id, ui_messages
from .requests import ChatRequest, UIMessage


class UIMessageView(FormatView):
    def refuse(self, error: ChatkitError) -> HttpResponse:
        # The client shows the body as it is.
        headers = {"X-Error-Code": error.code, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
        return HttpResponse(error.message, "text/plain; charset=utf-8", error.status, headers=headers)

    def tell(
        self, stream: Stream, progress: Progress, posted: UIMessage | None = None, *, abort_on_disconnect: bool = False
    ) -> HttpResponseBase:
        encoder, abandoned = UIMessageEncoder(progress, posted), progress.run if abort_on_disconnect else None
        response = stream.respond(progress.subscription, encoder, abort_on_disconnect=abandoned)
        response["X-Vercel-AI-UI-Message-Stream"] = "v1"
        return response


class ChatRequestView(UIMessageView):
    def post(self, request: Request) -> HttpResponseBase:
        """Send, edit, regenerate or answer tool calls, for the AI SDK's `useChat`."""
        body = self.get_body(ChatRequest)
        message, stream, abort = body.get_message(), Stream(self), body.on_disconnect == "abort"
        if message.role == "assistant":
            return self.tell(stream, self.answer(body, message), message, abort_on_disconnect=abort)
        session, run = (self.regenerate if body.trigger == "regenerate-message" else self.submit)(body, message)
        return self.tell(stream, Progress.of_accepted(session, run), abort_on_disconnect=abort)

    def submit(self, body: ChatRequest, message: UIMessage) -> tuple[Session, Run]:
        files = Files()
        send = body.as_send(message, files)
        with self.open_session(body.id) as session:
            files.upload(self.actor, session, send)
            if body.message_id:
                # An edit, unless it changes nothing: a retry, and `sendMessage()` with no argument, look the same.
                if (turn := turns.find_opened_by(session.pk, message.id)) and _says_the_same(turn, send):
                    if turn.started_at:
                        require_last(session, message.id)
                    return session, turn
                if find(turns.get_message, session, body.message_id):
                    if body.last_message_id:
                        require_last(session, body.last_message_id)
                    return session, turns.edit(self.actor, session, body.message_id, send)
            return session, turns.send(self.actor, session, send)

    def regenerate(self, body: ChatRequest, message: UIMessage) -> tuple[Session, Run]:
        session = self.find_session(body.id)
        turn = turns.find_opened_by(session.pk, message.id) if session else None
        if session is None or turn is None:
            # Apps retry with `regenerate()`, also after a send that was refused.
            return self.submit(body.model_copy(update={"message_id": None}), message)
        if turn.started_at and (body.last_message_id or body.message_id is None):
            require_last(session, body.last_message_id or message.id)
        same_text = texts_of(turn) == [part.text for part in message.parts if part.type == "text"]
        if not same_text or body.message_id not in (None, message.id, answer_id(turn.uid)):
            raise stale()
        return session, turns.regenerate(self.actor, session, message.id, body.as_regenerate())

    def answer(self, body: ChatRequest, message: UIMessage) -> Progress:
        session, calls = self.find_session(body.id), message.last_calls
        run = find(runs.get_run, session, message.id.removesuffix(ANSWER_SUFFIX)) if session else None
        if session is None or run is None or not calls:
            raise InvalidInput("messages", "should end in a user's message, or in answers to tool calls")
        approvals = {id: approval for id, part in calls.items() if (approval := part.as_approval())}
        results = {id: result for id, part in calls.items() if (result := part.as_result())}
        answered = give_answers(self.actor, run, find_answers(run, approvals=approvals, results=results))
        progress = Progress.read(session, run)
        held = held_messages(progress, message)
        if not held:
            raise stale()
        if not (answered or approvals) and progress.run.status == "waiting" and held == progress.messages:
            # With an empty stream instead, a client that sends by itself would do so for ever.
            raise Conflict("run_active", "A tool call is still waiting for an answer.")
        return progress


class StreamView(UIMessageView):
    def get(self, request: Request, session_id: str) -> HttpResponseBase:
        """Replay and follow the running answer, or that of `runId`, for the AI SDK's `resumeStream`."""
        session, uid = self.find_session(session_id), request.query_params.get("runId")
        run = (find(runs.get_run, session, uid) if uid else get_active_run(session)) if session else None
        if session is None or run is None or (run.status == "waiting" and not uid):
            return HttpResponse(status=204)
        return self.tell(Stream(self), Progress.read(session, run))


class MessagesView(UIMessageView):
    def get(self, request: Request, session_id: str) -> HttpResponse:
        """Get a page of history as UIMessages."""
        page = read_turns(self.get_session(), self.get_query(Page))
        if "currentRun" in page and page["currentRun"]["status"] == "waiting":
            page["activeRun"] = None  # Its message is on the page, so there is nothing to resume.
        return respond(page_of(page, ui_messages(page)))


def _says_the_same(turn: Run, send: Send) -> bool:
    def without_files(content: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        return [item for item in content if item["type"] != "attachment"]

    same_files = [file["id"] for file in turn.input.get("attachments", [])] == send.input.attachment_ids
    return same_files and without_files(turn.input["content"]) == without_files(send.input.content)
