"""One stretch of a run, up to its end or to a question, as one AG-UI run."""

from collections.abc import Sequence

from ....models import Part, Run
from ....protocol.shapes import DataPart, Error, MessageInfo, RunInfo, TextPart, ToolCallPart
from ..encoder import RunEncoder, frame
from ..requests import Json
from . import messages
from .requests import PostedMessage, RunAgentInput

APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


def opening(request: RunAgentInput, run: Run | None, snapshot: list[Json] | None) -> list[Json]:
    started: Json = {"type": "RUN_STARTED", "threadId": request.thread_id, "runId": request.run_id}
    if request.protocol_version:
        started["protocolVersion"] = "1.0"
    if run:
        # Ours lasts through approvals, for each of which the client starts a run of its own.
        started["metadata"] = {"runId": run.uid}
    return [started] if snapshot is None else [started, {"type": "MESSAGES_SNAPSHOT", "messages": snapshot}]


def finished(request: RunAgentInput) -> Json:
    return {"type": "RUN_FINISHED", "threadId": request.thread_id, "runId": request.run_id}


def idle(request: RunAgentInput, snapshot: list[Json]) -> str:
    """Return the whole response for a session in which nothing runs."""
    return "".join(map(frame, [*opening(request, None, snapshot), finished(request)]))


class AgentEncoder(RunEncoder):
    def __init__(
        self, request: RunAgentInput, run: Run, told: Sequence[MessageInfo], snapshot: list[Json] | None = None
    ) -> None:
        """Tell what the client lacks, going by the messages that it posted or by the snapshot that replaces them."""
        held = request.messages if snapshot is None else list(map(PostedMessage.model_validate, snapshot))
        super().__init__(run, told, {each.id: len(each.content) for each in held if isinstance(each.content, str)})
        self._request, self._snapshot = request, snapshot
        self._held = {message.id for message in held}
        self._announced = {call.id for message in held for call in message.tool_calls or ()}
        self._answered = {message.tool_call_id for message in held}

    def start(self) -> None:
        for event in opening(self._request, self.run, self._snapshot):
            self.write(**event)
        self._snapshot = None

    def add_input(self, message: MessageInfo) -> None:
        if (id := message["id"]) not in self._held:
            self.write(type="TEXT_MESSAGE_START", messageId=id, role="user")
            if text := messages.text_of(message):
                self.write(type="TEXT_MESSAGE_CONTENT", messageId=id, delta=text)
            self.write(type="TEXT_MESSAGE_END", messageId=id)

    def start_text(self, part: TextPart) -> dict[str, str]:
        if part["type"] == "text":
            self.write(type="TEXT_MESSAGE_START", messageId=part["id"], role="assistant")
            return {"type": "TEXT_MESSAGE_CONTENT", "messageId": part["id"]}
        self.write(type="REASONING_START", messageId=part["id"])
        self.write(type="REASONING_MESSAGE_START", messageId=part["id"], role="reasoning")
        return {"type": "REASONING_MESSAGE_CONTENT", "messageId": part["id"]}

    def end_text(self, part: TextPart) -> None:
        for type in ["TEXT_MESSAGE_END"] if part["type"] == "text" else ["REASONING_MESSAGE_END", "REASONING_END"]:
            self.write(type=type, messageId=part["id"])

    def put_call(self, message_id: str, call: ToolCallPart, before: ToolCallPart | None) -> None:
        id = call["id"]
        if call["state"] != "streaming" and id not in self._announced:
            self._announced.add(id)
            self.write(type="TOOL_CALL_START", toolCallId=id, toolCallName=call["toolName"], parentMessageId=message_id)
            self.write(type="TOOL_CALL_ARGS", toolCallId=id, delta=messages.arguments(call))
            self.write(type="TOOL_CALL_END", toolCallId=id)
        if call["state"] in Part.SETTLED and id not in self._answered:
            self._answered.add(id)
            self._write_message("TOOL_CALL_RESULT", messages.result_message(call))

    def put_data(self, message_id: str, part: DataPart) -> None:
        activity = messages.activity_message(message_id, part)
        del activity["role"]
        self._write_message("ACTIVITY_SNAPSHOT", activity)

    def pause(self) -> None:
        calls = self.calls.values()
        ending = finished(self._request)
        if interrupts := [_interrupt(call) for call in calls if call["state"] == "awaiting-approval"]:
            ending["outcome"] = {"type": "interrupt", "interrupts": interrupts}
        elif self._request.protocol_version:
            pending = [call["id"] for call in calls if call["state"] == "awaiting-result"]
            ending["outcome"] = {"type": "success", "pendingToolCallIds": pending}
        self.write(**ending)

    def finish(self, run: RunInfo) -> None:
        ending, stopped = finished(self._request), run["status"] == "interrupted"
        if "error" in run:
            ending = {"type": "RUN_ERROR", "code": run["error"]["code"], "message": run["error"]["message"]}
        elif stopped and self._request.protocol_version:
            ending["outcome"] = {"type": "cancelled"}
        elif stopped:
            # Older clients reject that outcome.
            ending = {"type": "RUN_ERROR", "code": "cancelled", "message": "The run was stopped."}
        if self._request.protocol_version and (usage := run.get("usage")):
            ending["usage"] = [{name: usage[name] for name in ("inputTokens", "outputTokens", "totalTokens")}]
        self.write(**ending)

    def fail(self, error: Error) -> None:
        self.write(type="RUN_ERROR", code=error["code"], message=error["message"])

    def _write_message(self, type: str, message: Json) -> None:
        self.write(type=type, messageId=message.pop("id"), **message)


def _interrupt(call: ToolCallPart) -> Json:
    return {
        "id": call["id"],
        "reason": "tool_call",
        "toolCallId": call["id"],
        "message": f"Allow {call['toolName']}?",
        "responseSchema": APPROVAL_SCHEMA,
    }
