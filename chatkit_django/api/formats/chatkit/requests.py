"""What the adapter's callbacks post: ids, and a Chat Completions body of which only the end is read."""

from itertools import takewhile
from typing import Any, Literal

from pydantic import ConfigDict

from ....exceptions import InvalidInput
from ....protocol.requests import Id, Query, Request, validate
from ..requests import Files, Json, OpenRequest

#: The agent decides these, and they are not the app's own.
STANDARD_KEYS = ("model", "stream", "stream_options")


class SnakeCase(Request):
    model_config = ConfigDict(alias_generator=None)


class Image(SnakeCase):
    url: str


class File(SnakeCase):
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


class Content(SnakeCase):
    type: Literal["text", "image_url", "file"]
    text: str = ""
    image_url: Image | None = None
    file: File | None = None

    def as_item(self, files: Files) -> Json:
        if self.type == "text":
            return {"type": "text", "text": self.text}
        if self.image_url:
            return files.from_url(self.image_url.url, None)
        if self.file and self.file.file_id:
            return {"type": "attachment", "attachmentId": self.file.file_id}
        if self.file and (data := self.file.file_data):
            return (files.from_url if ":" in data else files.from_base64)(data, self.file.filename)
        raise InvalidInput(self.type, "has no file")


class UserMessage(SnakeCase):
    content: list[Content]


class PostedMessage(SnakeCase):
    role: str
    content: Any = None
    tool_call_id: str | None = None


class Tool(SnakeCase):
    function: Json


class Completion(OpenRequest):
    messages: list[PostedMessage] = []
    tools: list[Tool] | None = None


class Command(OpenRequest):
    session_id: Id
    run_id: Id
    input: Completion = Completion()
    #: Our own Input, which wins over the last message of `input`.
    original: Any = None
    message_id: Id | None = None
    target_run_id: Id | None = None
    on_disconnect: Literal["abort", "continue"] | None = None

    def get_results(self) -> dict[str, Json]:
        """Return the tool results that end the messages."""
        ending = takewhile(lambda message: message.role == "tool", reversed(self.input.messages))
        return {message.tool_call_id or "": {"result": message.content} for message in ending}

    def get_options(self) -> Json:
        extra = {name: value for name, value in self.input.extra.items() if name not in STANDARD_KEYS}
        tools = None if self.input.tools is None else [tool.function for tool in self.input.tools]
        return {"runId": self.run_id, "context": extra | self.extra or None, "tools": tools}

    def get_input(self, files: Files) -> Json:
        """Return the fields that a send, an edit and a steer have in common."""
        input = {"content": self._get_content(files)} if self.original is None else self.original
        return {"input": input, "messageId": self.message_id}

    def _get_content(self, files: Files) -> str | list[Json]:
        if not self.input.messages or (last := self.input.messages[-1]).role != "user":
            raise InvalidInput("input.messages", "should end in a user's message")
        if isinstance(last.content, str):
            return last.content
        return [part.as_item(files) for part in validate(UserMessage, {"content": last.content}).content]


class Follow(Query):
    session_id: Id
    run_id: str | None = None
