"""One run as the chunks of one UIMessage."""

from ....protocol.shapes import DataPart, Error, MessageInfo, RunInfo, TextPart, ToolCallPart
from ..encoder import RunEncoder, text_lengths
from ..history import Progress
from . import messages
from .requests import UIMessage


class UIMessageEncoder(RunEncoder):
    def __init__(self, progress: Progress, posted: UIMessage | None = None) -> None:
        """`posted` is the message to continue. Without one, the client is told everything from the start."""
        parts, self._held_calls = (posted.parts, posted.last_calls) if posted else ([], {})
        held = held_messages(progress, posted) if posted else []
        super().__init__(
            progress.run,
            progress.messages,
            text_lengths(held),
        )
        self._held = {message["id"] for message in held}
        self._sources = {part.source_id for part in parts}
        self._data = {(part.type, part.id): part.data for part in parts if part.id}
        self._last_response_id: str | None = None
        self._step_calls: dict[str, ToolCallPart] = {}
        self._in_step = False

    def start(self) -> None:
        metadata = {"runId": self.run.uid, "status": "running"}
        self.write(type="start", messageId=messages.answer_id(self.run.uid), messageMetadata=metadata)

    def add_input(self, message: MessageInfo) -> None:
        if message["id"] != self.run.message_uid and message["id"] not in self._held:
            self.write(**messages.steer_part(message))

    def add_response(self, message: MessageInfo) -> None:
        self._last_response_id, self._step_calls = message["id"], {}
        if message["id"] not in self._held:
            self._start_step()

    def start_text(self, part: TextPart) -> dict[str, str]:
        self.write(type=f"{part['type']}-start", id=part["id"])
        return {"type": f"{part['type']}-delta", "id": part["id"]}

    def end_text(self, part: TextPart) -> None:
        self.write(type=f"{part['type']}-end", id=part["id"])

    def put_call(self, message_id: str, call: ToolCallPart, before: ToolCallPart | None) -> None:
        id, state = call["id"], call["state"]
        self._step_calls[id] = call
        if before and before["state"] == state:
            return
        if message_id in self._held:
            if id not in self._held_calls:
                return
        elif before is None or before["state"] == "streaming":
            self._announce(call)
        if state == "awaiting-approval":
            self.write(type="tool-approval-request", approvalId=id, toolCallId=id)
        elif ended := messages.outcome(call):
            executor = {} if state == "denied" else {"providerExecuted": not call.get("client")}
            self.write(type=f"tool-{ended[0]}", toolCallId=id, **ended[1], **executor)

    def put_data(self, message_id: str, part: DataPart) -> None:
        chunk = messages.data_part(part)
        if "sourceId" in chunk:
            if part["id"] not in self._sources:
                self._sources.add(part["id"])
                self.write(**chunk)
        elif self._data.pop((chunk["type"], part["id"]), ...) != part["data"]:
            self.write(**chunk)

    def pause(self) -> None:
        self._finish_step()
        metadata = {"status": "waiting", "messageId": self._last_response_id}
        self.write(type="finish", finishReason="tool-calls", messageMetadata=metadata)

    def finish(self, run: RunInfo) -> None:
        if messages.needs_closing_step(self._step_calls.values() if self._last_response_id else None):
            self._start_step()
        self._finish_step()
        metadata = messages.answer_metadata(run, self._last_response_id)
        if "error" in run:
            # The client reads nothing after an error.
            self.write(type="message-metadata", messageMetadata=metadata)
            self.write(type="error", errorText=run["error"]["message"])
        else:
            reason = "other" if run["status"] == "interrupted" else self.finish_reason.replace("_", "-")
            self.write(type="finish", finishReason=reason, messageMetadata=metadata)

    def fail(self, error: Error) -> None:
        self.write(type="error", errorText=error["message"])

    def _announce(self, call: ToolCallPart) -> None:
        names = {"toolCallId": call["id"], "toolName": call["toolName"]}
        if call["state"] == "streaming":
            self.write(type="tool-input-start", **names)
        else:
            # Without this flag the app runs the tool, which it must not do again for a call that it has answered.
            ours = call["state"] != "awaiting-result"
            self.write(type="tool-input-available", **names, input=call.get("args", {}), providerExecuted=ours)

    def _start_step(self) -> None:
        self._finish_step()
        self.write(type="start-step")
        self._in_step = True

    def _finish_step(self) -> None:
        if self._in_step:
            self.write(type="finish-step")
        self._in_step = False


def held_messages(progress: Progress, posted: UIMessage) -> list[MessageInfo]:
    """Return the run's messages up to the one whose calls end the posted message, or none if there is no such one."""
    calls = posted.last_calls
    for index, message in enumerate(progress.messages):
        if any(part["type"] == "tool-call" and part["id"] in calls for part in message["parts"]):
            return progress.messages[: index + 1]
    return []
