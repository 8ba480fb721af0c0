"""Talking to an agent inside a test. The real commands and runner do the work; only the model is scripted."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from ..agents import Agent
from ..bus.loop import background
from ..chat import Result
from ..commands import runs, sessions, turns
from ..commands.actor import Actor
from ..models import Part, Run, Session
from ..protocol.requests import Answer, CreateSession, Send, validate
from ..protocol.values import clean
from ..runner.service import get_runner, load_engine
from ..store import history
from .model import ScriptedModel

TIMEOUT_SECONDS = 60

dispatched: deque[int] = deque()


class PausedExecutor:
    """Holds runs until `run_dispatched`, so that they never use the database at the same time as the test."""

    def start(self) -> None:
        pass

    def submit(self, session_key: int) -> None:
        dispatched.append(session_key)

    def drain(self) -> None:
        """Called by `chat.wait` and `chat.stream`."""
        run_dispatched()


def run_dispatched() -> None:
    """Execute all accepted runs until each has ended or waits."""
    load_engine()
    while dispatched:
        background().run(get_runner().execute(dispatched.popleft())).result(TIMEOUT_SECONDS)


@dataclass
class Turn:
    """A run that has ended or waits."""

    actor: Actor
    run: Run

    @property
    def status(self) -> str:
        return self.run.status

    @property
    def parts(self) -> list[Part]:
        """All that the assistant did, including what clients are not shown."""
        parts = Part.objects.filter(message__run=self.run, message__role="assistant")
        return list(parts.order_by("message__position", "position"))

    @property
    def text(self) -> str:
        return Result(self.run, self.parts).text

    @property
    def calls(self) -> list[Part]:
        """The tool calls, each with `tool_name`, `state`, `args`, `result` and `error`."""
        return Result(self.run, self.parts).calls

    @property
    def messages(self) -> list[Any]:
        """The run's messages as a client sees them."""
        return history.run_messages(history.refresh(self.run.session), self.run)

    def approve(self) -> "Turn":
        return self.answer(approved=True)

    def deny(self, reason: str | None = None) -> "Turn":
        return self.answer(approved=False, reason=reason)

    def answer(self, **body: Any) -> "Turn":
        """Answer the first call that waits, with the fields of the REST body, and let the run go on."""
        waiting = Result(self.run, self.parts).waiting
        if not waiting:
            raise AssertionError(f"No call waits for an answer. The run is {self.status}.")
        runs.answer(self.actor, self.run, {waiting[0].uid: validate(Answer, clean(body))})
        return self.settle()

    def settle(self) -> "Turn":
        run_dispatched()
        self.run.refresh_from_db()
        return self


class Chat:
    """One session, opened by the first `send`."""

    def __init__(self, model: ScriptedModel, user: Any) -> None:
        self.model, self.user = model, user
        self.session: Session | None = None

    def send(
        self,
        input: Any,
        *,
        agent: Agent | str | None = None,
        user: Any = None,
        scope: str | None = None,
        trusted_context: Any = None,
        **body: Any,
    ) -> Turn:
        """Send a message, with any other fields of the REST body, and return when its run has ended or waits.

        There is no request, so `scope` and `trusted_context` stand in for the SCOPE and CONTEXT functions.
        """
        actor = Actor.for_user(user or self.user, scope=scope, context=clean(trusted_context))
        name = agent.name if isinstance(agent, Agent) else agent
        if self.session is None or self.session.scope != actor.scope or name not in (None, self.session.agent):
            self.session = sessions.create_session(actor, CreateSession(agent=name))
        return Turn(actor, turns.send(actor, self.session, validate(Send, clean({"input": input, **body})))).settle()
