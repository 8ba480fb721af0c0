"""The chat for a host's own code: a view, a signal receiver, a task or a management command.

These call the same commands as the REST API, so its validation, hooks and limits apply, and its errors are raised as
`ChatkitError`. Each function has a twin for async code, whose name begins with "a".
"""

import queue
import time
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypedDict, Unpack, get_args

from asgiref.sync import sync_to_async
from django.db import connections
from django.db.transaction import TransactionManagementError

from .agents import Agent
from .api.actors import get_actor_for
from .bus.loop import background
from .commands import runs, sessions, turns
from .commands.actor import Actor
from .exceptions import InvalidInput, NotFound
from .models import Message, Part, Run, Session
from .protocol import requests
from .protocol.shapes import HistoryResult, Role
from .runner.host import clean_output
from .runs.dispatch import get_executor
from .store import history as _history
from .store import sql, threads
from .subscriptions.turn import AnswerText, follow_turn

__all__ = [
    "Result",
    "aabort",
    "aanswer",
    "abort",
    "acreate_session",
    "adelete_session",
    "aget_session",
    "ahistory",
    "answer",
    "apost_message",
    "asend",
    "astream",
    "astream_text",
    "await_",
    "create_session",
    "delete_session",
    "get_session",
    "history",
    "post_message",
    "send",
    "stream",
    "stream_text",
    "wait",
]

Event = dict[str, Any]
#: Text, or the Input of the REST API.
Input = str | Mapping[str, Any]


@dataclass(frozen=True)
class Result:
    """A run that has ended, or that waits for an answer. Its attributes make no query."""

    run: Run
    #: All that the assistant did, in order, including what clients are not shown.
    parts: list[Part]

    @property
    def status(self) -> str:
        return self.run.status

    @property
    def text(self) -> str:
        """What the assistant wrote, with an empty line between its messages."""
        messages = groupby((part for part in self.parts if part.type == "text"), lambda part: part.message_id)
        return "\n\n".join("".join(part.text for part in parts) for _, parts in messages)

    @property
    def calls(self) -> list[Part]:
        """The tool calls, each with `uid`, `tool_name`, `state`, `args`, `result` and `error`."""
        return [part for part in self.parts if part.type == "tool-call"]

    @property
    def waiting(self) -> list[Part]:
        """The calls that need an `answer`."""
        return [call for call in self.calls if call.state in Part.AWAITING]


class Answer(TypedDict, total=False):
    approved: bool
    reason: str | None
    result: Any
    error: str


def create_session(
    user: Any,
    *,
    id: str | None = None,
    title: str | None = None,
    agent: Agent | str | None = None,
    metadata: Mapping[str, Any] | None = None,
    scope: str | None = None,
) -> Session:
    """Create a session for a user, or for a request's user. The same call with the same id returns it again."""
    name = agent.name if isinstance(agent, Agent) else agent
    body = _validate(requests.CreateSession, id=id, title=title, agent=name, metadata=metadata)
    return sessions.create_session(get_actor_for(user, scope=scope), body)


def get_session(user: Any, id: str, *, scope: str | None = None) -> Session:
    """Return the session with that id, if the user, or the request, may see it."""
    return sessions.get_session(get_actor_for(user, scope=scope), id)


def delete_session(session: Session) -> None:
    """Stop a session's runs, and remove it with its files."""
    sessions.delete_session(session)


def send(
    session: Session,
    input: Input,
    *,
    user: Any = None,
    run_id: str | None = None,
    message_id: str | None = None,
    context: Any = None,
    client_context: Any = None,
    tools: Sequence[Mapping[str, Any]] | None = None,
) -> Run:
    """Start a run, or queue it behind the active one, and return at once. In a transaction it starts on commit."""
    body = _validate(
        requests.Send, input=input, runId=run_id, messageId=message_id, context=client_context, tools=tools
    )
    return turns.send(_get_actor(session, user, context), session, body)


def post_message(session: Session, input: Input, *, role: Role = "assistant") -> Message:
    """Add a message without running the model, which reads it with the next turn."""
    if role not in get_args(Role):
        raise InvalidInput("role", f"should be one of {', '.join(get_args(Role))}")
    # Nobody sends it, so it needs no user, and serves a session whose creator is gone.
    poster = Actor(user=None, scope=session.scope, account="")
    return turns.post_message(poster, session, _validate(requests.Send, input=input).input, role)


def abort(run: Run) -> Run:
    """Stop a run. What it has shown stays."""
    return runs.abort(run)


def answer(run: Run, call: Part | str, *, user: Any = None, **fields: Unpack[Answer]) -> Run:
    """Approve or deny a call that waits, or give a client tool's `result` or `error`. By default its sender answers."""
    if unknown := fields.keys() - Answer.__optional_keys__:
        raise TypeError(f"answer() got an unexpected keyword argument {unknown.pop()!r}")
    uid = call.uid if isinstance(call, Part) else call
    actor = _get_actor(run.session, run.user if user is None else user)
    return runs.answer(actor, run, {uid: _validate(requests.Answer, **fields)})


