"""What `ctx.emit` and `ctx.cite` do. They are called on a tool's thread or loop, and never wait."""

import threading
from typing import Any

from ..bus.loop import background
from ..protocol.values import clean_text, is_id, size_of
from ..runs import responses
from ..runs.transcript import new_uid
from .host import clean_output
from .recorder import Recorder

MAX_PARTS_PER_CALL = 1000
MAX_DATA_BYTES = 32_000_000
#: Updates to one part within this time are stored as one.
GATHER_SECONDS = 0.02


class Sources:
    """Numbers the sources of a run."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._lock = threading.Lock()

    def next_marker(self) -> str:
        with self._lock:
            self._count += 1
            return f"[{self._count}]"


class CallOutput:
    def __init__(self, recorder: Recorder, sources: Sources) -> None:
        self._recorder, self._sources = recorder, sources
        self._lock = threading.Lock()
        self._waiting: dict[str, tuple[str, Any]] = {}
        self._seen: set[str] = set()
        self._scheduled = self._closed = False

    def emit(self, kind: str, data: Any, id: str | None) -> None:
        uid, data = new_uid("part") if id is None else str(id), clean_output(data)
        if not is_id(uid) or not 0 < len(kind) <= 128:
            raise ValueError("emit() needs a kind of 1 to 128 characters, and an id of letters, digits or _.:-")
        with self._lock:
            self._seen.add(uid)
            if len(self._seen) > MAX_PARTS_PER_CALL or size_of(data) > MAX_DATA_BYTES:
                raise ValueError(f"A call may emit {MAX_PARTS_PER_CALL} parts of up to {MAX_DATA_BYTES:,} bytes.")
            if self._closed:  # The tool has outlived its call.
                return
            self._waiting[uid] = (clean_text(kind), data)
            if not self._scheduled:
                self._scheduled = True
                background().call(self._schedule)

    def cite(self, source: dict[str, str]) -> str:
        marker = self._sources.next_marker()
        self.emit("source", {"marker": marker, **source}, None)
        return marker

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._hand_over()

    def _schedule(self) -> None:
        background().loop.call_later(GATHER_SECONDS, self._hand_over)

    def _hand_over(self) -> None:
        if self._recorder.queue and not self._closed:
            # While the database is behind, updates go on replacing each other here instead of piling up there.
            self._schedule()
            return
        with self._lock:
            waiting, self._waiting, self._scheduled = self._waiting, {}, False
        if not self._recorder.released.is_set():
            for uid, (kind, data) in waiting.items():
                self._recorder.submit(responses.put_data, uid, kind, data)
