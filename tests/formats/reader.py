"""A reader of the OpenAI form, which does what ChatKit's contract says of its adapter, and checks each chunk's type."""

import json
from dataclasses import dataclass, field

from openai.types.chat import ChatCompletionChunk


@dataclass
class Turn:
    #: Text and reasoning by message id.
    texts: dict = field(default_factory=dict)
    tool_calls: list = field(default_factory=list)
    #: Why each response ended.
    reasons: list = field(default_factory=list)
    last: dict | None = None


def frames(lines):
    """Give the id and data of each server-sent event."""
    fields = {}
    for line in lines:
        if not line and fields:
            yield fields.get("id"), fields["data"]
            fields = {}
        elif line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            fields[name] = value


class Reader:
    def __init__(self, history=None):
        self.turns, self.chunks, self.cursor = {}, [], None
        self._seen = set()
        if history and (active := history["activeRun"]):
            messages = [message for message in history["messages"] if message.get("runId") == active["runId"]]
            self.turns[active["runId"]], self.cursor = Turn(texts_in(messages)), active["eventId"]

    def take(self, id, data):
        """Apply one frame, and return whether it ends a response."""
        chunk = ChatCompletionChunk.model_validate(data)
        assert id
        assert id not in self._seen
        self._seen.add(id)
        self.chunks.append(data)
        self.cursor = id
        if data.get("type") == "run.started":
            self.turns.setdefault(data["run_id"], Turn())
        turn = self.turns[data["run_id"]]
        turn.last = data
        for choice in chunk.choices:
            for kind, text in [("text", choice.delta.content), ("reasoning", choice.delta.model_extra.get(REASONING))]:
                if text:
                    texts = turn.texts.setdefault(chunk.id, {})
                    texts[kind] = texts.get(kind, "") + text
            turn.tool_calls += choice.delta.tool_calls or []
            if choice.finish_reason:
                turn.reasons.append(choice.finish_reason)
                return True
        return "error" in data

    def read(self, lines):
        """Read the whole response to a request, and return its turn."""
        *chunks, (_, done) = frames(lines)
        endings = [self.take(id, json.loads(data)) for id, data in chunks]
        assert (endings, done) == ([False] * (len(chunks) - 1) + [True], "[DONE]")
        return self.turns[self.chunks[-1]["run_id"]]

    def follow(self, source, until=None):
        """Read frames up to the end of a response, or to a chunk that meets a condition, and return its turn."""
        for id, data in source:
            ended = self.take(id, json.loads(data))
            if until(self.chunks[-1]) if until else ended:
                return self.turns[self.chunks[-1]["run_id"]]
        raise AssertionError("The stream ended first.")

    @property
    def texts(self):
        return {id: texts for turn in self.turns.values() for id, texts in turn.texts.items()}


REASONING = "reasoning_content"


def texts_in(messages):
    """Return the assistant's messages of a history in the form of `Turn.texts`."""
    texts = {
        message["id"]: {part["type"]: part["text"] for part in message["parts"] if "text" in part}
        for message in messages
        if message["role"] == "assistant"
    }
    return {id: each for id, each in texts.items() if each}