def history(session: Session, *, cursor: str | None = None, limit: int = 50) -> HistoryResult:
    """Return a page of history as clients see it: the newest, or the one before a cursor."""
    return _history.read_page(_history.refresh(session), _validate(requests.Page, cursor=cursor, limit=limit))


def wait(run: Run, *, timeout: float | None = None) -> Result:
    """Return when a run has ended or waits for an answer. After a TimeoutError the run goes on."""
    _prepare_to_wait()
    future = background().run(_wait(run, timeout))
    try:
        return future.result()
    finally:
        future.cancel()


async def await_(run: Run, *, timeout: float | None = None) -> Result:
    """The twin of `wait`, with the underscore that a keyword needs."""
    await sync_to_async(_prepare_to_wait)()
    return await _wait(run, timeout)


def stream(run: Run, *, after: int | str | None = None, timeout: float | None = None) -> Generator[Event, None, None]:
    """Give a run's events, from its start or after an eventId, until it ends or waits for an answer."""
    _prepare_to_wait()
    return _relay(follow_turn(run, after, timeout))


async def astream(
    run: Run, *, after: int | str | None = None, timeout: float | None = None
) -> AsyncGenerator[Event, None]:
    await sync_to_async(_prepare_to_wait)()
    async with aclosing(follow_turn(run, after, timeout)) as events:
        async for event in events:
            yield event


def stream_text(run: Run, *, timeout: float | None = None) -> Generator[str, None, None]:
    """Give the pieces of what `wait(run).text` will be."""
    events, text = stream(run, timeout=timeout), AnswerText()

    def pieces() -> Generator[str, None, None]:
        with closing(events):
            yield from filter(None, map(text.added_by, events))

    return pieces()


async def astream_text(run: Run, *, timeout: float | None = None) -> AsyncGenerator[str, None]:
    text = AnswerText()
    async with aclosing(astream(run, timeout=timeout)) as events:
        async for event in events:
            if piece := text.added_by(event):
                yield piece


acreate_session = sync_to_async(create_session)
aget_session = sync_to_async(get_session)
adelete_session = sync_to_async(delete_session)
asend = sync_to_async(send)
apost_message = sync_to_async(post_message)
aabort = sync_to_async(abort)
aanswer = sync_to_async(answer)
ahistory = sync_to_async(history)


def _validate(model: type[requests.R], **fields: Any) -> requests.R:
    return requests.validate(model, clean_output(fields))


def _get_actor(session: Session, user: Any, context: Any = None) -> Actor:
    if user is None and (user := session.user) is None:
        raise ValueError("This session has no user of its own. Pass user=, as a user or a request.")
    return get_actor_for(user, scope=session.scope, context=context)


def _prepare_to_wait() -> None:
    connection = connections[sql.alias()]
    if connection.in_atomic_block or (connection.connection and not connection.get_autocommit()):
        raise TransactionManagementError(
            "A run cannot be waited for inside a transaction, since it starts only on commit. Wait after the atomic"
            " block. With ATOMIC_REQUESTS, decorate the view with @transaction.non_atomic_requests."
        )
    executor = get_executor()
    executor.start()
    # The executor of the test fixture holds runs until somebody asks for them.
    if drain := getattr(executor, "drain", None):
        drain()


async def _wait(run: Run, timeout: float | None) -> Result:
    began = time.monotonic()
    while True:
        left = None if timeout is None else began + timeout - time.monotonic()
        async for _ in follow_turn(run, None, left, replay=False):
            pass
        result = await threads.reads.run(_read_result, run)
        # Or somebody else has answered it just now.
        if result.run.is_finished or result.status == "waiting":
            return result


def _read_result(run: Run) -> Result:
    def read(session: Session) -> Result:
        for current in sql.select(Run, "id = %s AND NOT superseded", run.pk):
            current.session = session
            messages = sql.select(Message, "run_id = %s AND role = 'assistant' ORDER BY position", run.pk)
            parts = _history.read_parts(session, messages)
            return Result(current, [part for message in messages for part in parts[message.pk]])
        raise NotFound("run")

    return _history.snapshot(_history.refresh(run.session), read)


def _relay(events: AsyncGenerator[Event, None]) -> Generator[Event, None, None]:
    """Follow on the background loop for a caller that has none."""
    inbox: queue.SimpleQueue[Event | None] = queue.SimpleQueue()

    async def pump() -> None:
        async with aclosing(events):
            async for event in events:
                inbox.put(event)

    pumping = background().run(pump())
    pumping.add_done_callback(lambda _: inbox.put(None))
    try:
        yield from iter(inbox.get, None)
        pumping.result()
    finally:
        pumping.cancel()
