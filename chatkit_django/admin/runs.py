from typing import Any

from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from ..models import Run, Session
from ..protocol.failures import describe
from .base import ReadOnlyAdmin, few_keys, find_users
from .display import badge, between, moment, number
from .filters import ErrorCodeFilter, RunDateFilter, RunStatusFilter
from .transcript import LARGE_RUN_FIELDS


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    """Shows nothing that was said, so that someone can watch over runs without the right to read sessions."""

    list_display = ("name", "transcript", "user", "agent", "state", "first_token", "took", "tokens")
    list_filter = (RunStatusFilter, "session__agent", ("created_at", RunDateFilter), ErrorCodeFilter)
    # Keys sort by time. Any other order would sort the whole table.
    ordering = ("-id",)
    sortable_by = ("name",)
    search_fields = ("uid",)  # Any field brings up the search box.
    search_help_text = _("Part of a user's name, or a whole run id or session id.")
    actions = ("stop",)
    fieldsets = (
        (None, {"fields": ("uid", "transcript", "user", "account", "agent", "origin", "superseded")}),
        (_("Outcome"), {"fields": ("state", "phase", "error", "steps", "crashes")}),
        (_("Time"), {"fields": ("created_at", "started_at", "finished_at", "first_token", "took")}),
        (_("Usage"), {"fields": ("input_tokens", "cached_tokens", "output_tokens", "usage_estimated")}),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return super().get_queryset(request).defer(*LARGE_RUN_FIELDS)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        # Django allows a filter on any column, and `?input__contains=` would give a message away letter by letter.
        return lookup.partition("__")[0] not in LARGE_RUN_FIELDS and super().lookup_allowed(lookup, value, request)

    def get_rows(self, rows: QuerySet[Run]) -> QuerySet[Run]:
        return rows.select_related("user").annotate(agent=F("session__agent"))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Run], search_term: str
    ) -> tuple[QuerySet[Run], bool]:
        if not (text := search_term.strip()):
            return queryset, False
        # Each is found apart, since one subquery among them would keep the rest from their indexes.
        found = Q(pk__in=few_keys(queryset.filter(uid=text))) | Q(user__in=few_keys(find_users(text)))
        found |= Q(session__in=few_keys(Session.objects.using(queryset.db).filter(uid=text)))
        return queryset.filter(found), False

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        return super().render_change_form(request, {**context, "show_delete": False}, *args, **kwargs)

    @admin.display(description=_("run"), ordering="id")
    def name(self, run: Run) -> str:
        return format_html('{0}<small title="{1}">{1}</small>', moment(run.created_at), run.uid)

    @admin.display(description=_("agent"))
    def agent(self, run: Run) -> str:
        return getattr(run, "agent", None) or run.session.agent

    @admin.display(description=_("status"))
    def state(self, run: Run) -> str:
        return format_html("{} <small>{}</small>", badge(run.status), run.error_code or run.interrupt_reason)

    @admin.display(description=_("error"))
    def error(self, run: Run) -> str:
        return describe(run.error_code)["message"] if run.error_code else self.get_empty_value_display()

    @admin.display(description=_("first token"))
    def first_token(self, run: Run) -> str:
        return between(run.started_at, run.first_token_at) or self.get_empty_value_display()

    @admin.display(description=_("took"))
    def took(self, run: Run) -> str:
        return between(run.started_at, run.finished_at) or self.get_empty_value_display()

    @admin.display(description=_("tokens"))
    def tokens(self, run: Run) -> str:
        return number(run.input_tokens + run.output_tokens)

    @admin.display(description=_("session"))
    def transcript(self, run: Run) -> str:
        return self.transcript_link(run.session_id, run.position if run.started_at else None)

    @admin.action(description=_("Stop selected runs"), permissions=["stop"])
    def stop(self, request: HttpRequest, queryset: QuerySet[Run]) -> None:
        self.log_all(request, self.stop_runs(request, queryset), "Stopped.")
