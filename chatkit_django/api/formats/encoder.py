"""What the encoders of the AI SDK and AG-UI share. Their clients only append, whereas our events also replace."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, cast

from ...models import Run
from ...protocol.events import TERMINAL, Entry
from ...protocol.fold import fold
from ...protocol.shapes import DataPart, Error, MessageInfo, PartInfo, RunInfo, TextPart, ToolCallPart
from ...protocol.values import dumps
from ...store.shapes import run_info
from ..sse import Encoder

NOTICES = {
    "reset": "The conversation has changed. Load it again.",
    "session.deleted": "The conversation has been deleted.",
}
TOO_LONG: Error = {"code": "too_large", "message": "The answer is too long for one response. Load the chat again."}
#: What to say of a call that ended with neither a result nor an error.
OUTCOMES = {"denied": "The call was denied.", "cancelled": "The call was cancelled."}


def frame(value: Mapping[str, Any]) -> str:
    return f"data: {dumps(value)}\n\n"


def notice_error(notice: dict[str, Any]) -> Error:
    if notice["type"] in NOTICES:
        return {"code": notice["type"], "message": NOTICES[notice["type"]]}
    return cast(Error, notice["error"])


def text_lengths(messages: Sequence[MessageInfo]) -> dict[str, int]:
    parts = (part for message in messages for part in message["parts"])
    return {part["id"]: len(part["text"]) for part in parts if part["type"] == "text" or part["type"] == "reasoning"}


def finish_reason(message: MessageInfo) -> str:
    """Return "stop", "length" or "content_filter" for a model's response."""
    return str(message.get("metadata", {}).get("finishReason", "stop"))


class RunEncoder(Encoder, ABC):
    """Tells one run, from the messages that it has so far, until it ends or waits for an answer."""

    def __init__(self, run: Run, messages: Sequence[MessageInfo], held_text: Mapping[str, int]) -> None:
        """`held_text` says how many characters the client has of each text or reasoning part."""
        self.run = run
        #: The calls that have been told, as they last were.
        self.calls: dict[str, ToolCallPart] = {}
        self.finish_reason = "stop"
        self._messages, self._held_text = messages, held_text
        self._frames: list[str] = []
        self._seen: set[str] = set()
        self._text: TextPart | None = None
        #: The frame that adds to that text, up to the value. Empty until the client has been told of its start.
        self._delta = ""
        #: A large steer, which comes in pieces.
        self._input: list[Any] = []

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def add_input(self, message: MessageInfo) -> None: ...

    def add_response(self, message: MessageInfo) -> None:
        """A model response begins. Its parts follow."""

    @abstractmethod
    def start_text(self, part: TextPart) -> dict[str, str]:
        """Open text or reasoning, and return the fields that go beside `delta` to add to it."""

    @abstractmethod
    def end_text(self, part: TextPart) -> None: ...

    @abstractmethod
    def put_call(self, message_id: str, call: ToolCallPart, before: ToolCallPart | None) -> None: ...

    @abstractmethod
    def put_data(self, message_id: str, part: DataPart) -> None: ...

    @abstractmethod
    def pause(self) -> None: ...

    @abstractmethod
    def finish(self, run: RunInfo) -> None: ...

    @abstractmethod
    def fail(self, error: Error) -> None:
        """The stream cannot go on, though the run may."""

    def write(self, **fields: Any) -> None:
        self._frames.append(frame(fields))

    def open(self) -> str:
        self.start()
        for message in self._messages:
            self._put_message(message)
        self._messages = ()
        if self.run.is_finished:
            self._end()
            self.finish(run_info(self.run))
        elif self.run.status == "waiting":
            self._end()
            self.pause()
        return self._flush()

    def encode(self, entries: Sequence[Entry]) -> str:
        for entry in entries:
            if self.done:
                break
            event = entry.decode()
            if entry.type == "delta" and self._text and event["partId"] == self._text["id"]:
                self._append(self._text, event["text"])
            else:
                self._apply(entry, event)
        return self._flush()

    def overflow(self) -> str:
        self._end()
        self.fail(TOO_LONG)
        return self._flush()

    def _apply(self, entry: Entry, event: dict[str, Any]) -> None:
        if self._input:
            if event.get("messageId") == self._input[0]["id"]:
                fold(self._input, event)
                return
            self.add_input(self._input.pop())
        if entry.type == "message":
            self._put_message(event["message"])
        elif entry.type == "part":
            self._put_part(event["messageId"], event["part"])
        elif entry.type == "phase" and event["phase"] == "waiting":
            self._end()
            self.pause()
        elif entry.type in TERMINAL:
            self._end()
            self.finish(event["run"])
        elif not entry.number:
            self._end()
            self.fail(notice_error(event))

    def _put_message(self, message: MessageInfo) -> None:
        # A message comes again only when it is complete, so the deltas that may then follow are repeats.
        self._close_text()
        if message["role"] != "assistant":
            if message["parts"]:
                self.add_input(message)
            else:
                self._input.append(message)
            return
        self.finish_reason = finish_reason(message)
        if message["id"] not in self._seen:
            self._seen.add(message["id"])
            self.add_response(message)
        for part in message["parts"]:
            self._put_part(message["id"], part)

    def _put_part(self, message_id: str, part: PartInfo) -> None:
        if part["type"] == "tool-call":
            self._close_text()
            before, self.calls[part["id"]] = self.calls.get(part["id"]), part
            self.put_call(message_id, part, before)
        elif part["type"] == "data":
            self._close_text()
            self.put_data(message_id, part)
        elif (part["type"] == "text" or part["type"] == "reasoning") and part["id"] not in self._seen:
            self._close_text()
            self._seen.add(part["id"])
            self._text = part
            if rest := part["text"][self._held_text.get(part["id"], 0) :]:
                self._append(part, rest)

    def _append(self, part: TextPart, text: str) -> None:
        if not self._delta:
            self._delta = f'data: {dumps(self.start_text(part))[:-1]},"delta":'
        self._frames.append(f"{self._delta}{dumps(text)}}}\n\n")

    def _close_text(self) -> None:
        if self._text and self._delta:
            self.end_text(self._text)
        self._text, self._delta = None, ""

    def _end(self) -> None:
        self._close_text()
        self.done = True

    def _flush(self) -> str:
        text = "".join(self._frames)
        self._frames.clear()
        return text
