"""Reading a Chat Completions stream."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..protocol.values import clean_text

MAX_CALLS = 128
#: An answer is closed in one transaction, which fails for good if preparing it takes longer than `sql.MAX_IDLE_MS`.
MAX_CHARACTERS = 4_000_000


class Piece(NamedTuple):
    """Something new to show: "text", "reasoning", or the name of a "tool-call"."""

    type: str
    text: str


@dataclass
class Call:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ChunkReader:
    """Raises ValueError, TypeError, LookupError or AttributeError for a stream that is not what it should be."""

    def __init__(self) -> None:
        #: In the order in which their names came.
        self.calls: list[Call] = []
        self.finish_reason: str | None = None
        self.usage: dict[str, Any] | None = None
        self.error: str | None = None
        self.done = self.has_output = False
        self._by_index: dict[Any, Call] = {}
        self._line = bytearray()
        self._half_pair = ""
        self._characters = 0

    def feed(self, data: bytes) -> list[Piece]:
        """Return what these bytes add, with neighbouring text joined. Empty bytes mean the end."""
        self._line += data or b"\n"
        if len(self._line) > MAX_CHARACTERS or self._characters > MAX_CHARACTERS:
            raise ValueError("The response is too large.")
        end = self._line.rfind(b"\n", -len(data) or -1) + 1
        lines = self._line[:end].decode(errors="replace").split("\n")
        del self._line[:end]
        payloads = [payload for line in lines if line.startswith("data:") and (payload := line[5:].strip())]
        if "[DONE]" in payloads:
            self.done, payloads = True, payloads[: payloads.index("[DONE]")]
        runs: list[tuple[str, list[str]]] = []
        for chunk in json.loads(f"[{','.join(payloads)}]"):
            for type, text in self._read(chunk):
                if runs and runs[-1][0] == type != "tool-call":
                    runs[-1][1].append(text)
                else:
                    runs.append((type, [text]))
        pieces = [Piece(type, text) for type, texts in runs if (text := self._clean("".join(texts)))]
        self.has_output |= bool(pieces)
        return pieces

    def _clean(self, text: str) -> str:
        self._characters += len(text)
        # Some providers split a surrogate pair over two deltas, so a first half waits for its second.
        text, self._half_pair = self._half_pair + text, ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half_pair = text[:-1], text[-1]
        return clean_text(text)

    def _read(self, chunk: dict[str, Any]) -> Iterator[tuple[str, str]]:
        if error := chunk.get("error"):
            self.error = json.dumps(error)
        self.usage = chunk.get("usage") or self.usage
        if not (choices := chunk.get("choices")):
            return
        self.finish_reason = choices[0].get("finish_reason") or self.finish_reason
        delta = choices[0].get("delta") or {}
        if reasoning := delta.get("reasoning_content") or delta.get("reasoning"):
            yield "reasoning", reasoning
        if text := delta.get("content") or delta.get("refusal"):
            yield "text", text if isinstance(text, str) else "".join(item.get("text", "") for item in text) or " "
        for fragment in delta.get("tool_calls") or ():
            if name := self._read_call(fragment):
                yield "tool-call", name

    def _read_call(self, fragment: dict[str, Any]) -> str | None:
        """Take in a fragment of a call, and return its name if that is new."""
        function, id = fragment.get("function") or {}, str(fragment.get("id") or "")
        name, arguments = function.get("name"), function.get("arguments") or ""
        call = self._by_index.get(fragment.get("index"))
        # Some providers give every call the same index, or none.
        if call is None or (name and id and call.id and id != call.id):
            call = self._by_index[fragment.get("index")] = Call()
        call.id = call.id or id
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        self._characters += len(call.arguments[-1]) + 1
        if not name or call.name:
            return None
        if len(self.calls) == MAX_CALLS:
            raise ValueError("The response has too many tool calls.")
        call.name = clean_text(name[:128])
        self.calls.append(call)
        return call.name
