"""A tool call's states. Each change is made under the session's lock, which is why a call executes at most once."""

from typing import Any

from ..models import Part, Run
from ..protocol.shapes import CallState
from ..store.log import Log
from .transcript import get_draft, show_part

UNKNOWN_OUTCOME = "The call was interrupted while it ran, so its outcome is unknown."


def open_calls(log: Log, run: Run) -> list[Part]:
    """Return the calls of the run's open message that are not settled."""
    draft = get_draft(log, run)
    parts = draft.parts if draft else []
    return [part for part in parts if part.type == "tool-call" and part.state not in Part.SETTLED]


def move(log: Log, run: Run, call: Part, state: CallState, **fields: Any) -> None:
    """Give one of the open calls a new state, and show it."""
    draft = get_draft(log, run)
    assert draft is not None
    call.state = state
    for name, value in fields.items():
        setattr(call, name, value)
    if state == "running":
        call.started_at = log.time
    elif state in Part.SETTLED:
        call.finished_at = log.time
    show_part(log, run, draft.message, call)


def abandon(log: Log, run: Run, *states: str) -> None:
    """Settle the open calls that are in one of `states`, or all of them."""
    for call in open_calls(log, run):
        if states and call.state not in states:
            continue
        if call.state == "running":
            move(log, run, call, "error", error=UNKNOWN_OUTCOME)
        else:
            move(log, run, call, "cancelled")
