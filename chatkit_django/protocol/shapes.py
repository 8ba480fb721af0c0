"""What the server sends. These are plain dictionaries; pydantic derives their schemas."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

SessionStatus = Literal["idle", "running", "completed", "error"]
RunOrigin = Literal["send", "edit", "regenerate"]
RunStatus = Literal["queued", "running", "waiting", "completed", "failed", "interrupted"]
Phase = Literal["queued", "thinking", "answering", "tool", "waiting", "done"]
Role = Literal["system", "user", "assistant"]
CallState = Literal[
    "streaming", "pending", "awaiting-approval", "awaiting-result", "running", "ok", "error", "denied", "cancelled"
]


class Error(TypedDict):
    code: str
    message: str
    retryable: NotRequired[bool]
    details: NotRequired[dict[str, Any]]


class SessionInfo(TypedDict):
    id: str
    title: NotRequired[str]
    createdAt: int
    updatedAt: int
    status: SessionStatus
    metadata: NotRequired[dict[str, Any]]
    agent: str
    pinned: bool
    archived: bool


class SessionList(TypedDict):
    sessions: list[SessionInfo]
    hasMore: bool
    cursor: NotRequired[str]


class AttachmentInfo(TypedDict):
    id: str
    mediaType: str
    name: str
    size: int
    url: str


class InputInfo(TypedDict):
    content: list[dict[str, Any]]
    attachments: NotRequired[list[AttachmentInfo]]
    metadata: NotRequired[dict[str, Any]]


class Truncation(TypedDict):
    size: int
    url: str


class Approval(TypedDict):
    approved: bool
    reason: NotRequired[str]


class TextPart(TypedDict):
    id: str
    type: Literal["text", "reasoning"]
    text: str


class ToolCallPart(TypedDict):
    id: str
    type: Literal["tool-call"]
    toolCallId: str
    toolName: str
    state: CallState
    args: NotRequired[Any]
    result: NotRequired[Any]
    error: NotRequired[str]
    approval: NotRequired[Approval]
    client: NotRequired[bool]
    truncated: NotRequired[Truncation]


class MediaPart(TypedDict):
    id: str
    type: Literal["media"]
    attachmentId: str
    mediaType: str
    url: str
    name: NotRequired[str]
    size: NotRequired[int]
    placement: NotRequired[Any]


class DataPart(TypedDict):
    id: str
    type: Literal["data"]
    kind: str
    data: Any
    truncated: NotRequired[Truncation]


PartInfo = TextPart | ToolCallPart | MediaPart | DataPart


class MessageInfo(TypedDict):
    id: str
    role: Role
    parts: list[Annotated[PartInfo, Field(discriminator="type")]]
    runId: NotRequired[str]
    createdAt: int
    metadata: NotRequired[dict[str, Any]]


class WorkItem(TypedDict):
    id: str
    name: str
    state: CallState


class RunError(TypedDict):
    code: str
    message: str
    retryable: bool


class Abort(TypedDict):
    requestedAt: int
    acceptedAt: int
    outputSealed: bool


class RunUsage(TypedDict):
    inputTokens: int
    outputTokens: int
    totalTokens: int
    cachedTokens: NotRequired[int]
    estimated: NotRequired[bool]


class RunInfo(TypedDict):
    id: str
    origin: RunOrigin
    status: RunStatus
    phase: Phase
    workItems: list[WorkItem]
    createdAt: int
    startedAt: NotRequired[int]
    finishedAt: NotRequired[int]
    input: NotRequired[InputInfo]
    error: NotRequired[RunError]
    abort: NotRequired[Abort]
    interruptReason: NotRequired[str]
    usage: NotRequired[RunUsage]


class Limits(TypedDict, total=False):
    runsPerMinute: int
    maxActiveRuns: int
    maxStreams: int
    tokensPerDay: int
    steersPerMinute: int
    uploadsPerMinute: int
    framesPerMinute: int


class UsageInfo(TypedDict):
    runsLastMinute: int
    activeRuns: int
    tokensToday: int
    tokensResetAt: int
    limits: Limits


class Accepted(TypedDict):
    run: RunInfo


class ActiveRun(TypedDict):
    runId: str
    eventId: str


class FeedbackInfo(TypedDict):
    rating: Literal["up", "down"]
    comment: NotRequired[str]


class HistoryResult(TypedDict):
    messages: list[MessageInfo]
    hasMore: bool
    cursor: NotRequired[str]
    runSnapshots: list[RunInfo]
    session: SessionInfo
    feedback: NotRequired[dict[str, FeedbackInfo]]
    # The rest is on the first page only.
    activeRun: NotRequired[ActiveRun | None]
    currentRun: NotRequired[RunInfo]
    eventId: NotRequired[str]
    queuedRuns: NotRequired[list[RunInfo]]
