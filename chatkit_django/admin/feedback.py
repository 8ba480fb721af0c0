from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from ..models import Feedback
from .base import ReadOnlyAdmin
from .display import badge


@admin.register(Feedback)
class FeedbackAdmin(ReadOnlyAdmin):
    pages = ("changelist",)
    list_display = ("created_at", "verdict", "remark", "user", "agent", "transcript")
    list_display_links = None
    list_filter = ("rating", "message__session__agent", "created_at")
    ordering = ("-created_at",)
    sortable_by = ("created_at",)
    search_fields = ("comment",)
    actions = None

    def get_rows(self, rows: QuerySet[Feedback]) -> QuerySet[Feedback]:
        return rows.select_related("user").annotate(
            agent=F("message__session__agent"), session_key=F("message__session"), position=F("message__position")
        )

    @admin.display(description=_("rating"))
    def verdict(self, feedback: Feedback) -> str:
        return badge(feedback.rating)

    @admin.display(description=_("comment"))
    def remark(self, feedback: Feedback) -> str:
        return format_html("<bdi>{}</bdi>", Truncator(feedback.comment).chars(300))

    @admin.display(description=_("agent"))
    def agent(self, feedback: Any) -> Any:
        return feedback.agent

    @admin.display(description=_("session"))
    def transcript(self, feedback: Any) -> str:
        return self.transcript_link(feedback.session_key, feedback.position)
