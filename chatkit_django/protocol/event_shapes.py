"""The shapes of events. They describe what `events.encode` and `events.notice` give, for the OpenAPI file."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from .shapes import Error, MessageInfo, PartInfo, Phase, RunInfo, SessionInfo


class Logged(TypedDict):
    eventId: str
    sessionId: str
    runId: NotRequired[str]


class RunEvent(Logged):
    """A run was queued, became the active one, or ended. Each run has exactly one of the last three."""

    type: Literal["run.queued", "run.started", "completed", "failed", "interrupted"]
    run: RunInfo


class MessageEvent(Logged):
    """Append the message, or replace the one with its id."""

    type: Literal["message"]
    message: MessageInfo


class PartEvent(Logged):
    """Append the part, or replace the one with its id."""

    type: Literal["part"]
    messageId: str
    part: Annotated[PartInfo, Field(discriminator="type")]


class DeltaEvent(Logged):
    """Append text to a text or reasoning part."""

    type: Literal["delta"]
    messageId: str
    partId: str
    text: str


class PhaseEvent(Logged):
    type: Literal["phase"]
    phase: Phase


class HistoryReplacedEvent(Logged):
    """Drop the message and all after it."""

    type: Literal["history.replaced"]
    messageId: str


class SessionUpdatedEvent(Logged):
    type: Literal["session.updated"]
    session: SessionInfo


class Notice(TypedDict):
    """The last thing that a stream says. After a `reset`, load the history again."""

    type: Literal["reset", "session.deleted", "error"]
    sessionId: str
    error: NotRequired[Error]


class WatchHint(TypedDict):
    """On a WebSocket that watches: the session list has changed. An update has the session."""

    type: Literal["session.updated", "session.deleted"]
    watch: Literal[True]
    sessionId: str
    session: NotRequired[SessionInfo]


StreamEvent = Annotated[
    RunEvent | MessageEvent | PartEvent | DeltaEvent | PhaseEvent | HistoryReplacedEvent | SessionUpdatedEvent | Notice,
    Field(discriminator="type"),
]


class Polled(TypedDict):
    events: list[StreamEvent]
    eventId: str
