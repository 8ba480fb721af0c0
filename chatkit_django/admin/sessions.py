import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

from django.contrib import admin, messages
from django.contrib.admin.actions import delete_selected
from django.contrib.admin.utils import get_deleted_objects, unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models
from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery, Sum
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.utils.html import format_html
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from ..commands.sessions import delete_session
from ..exceptions import NotFound
from ..models import Attachment, Message, Part, Run, Session
from ..models.fields import searchable
from ..store import sql
from ..store.export import FORMATS
from ..store.shapes import session_info
from . import exports, transcript
from .base import ReadOnlyAdmin, few_keys, find_users
from .display import badge, moment, number
from .filters import SessionStatusFilter, TroubleFilter

#: How many sessions one export or deletion takes. Django's confirmation form holds a field for each.
MAX_SELECTED = 500
#: How many matching parts a search looks at, the newest first.
MAX_TEXT_MATCHES = 2000

TOKENS = Sum(F("input_tokens") + F("output_tokens"), default=0)


def _untitled(session: Session) -> Session:
    """Return a stand-in for the admin's history, which outlives the session. A title is the start of a message."""
    return Session(pk=session.pk, uid=session.uid)


@admin.register(Session)
class SessionAdmin(ReadOnlyAdmin):
    pages = ("changelist", "change", "delete", "history")
    list_display = ("name", "owner", "agent", "status", "run_count", "tokens", "updated")
    list_filter = (SessionStatusFilter, TroubleFilter, "agent", "updated_at", "archived")
    date_hierarchy = "created_at"
    ordering = ("-updated_at",)
    search_fields = ("title",)  # Any field brings up the search box.
    search_help_text = _("Part of a user's name, a title or a message; or a whole session id or scope.")
    actions = ("stop", "export_json", "export_markdown", "delete_selected")

    def get_rows(self, rows: QuerySet[Session]) -> QuerySet[Session]:
        runs = Run.objects.filter(session=OuterRef("pk")).values("session")
        return (
            rows.select_related("user")
            .defer("search_title")
            .annotate(
                run_count=Subquery(runs.values(total=Count("*"))),
                tokens=Subquery(runs.values(total=TOKENS)),
                run_status=F("active_run__status"),
            )
        )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Session], search_term: str
    ) -> tuple[QuerySet[Session], bool]:
        if not (text := search_term.strip()):
            return queryset, False
        parts = Part.objects.using(queryset.db).filter(search_text__contains=searchable(text))
        if queryset.query.has_filters():
            parts = parts.filter(message__session__in=queryset.order_by())
        # Read once: as a subquery, the count, the dates and the page would each search all text again.
        keys = list(parts.order_by("-pk").values_list("message__session", flat=True)[: MAX_TEXT_MATCHES + 1])
        if len(keys) > MAX_TEXT_MATCHES and request.method == "GET":
            warning = _("Many messages have that text, so only the newest %s count. Add words or a filter for others.")
            self.message_user(request, warning % number(MAX_TEXT_MATCHES), messages.WARNING)
        found = Q(pk__in=set(keys)) | Q(search_title__contains=searchable(text)) | Q(uid=text) | Q(scope=text)
        return queryset.filter(pk__in=few_keys(queryset.filter(found | Q(user__in=find_users(text))))), False

    @admin.display(description=_("title"))
    def name(self, session: Session) -> str:
        return format_html("<bdi>{}</bdi>", Truncator(str(session)).chars(80))

    @admin.display(description=_("user"))
    def owner(self, session: Session) -> str | None:
        if session.user is None:
            return None
        return format_html('<a href="?user__pk={}"><bdi>{}</bdi></a>', quote_plus(str(session.user_id)), session.user)

    @admin.display(description=_("status"))
    def status(self, session: Any) -> str:
        status = "waiting" if session.run_status == "waiting" else session_info(session)["status"]
        return badge(status)

    @admin.display(description=_("runs"))
    def run_count(self, session: Any) -> str:
        return number(session.run_count or 0)

    @admin.display(description=_("tokens"))
    def tokens(self, session: Any) -> str:
        return number(session.tokens or 0)

    @admin.display(description=_("updated"), ordering="updated_at")
    def updated(self, session: Session) -> str:
        return format_html("<span>{}</span> <span>{}</span>", *moment(session.updated_at).split())

    @admin.action(description=_("Stop the runs of selected sessions"), permissions=["stop"])
    def stop(self, request: HttpRequest, queryset: QuerySet[Session]) -> None:
        stopped = self.stop_runs(request, Run.objects.using(queryset.db).filter(session__in=queryset.order_by()))
        keys = {run.session_id for run in stopped}
        self.log_all(request, self.get_queryset(request).filter(pk__in=keys), "Stopped.")

    @admin.action(description=_("Export selected sessions as JSON"), permissions=["view"])
    def export_json(self, request: HttpRequest, queryset: QuerySet[Session]) -> HttpResponseBase | None:
        return self._export(request, list(queryset), "json") if self._accepts(request, queryset) else None

    @admin.action(description=_("Export selected sessions as Markdown"), permissions=["view"])
    def export_markdown(self, request: HttpRequest, queryset: QuerySet[Session]) -> HttpResponseBase | None:
        return self._export(request, list(queryset), "markdown") if self._accepts(request, queryset) else None

    @admin.action(description=_("Delete selected sessions"), permissions=["delete"])
    def delete_selected(self, request: HttpRequest, queryset: QuerySet[Session]) -> HttpResponse | None:
        return delete_selected(self, request, queryset) if self._accepts(request, queryset) else None

    def _accepts(self, request: HttpRequest, queryset: QuerySet[Session]) -> bool:
        if too_many := queryset.order_by()[MAX_SELECTED:].exists():
            self.message_user(request, _("Select at most %d sessions at a time.") % MAX_SELECTED, messages.ERROR)
        return not too_many

    def _export(self, request: HttpRequest, sessions: list[Session], format: str) -> HttpResponseBase:
        self.log_all(request, sessions, "Exported.")
        return exports.export(request, sessions, FORMATS[format])

    def log_change(self, request: HttpRequest, obj: Session, message: Any) -> Any:
        return super().log_change(request, _untitled(obj), message)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        untitled: Any = [_untitled(session) for session in queryset]
        return super().log_deletions(request, untitled)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> tuple[Any, Any, Any, Any]:
        """Count our own rows, each of which Django would load and list. The host's are treated as usual."""
        sessions, using = list(objs), sql.alias()
        listed: list[Any] = [f"{capfirst(self.opts.verbose_name)}: {session}" for session in sessions]
        counts = {self.opts.verbose_name_plural: len(sessions)}
        for model in (Run, Message):
            counts[model._meta.verbose_name_plural] = model.objects.using(using).filter(session__in=sessions).count()
        needed, protected = set(), []
        if not all(self.has_delete_permission(request, session) for session in sessions):
            needed.add(self.opts.verbose_name)
        for relation in self.opts.related_objects:
            if (other := relation.related_model)._meta.app_label == self.opts.app_label:
                continue
            rows = other._base_manager.using(using).filter(**{f"{relation.field.name}__in": sessions})
            if relation.on_delete in (models.PROTECT, models.RESTRICT):
                protected += [f"{capfirst(other._meta.verbose_name)}: {row}" for row in rows]
            elif relation.on_delete is models.CASCADE:
                theirs = get_deleted_objects(rows, request, self.admin_site)
                listed, counts = listed + theirs[0], counts | theirs[1]
                needed, protected = needed | theirs[2], protected + theirs[3]
        return listed, counts, needed, protected

    def delete_model(self, request: HttpRequest, obj: Session) -> None:
        with suppress(NotFound):
            delete_session(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Session]) -> None:
        for session in queryset:
            self.delete_model(request, session)

    def get_urls(self) -> list[URLPattern]:
        views: dict[str, tuple[str, Any]] = {
            "stop": ("stop/", self.stop_view),
            "export": ("export/<slug:format>/", self.export_view),
            "value": ("parts/<uuid:key>/<slug:name>/", self.value_view),
            "file": ("files/<str:key>/", self.file_view),
        }
        ours = [
            path(f"<int:object_id>/{route}", self.admin_site.admin_view(view), name=f"chatkit_django_session_{name}")
            for name, (route, view) in views.items()
        ]
        return [*ours, *super().get_urls()]

    def _get_session(self, request: HttpRequest, object_id: object) -> Session:
        session: Session | None = self.get_object(request, unquote(str(object_id)))
        if not self.has_view_permission(request, session):
            raise PermissionDenied
        if session is None:
            raise Http404
        return session

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        """Show the transcript."""
        if request.method == "POST":
            raise PermissionDenied
        try:
            session = self._get_session(request, object_id)
        except Http404:
            # Django's own answer: back to the index, with a note.
            return super().change_view(request, object_id)
        at = request.GET.get("at", "")
        page = transcript.get_page(session, request.GET.get("p"), int(at) if re.fullmatch("[0-9]{1,18}", at) else None)
        totals = Run.objects.using(sql.alias()).filter(session=session).aggregate(runs=Count("*"), tokens=TOKENS)
        return self.render(
            request,
            "transcript.html",
            title=str(session),
            session=session,
            metadata=session.metadata and transcript.show(session.metadata),
            totals={name: number(total) for name, total in totals.items()},
            page=page,
            page_numbers=list(page.paginator.get_elided_page_range(page.number)),
            turns=transcript.read_turns(session, list(page)),
            unsent=[] if page.has_next() else transcript.read_unsent(session),
            steers=[] if page.has_next() else transcript.read_steers(session),
            can_stop=session.active_run_id and self.has_stop_permission(request),
            can_delete=self.has_delete_permission(request, session),
            **(extra_context or {}),
        )

    @method_decorator(require_POST)
    def stop_view(self, request: HttpRequest, object_id: int) -> HttpResponse:
        session = self._get_session(request, object_id)
        if not self.has_stop_permission(request):
            raise PermissionDenied
        self.stop(request, self.get_queryset(request).filter(pk=session.pk))
        return HttpResponseRedirect(self.url("session_change", session.pk))

    def export_view(self, request: HttpRequest, object_id: int, format: str) -> HttpResponseBase:
        session = self._get_session(request, object_id)
        if format not in FORMATS:
            raise Http404
        return self._export(request, [session], format)

    def value_view(self, request: HttpRequest, object_id: int, key: object, name: str) -> HttpResponse:
        """Show all of a value that the transcript cuts short."""
        session = self._get_session(request, object_id)
        if name not in transcript.LARGE_FIELDS:
            raise Http404
        part = get_object_or_404(Part.objects.using(sql.alias()), pk=key, message__session=session)
        text = transcript.current_text(session, part) if name == "text" else transcript.as_text(getattr(part, name))
        return HttpResponse(text, "text/plain; charset=utf-8", headers={"X-Content-Type-Options": "nosniff"})

    def file_view(self, request: HttpRequest, object_id: int, key: str) -> HttpResponse:
        # Late, or every management command would load DRF's views and the host's authentication classes.
        from ..api.views.attachments import serve

        files = Attachment.objects.using(sql.alias()).filter(sessions=self._get_session(request, object_id))
        try:
            return serve(get_object_or_404(files.defer("text"), pk=key))
        except (NotFound, ValidationError):
            raise Http404 from None
