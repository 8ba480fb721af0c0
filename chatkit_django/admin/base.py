"""What our admin pages share. They edit nothing: a change that bypassed the commands would miss the event log."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import SEARCH_VAR, ChangeList
from django.contrib.auth import get_permission_codename, get_user_model
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ..commands import runs
from ..exceptions import NotFound
from ..models import Run
from ..protocol.values import first_key
from ..store import sql

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

#: How much earlier than its `created_at` a row's key may have been made.
KEY_SLACK = timedelta(minutes=1)
MAX_LISTED_KEYS = 2000


def created_since(moment: datetime) -> Q:
    """Select runs or usage by age. Their keys sort by time, which spares every turn an index on the date."""
    return Q(pk__gte=first_key((moment - KEY_SLACK).timestamp()), created_at__gte=moment)


def find_users(text: str) -> QuerySet[Any]:
    model = get_user_model()
    names = {model.USERNAME_FIELD, model.get_email_field_name()}
    matches = Q()
    for field in model._meta.concrete_fields:
        if field.name in names:
            matches |= Q((f"{field.name}{'__pk' if field.is_relation else ''}__icontains", text))
    return model._default_manager.using(sql.alias()).filter(matches)


def few_keys(rows: QuerySet[Any]) -> Iterable[Any]:
    """Return the rows' keys as a list if they are few, so that a page's several queries need not each find them."""
    keys = rows.order_by().values_list("pk", flat=True)
    few = list(keys[: MAX_LISTED_KEYS + 1])
    return few if len(few) <= MAX_LISTED_KEYS else keys


class KeysFirstChangeList(ChangeList):
    """Finds a page's keys first, so that joins and totals are made for its rows and not for all that are skipped."""

    model_admin: "ReadOnlyAdmin"

    def get_filters(self, request: HttpRequest) -> Any:
        # PostgreSQL takes no NUL, and would say so only once the query runs.
        if any("\0" in value for name, values in request.GET.lists() if name != SEARCH_VAR for value in values):
            raise IncorrectLookupParameters
        return super().get_filters(request)

    def apply_select_related(self, qs: QuerySet[Any]) -> QuerySet[Any]:
        return qs

    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        keys = list(self.result_list.values_list("pk", flat=True)) if self.result_count else []
        rows = self.root_queryset.filter(pk__in=keys).order_by(*self.queryset.query.order_by)
        self.result_list = self.model_admin.get_rows(rows)


class ReadOnlyAdmin(ModelAdmin):
    #: Which of Django's own pages exist.
    pages: tuple[str, ...] = ("changelist", "change", "history")
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    class Media:
        css = {"all": ["chatkit_django/admin.css"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        # A replica would show a stopped run as running.
        return super().get_queryset(request).using(sql.alias())

    def get_rows(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Add what the list's columns need to the rows of one page."""
        return rows

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return KeysFirstChangeList

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if (url.name or "").rpartition("_")[2] in self.pages]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        if "delete" in self.pages:
            return super().has_delete_permission(request, obj)
        # With no page of its own, a row is asked about only when it would go with another, such as its user.
        return obj is not None

    def has_stop_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(f"{self.opts.app_label}.{get_permission_codename('change', self.opts)}")

    def stop_runs(self, request: HttpRequest, candidates: QuerySet[Run]) -> list[Run]:
        """Abort the candidates that are unfinished, and return them."""
        stopped = []
        # The newest first, or stopping a run would start the one queued behind it.
        for run in candidates.filter(finished_at=None).only("uid", "session").order_by("-first_event_id"):
            with suppress(NotFound):
                if runs.abort(run).status == "interrupted":
                    stopped.append(run)
        if stopped:
            message = ngettext("Stopped %d run.", "Stopped %d runs.", len(stopped)) % len(stopped)
            self.message_user(request, message, messages.SUCCESS)
        else:
            self.message_user(request, _("There was no unfinished run to stop."), messages.WARNING)
        return stopped

    def log_all(self, request: HttpRequest, objects: Iterable[Model], message: str) -> None:
        for each in objects:
            self.log_change(request, each, message)

    def url(self, name: str, *args: object) -> str:
        return reverse(f"{self.admin_site.name}:chatkit_django_{name}", args=args)

    def transcript_link(self, session_key: int, position: int | None) -> str:
        place = "" if position is None else f"?at={position}#m{position}"
        return format_html('<a href="{}{}">{}</a>', self.url("session_change", session_key), place, _("Transcript"))

    def render(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        request.current_app = self.admin_site.name
        context = {**self.admin_site.each_context(request), "opts": self.opts, "subtitle": None, **context}
        return TemplateResponse(request, f"admin/chatkit_django/{template}", context)
