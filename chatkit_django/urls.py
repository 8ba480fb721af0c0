import re
from typing import cast

from django.urls import URLPattern, re_path

from .api.base import ChatView
from .api.formats.ag_ui import views as ag_ui
from .api.formats.ai_sdk import views as ai_sdk
from .api.formats.chatkit import views as chatkit
from .api.views import account, attachments, events, runs, schema, sessions

app_name = "chatkit_django"


def route(path: str, view: type[ChatView], name: str) -> URLPattern:
    """Match a path with or without a trailing slash: a redirect would lose a POST's body."""
    pattern = re.sub(r"<(\w+)>", r"(?P<\1>[^/]+)", path)
    return cast(URLPattern, re_path(rf"^{pattern}/?\Z", view.as_view(), name=name))


SESSION = "sessions/<session_id>"
RUN = f"{SESSION}/runs/<run_id>"
MESSAGE = f"{SESSION}/messages/<message_id>"

urlpatterns = [
    route(f"{SESSION}/runs", runs.SendView, "runs"),
    route("sessions", sessions.SessionsView, "sessions"),
    route(SESSION, sessions.SessionView, "session"),
    route(f"{SESSION}/read", sessions.ReadView, "read"),
    route(f"{SESSION}/history", sessions.HistoryView, "history"),
    route(f"{SESSION}/fork", sessions.ForkView, "fork"),
    route(f"{SESSION}/export", sessions.ExportView, "export"),
    route(f"{MESSAGE}/feedback", sessions.FeedbackView, "feedback"),
    route(f"{SESSION}/events", events.SessionEventsView, "events"),
    route(f"{MESSAGE}/edit", runs.EditView, "edit"),
    route(f"{MESSAGE}/regenerate", runs.RegenerateView, "regenerate"),
    route(RUN, runs.RunView, "run"),
    route(f"{RUN}/events", events.RunEventsView, "run-events"),
    route(f"{RUN}/abort", runs.AbortView, "abort"),
    route(f"{RUN}/steer", runs.SteerView, "steer"),
    route(f"{RUN}/tool-calls/<tool_call_id>", runs.AnswerView, "answer"),
    route("parts/<part_id>", sessions.PartView, "part"),
    route("attachments", attachments.AttachmentsView, "attachments"),
    route("attachments/<attachment_id>", attachments.AttachmentView, "attachment"),
    route("attachments/<attachment_id>/link", attachments.LinkView, "attachment-link"),
    route("signed-attachments/<token>", attachments.SignedAttachmentView, "signed-attachment"),
    route("agents", account.AgentsView, "agents"),
    route("schema", schema.SchemaView, "schema"),
    route("usage", account.UsageView, "usage"),
    route("ws-ticket", account.TicketView, "ws-ticket"),
    route("run", chatkit.RunView, "chatkit-run"),
    route("send", chatkit.SendView, "chatkit-send"),
    route("edit", chatkit.EditView, "chatkit-edit"),
    route("regenerate", chatkit.RegenerateView, "chatkit-regenerate"),
    route("steer", chatkit.SteerView, "chatkit-steer"),
    route("events", chatkit.EventsView, "chatkit-events"),
    route("ai-sdk", ai_sdk.ChatRequestView, "ai-sdk"),
    route("ai-sdk/<session_id>/stream", ai_sdk.StreamView, "ai-sdk-stream"),
    route("ai-sdk/<session_id>/messages", ai_sdk.MessagesView, "ai-sdk-messages"),
    route("ag-ui", ag_ui.RunView, "ag-ui"),
    route("ag-ui/<session_id>/messages", ag_ui.MessagesView, "ag-ui-messages"),
]
