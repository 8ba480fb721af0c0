"""What a run's owner stores as the model answers and its calls execute. Each function is one fenced write.

A write is repeated after an outage, so it builds its rows from plain values and changes nothing outside its Log.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..models import Message, Part, Run
from ..protocol.shapes import CallState
from ..signals import approval_requested
from ..store.log import Draft, Log
from . import calls, lifecycle
from .transcript import add_message, add_part, close_text, get_draft, new_part, show_message, show_part
from .usage import Tokens, record_usage


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What is to become of one call of a finished response."""

    provider_call_id: str
    name: str
    args: dict[str, Any]
    state: CallState
    show: str = "name"
    error: str = ""


def begin(log: Log, run: Run, request_tokens: int) -> None:
    run.steps += 1
    run.request_tokens = request_tokens
    lifecycle.set_phase(log, run, "thinking")


def _open_draft(log: Log, run: Run, message_uid: str) -> Draft:
    if (draft := get_draft(log, run)) is None:
        draft = log.draft = add_message(log, run, message_uid, "assistant", [])
        run.open_message_id = draft.message.pk
        run.first_token_at = run.first_token_at or log.time
    close_text(log, draft)
    return draft


def open_text(log: Log, run: Run, message_uid: str, uid: str, type: str, text: str) -> None:
    lifecycle.set_phase(log, run, "answering" if type == "text" else "thinking")
    part = new_part(type, uid=uid, text=text)
    add_part(log, run, _open_draft(log, run, message_uid), part)
    part.open_after = log.session.last_event_id


def open_call(log: Log, run: Run, message_uid: str, name: str) -> None:
    add_part(log, run, _open_draft(log, run, message_uid), new_part("tool-call", tool_name=name, state="streaming"))


def close(
    log: Log, run: Run, message_uid: str, verdicts: Sequence[Verdict], finish_reason: str, tokens: Tokens | None
) -> None:
    """Store the end of a response. One without calls completes the run, unless a steer is still to be answered."""
    cut = finish_reason in ("length", "content_filter")
    size = 0
    if cut or run.open_message_id:
        draft = _open_draft(log, run, message_uid)
        for call, verdict in zip(calls.open_calls(log, run), verdicts, strict=False):
            _apply(log, run, call, verdict)
        calls.abandon(log, run, "streaming")
        if cut:
            draft.message.metadata = {"finishReason": finish_reason}
            show_message(log, run, draft)
        size = draft.message.size
    record_usage(log, run, tokens, size)
    run.crashes = 0
    if not verdicts:
        run.open_message_id = None
        if not run.pending_steers:
            lifecycle.complete(log, run)


def _apply(log: Log, run: Run, call: Part, verdict: Verdict) -> None:
    call.provider_call_id, call.args, call.show = verdict.provider_call_id, verdict.args, verdict.show
    call.runs_on_client = verdict.state == "awaiting-result"
    if verdict.state == "awaiting-approval":
        ask_approval(log, run, call)
    else:
        calls.move(log, run, call, verdict.state, error=verdict.error)


def ask_approval(log: Log, run: Run, call: Part) -> None:
    calls.move(log, run, call, "awaiting-approval", show="all" if call.show == "all" else "args")
    log.signal(approval_requested, Run, run=run, part=call)


def next_call(log: Log, run: Run) -> Part | None:
    """Return the next call to execute. With none, park the run if an answer is due, or else close the message."""
    if run.pending_steers:
        # A person who adds input has moved on from the question.
        calls.abandon(log, run, *Part.AWAITING)
    unsettled = calls.open_calls(log, run)
    for call in unsettled:
        if call.state == "pending":
            return call
    if unsettled:
        lifecycle.park(log, run)
    else:
        run.open_message_id = None
    return None


def _find_call(log: Log, run: Run, uid: str) -> Part:
    return next(call for call in calls.open_calls(log, run) if call.uid == uid)


def start_call(log: Log, run: Run, uid: str) -> None:
    lifecycle.set_phase(log, run, "tool")
    calls.move(log, run, _find_call(log, run, uid), "running")


def hold_call(log: Log, run: Run, uid: str) -> None:
    ask_approval(log, run, _find_call(log, run, uid))


def settle_call(log: Log, run: Run, uid: str, result: Any, error: str) -> None:
    calls.move(log, run, _find_call(log, run, uid), "error" if error else "ok", result=result, error=error)
    run.crashes = 0


def put_data(log: Log, run: Run, uid: str, kind: str, data: Any) -> None:
    """Add a data part to the open message, or replace the run's part with that id."""
    if uid.startswith("call_"):
        # A tool may well name its card after its call, whose own part clients would then replace.
        uid = f"data_{uid}"[:128]
    in_run = "message_id IN (SELECT id FROM {Message} WHERE run_id = %s) AND type = 'data' AND uid = %s"
    for part in log.select(Part, in_run, run.pk, uid):
        part.kind, part.data = kind, data
        show_part(log, run, log.select(Message, "id = %s", part.message_id)[0], part)
        return
    draft = get_draft(log, run)
    assert draft is not None
    add_part(log, run, draft, new_part("data", uid=uid, kind=kind, data=data, finished_at=log.time))
    run.sources += kind == "source"


def refuse(log: Log, run: Run, code: str) -> None:
    """Fail a run whose request the provider refused, and keep what that request added out of later ones."""
    newest_first = "session_id = %s AND superseded = false ORDER BY position DESC LIMIT 100"
    refused_before = False
    for message in log.select(Message, newest_first, log.session.pk):
        if message.role != "assistant" or message.run_id is None:
            refused_before |= message.withheld
            message.withheld = True
        else:
            # The last answer went out for the first time too. It is rarely the cause, so it goes only on the second
            # refusal, unless it is this run's and so carries tool results. The provider accepted all before it.
            message.withheld |= refused_before or message.run_id == run.pk
            break
    lifecycle.fail(log, run, code)
