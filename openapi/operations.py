"""What each route takes and gives. Paths, methods and descriptions come from the routes and their views."""

from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from chatkit_django.api.formats.ag_ui.requests import RunAgentInput
from chatkit_django.api.formats.ai_sdk.requests import ChatRequest
from chatkit_django.api.formats.chatkit.requests import Command, Follow
from chatkit_django.protocol import requests, shapes
from chatkit_django.protocol.event_shapes import Polled, StreamEvent

from .components import UNIONS

JSON, SSE, ANY = "application/json", "text/event-stream", "*/*"
#: For each status, the shape of each media type. That of a stream is the shape of one event's data.
Responses = dict[int, dict[str, Any]]


class Resume(requests.Query):
    after: str | None = Field(None, description="The last eventId that the client has. Last-Event-ID wins over it.")


class Poll(requests.Query):
    poll: Literal["1"] | None = Field(None, description="Answer at once, with the events that there are, as JSON.")


class ChooseAgent(requests.Query):
    agent: str | None = Field(None, description="The agent, if this request creates the session.")


class ChooseRun(requests.Query):
    run_id: str | None = None


class Upload(TypedDict):
    file: bytes


class AgentList(TypedDict):
    agents: list[str]


class Ticket(TypedDict):
    ticket: str


class Link(TypedDict):
    url: str


class Exported(TypedDict):
    session: shapes.SessionInfo
    messages: list[shapes.MessageInfo]
    incomplete: NotRequired[Literal[True]]


class ForeignHistory(TypedDict):
    """A page of history, with its messages in the form of another protocol's client."""

    messages: list[dict[str, Any]]
    hasMore: bool
    cursor: NotRequired[str]
    session: shapes.SessionInfo
    activeRun: NotRequired[shapes.ActiveRun | None]


class ChunkError(shapes.Error):
    """Our error, with the same in the form of the Chat Completions API."""

    error: dict[str, Any]


@dataclass(frozen=True)
class Operation:
    id: str
    responses: Responses
    body: Any = None
    query: tuple[type[requests.Query], ...] = ()
    body_type: str = JSON
    refusal: dict[str, Any] = field(default_factory=lambda: {JSON: shapes.Error})
    is_public: bool = False


def json(shape: Any, status: int = 200) -> Responses:
    return {status: {JSON: shape}}


EMPTY: Responses = {204: {}}
FILE: Responses = {200: {ANY: bytes}}
STREAM: Responses = {200: {SSE: StreamEvent}}
ACCEPTED = json(shapes.Accepted, 202)
SESSION = json(shapes.SessionInfo)
#: The events of another protocol, which its own specification describes.
FOREIGN: Responses = {200: {SSE: Any}}
CHUNK_ERROR, TEXT_ERROR = {JSON: ChunkError}, {"text/plain": str}

#: By tag, and then by method and the route's name.
OPERATIONS = {
    "sessions": {
        "GET sessions": Operation("listSessions", json(shapes.SessionList), query=(requests.ListSessions,)),
        "POST sessions": Operation("createSession", json(shapes.SessionInfo, 201), requests.CreateSession),
        "GET session": Operation("getSession", SESSION),
        "PATCH session": Operation("updateSession", SESSION, requests.UpdateSession),
        "DELETE session": Operation("deleteSession", EMPTY),
        "POST read": Operation("markRead", SESSION),
        "POST fork": Operation("forkSession", json(shapes.SessionInfo, 201), requests.Fork),
        "GET history": Operation("getHistory", json(shapes.HistoryResult), query=(requests.Page,)),
        "GET export": Operation(
            "exportSession", {200: {JSON: Exported, "text/markdown": str}}, query=(requests.Export,)
        ),
        "GET events": Operation("followSession", {200: {SSE: StreamEvent, JSON: Polled}}, query=(Resume, Poll)),
        "PUT feedback": Operation("giveFeedback", EMPTY, requests.GiveFeedback),
        "DELETE feedback": Operation("withdrawFeedback", EMPTY),
        "GET part": Operation("getPart", json(UNIONS["PartInfo"])),
    },
    "runs": {
        "POST runs": Operation("send", ACCEPTED | STREAM, requests.Send),
        "POST edit": Operation("edit", ACCEPTED | STREAM, requests.Send),
        "POST regenerate": Operation("regenerate", ACCEPTED | STREAM, requests.Regenerate),
        "GET run": Operation("getRun", json(shapes.RunInfo)),
        "GET run-events": Operation("followRun", STREAM | EMPTY, query=(Resume,)),
        "POST abort": Operation("abort", json(shapes.Accepted)),
        "POST steer": Operation("steer", ACCEPTED, requests.Steer),
        "POST answer": Operation("answer", ACCEPTED, requests.Answer),
    },
    "attachments": {
        "POST attachments": Operation(
            "uploadAttachment", json(shapes.AttachmentInfo, 201), Upload, body_type="multipart/form-data"
        ),
        "GET attachment": Operation("downloadAttachment", FILE),
        "GET attachment-link": Operation("getAttachmentLink", json(Link)),
        "GET signed-attachment": Operation("downloadSignedAttachment", FILE, is_public=True),
    },
    "account": {
        "GET agents": Operation("listAgents", json(AgentList)),
        "GET usage": Operation("getUsage", json(shapes.UsageInfo)),
        "POST ws-ticket": Operation("createTicket", json(Ticket)),
        "GET schema": Operation("getSchema", json(dict[str, Any])),
    },
    "chatkit": {
        "POST chatkit-run": Operation("chatkitRun", FOREIGN, Command, (ChooseAgent,), refusal=CHUNK_ERROR),
        "POST chatkit-send": Operation("chatkitSend", ACCEPTED, Command, (ChooseAgent,), refusal=CHUNK_ERROR),
        "POST chatkit-edit": Operation("chatkitEdit", ACCEPTED | FOREIGN, Command, refusal=CHUNK_ERROR),
        "POST chatkit-regenerate": Operation("chatkitRegenerate", ACCEPTED | FOREIGN, Command, refusal=CHUNK_ERROR),
        "POST chatkit-steer": Operation("chatkitSteer", ACCEPTED, Command, refusal=CHUNK_ERROR),
        "GET chatkit-events": Operation(
            "chatkitFollow", FOREIGN | EMPTY, query=(Follow, Resume, ChooseAgent), refusal=CHUNK_ERROR
        ),
    },
    "ai-sdk": {
        "POST ai-sdk": Operation("aiSdkChat", FOREIGN, ChatRequest, (ChooseAgent,), refusal=TEXT_ERROR),
        "GET ai-sdk-stream": Operation("aiSdkResume", FOREIGN | EMPTY, query=(ChooseRun,), refusal=TEXT_ERROR),
        "GET ai-sdk-messages": Operation(
            "aiSdkHistory", json(ForeignHistory), query=(requests.Page,), refusal=TEXT_ERROR
        ),
    },
    "ag-ui": {
        "POST ag-ui": Operation("agUiRun", FOREIGN, RunAgentInput, (ChooseAgent,)),
        "GET ag-ui-messages": Operation("agUiHistory", json(ForeignHistory), query=(requests.Page,)),
    },
}
