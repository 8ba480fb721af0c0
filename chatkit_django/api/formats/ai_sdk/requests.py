"""What `useChat` posts. Only its newest message is read: the server has the rest."""

from typing import Any, Literal, Self

from pydantic import model_validator

from ....exceptions import InvalidInput
from ....protocol.requests import Id, Regenerate, Request, Send, validate
from ..requests import Files, Json, OpenRequest


class Approval(Request):
    approved: bool | None = None
    reason: str | None = None


class UIPart(Request):
    type: str
    id: str | None = None
    text: str = ""
    url: str = ""
    filename: str | None = None
    data: Any = None
    source_id: str | None = None
    tool_call_id: str | None = None
    state: str | None = None
    output: Any = None
    error_text: str = ""
    approval: Approval | None = None

    def as_item(self, files: Files) -> Json:
        if self.type == "text":
            return {"type": "text", "text": self.text}
        if self.type == "file":
            return files.from_url(self.url, self.filename)
        if self.type.startswith("data-"):
            return {**(self.data if isinstance(self.data, dict) else {"value": self.data}), "type": self.type[5:]}
        raise InvalidInput("parts", "a user's message may have text, file and data parts")

    def as_approval(self) -> Json | None:
        return self.approval.model_dump() if self.approval and self.state == "approval-responded" else None

    def as_result(self) -> Json | None:
        if self.state == "output-available":
            return {"result": self.output}
        return {"error": self.error_text} if self.state == "output-error" else None


class UIMessage(Request):
    id: str
    role: Literal["user", "assistant"]
    parts: list[UIPart]
    metadata: Any = None

    @property
    def last_calls(self) -> dict[str, UIPart]:
        """The tool calls of the last step, by their ids."""
        start = max((index for index, part in enumerate(self.parts) if part.type == "step-start"), default=0)
        return {part.tool_call_id: part for part in self.parts[start:] if part.tool_call_id}


class ChatRequest(OpenRequest):
    id: Id
    messages: list[Json] = []
    #: In place of `messages`.
    message: Json | None = None
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None
    #: The newest user message that the client had before it cut its list. Turns after that one are never replaced.
    last_message_id: str | None = None
    #: As on our own wire, or by name as assistant-ui sends them.
    tools: list[Json] | dict[str, Json] | None = None
    on_disconnect: Literal["abort", "continue"] | None = None

    @model_validator(mode="after")
    def check_messages(self) -> Self:
        if not (self.messages or self.message):
            raise ValueError("there is no message")
        return self

    def get_message(self) -> UIMessage:
        """Return the message that the request is about. An approval may be answered in one that is not the last."""
        named = (
            each for each in self.messages if each.get("id") == self.message_id and each.get("role") == "assistant"
        )
        return validate(UIMessage, self.message or next(named, self.messages[-1]))

    def as_send(self, message: UIMessage, files: Files) -> Send:
        input = {"content": [part.as_item(files) for part in message.parts], "metadata": message.metadata}
        return validate(Send, {**self._options(), "input": input, "messageId": message.id})

    def as_regenerate(self) -> Regenerate:
        return validate(Regenerate, self._options())

    def _options(self) -> Json:
        tools = self.tools
        if isinstance(tools, dict):
            tools = [{**tool, "name": name} for name, tool in tools.items()]
        return {"context": self.extra or None, "tools": tools}
