"""AG-UI's RunAgentInput. Of its messages only a new one from the user, and results that were asked for, are taken."""

from typing import Any, Literal

from ....exceptions import InvalidInput
from ....protocol.requests import Id, Regenerate, Request, Send, validate
from ..requests import Files, Json, OpenRequest


class Source(Request):
    type: Literal["data", "url"]
    value: str


class Content(Request):
    type: Literal["text", "image", "audio", "video", "document"]
    text: str = ""
    source: Source | None = None
    metadata: Any = None

    def as_item(self, files: Files) -> Json:
        if self.type == "text":
            return {"type": "text", "text": self.text}
        if self.source is None:
            raise InvalidInput("source", "a file needs one")
        name = self.metadata.get("filename") if isinstance(self.metadata, dict) else None
        read = files.from_base64 if self.source.type == "data" else files.from_url
        return read(self.source.value, name if isinstance(name, str) else None)


class UserContent(Request):
    content: list[Content]


class Call(OpenRequest):
    id: str


class PostedMessage(OpenRequest):
    id: str
    role: str
    content: Any = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None
    error: str | None = None

    def get_content(self) -> list[Content]:
        parts = [{"type": "text", "text": self.content}] if isinstance(self.content, str) else self.content
        return validate(UserContent, {"content": parts}).content


class Resume(Request):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None

    def as_approval(self) -> Json:
        if self.status == "cancelled":
            return {"approved": False}
        if not (isinstance(self.payload, dict) and isinstance(self.payload.get("approved"), bool)):
            raise InvalidInput("resume.payload.approved", "should be true or false")
        if self.payload["approved"] and self.payload.get("editedArgs") is not None:
            raise InvalidInput("resume.payload.editedArgs", "a call runs only with the arguments that were shown")
        return {"approved": self.payload["approved"], "reason": self.payload.get("reason")}


class Options(Request):
    """Ours, in `forwardedProps.chatkit`. A shortened history alone replaces nothing: a stale one looks alike."""

    action: Literal["edit", "regenerate"] | None = None
    #: The user's message to edit or to answer again, if that is not the id of the last message.
    target_id: str | None = None
    #: The newest user message that the client had before it cut its list. Turns after that one are never replaced.
    last_message_id: str | None = None
    on_disconnect: Literal["abort", "continue"] | None = None


class RunAgentInput(OpenRequest):
    thread_id: Id
    run_id: Id
    messages: list[PostedMessage]
    #: Clients before 1.0 send none.
    protocol_version: str | None = None
    tools: list[Json] | None = None
    resume: list[Resume] | None = None

    def get_options(self) -> Options:
        forwarded = self.extra.get("forwardedProps")
        return validate(Options, forwarded.get("chatkit", {}) if isinstance(forwarded, dict) else {})

    def get_question(self) -> PostedMessage | None:
        """Return the user's message that ends the conversation, if one does."""
        last = next((each for each in reversed(self.messages) if each.role not in ("system", "developer")), None)
        return last if last and last.role == "user" else None

    def get_results(self) -> dict[str, Json]:
        return {
            message.tool_call_id: {"error": message.error} if message.error else {"result": message.content}
            for message in self.messages
            if message.role == "tool" and message.tool_call_id
        }

    def as_send(self, question: PostedMessage, files: Files) -> Send:
        input = {"content": [part.as_item(files) for part in question.get_content()]}
        return validate(Send, {**self._options(), "input": input, "messageId": question.id})

    def as_regenerate(self) -> Regenerate:
        return validate(Regenerate, self._options())

    def _options(self) -> Json:
        return {"runId": self.run_id, "context": self.extra or None, "tools": self.tools}
