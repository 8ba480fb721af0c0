from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ..models import Feedback, Run
from ..protocol.failures import FAILURES
from .base import created_since

# Each has a partial index, which a query uses only if it repeats the index's condition.
UNFINISHED = Q(finished_at=None)
FAILED = ~Q(error_code="")


class ConditionFilter(admin.SimpleListFilter):
    """Offers fixed choices, so that listing them takes no query."""

    #: A label and a condition for each value.
    conditions: dict[str, tuple[Any, Q]]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(value, label) for value, (label, _condition) in self.conditions.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (value := self.value()) is None:
            return queryset
        if value not in self.conditions:
            raise IncorrectLookupParameters
        return queryset.filter(self.conditions[value][1])


class SessionStatusFilter(ConditionFilter):
    title, parameter_name = _("status"), "status"
    conditions = {
        "running": (_("Running"), Q(active_run__isnull=False)),
        "waiting": (_("Waiting"), Q(pk__in=Run.objects.filter(UNFINISHED, status="waiting").values("session"))),
        "completed": (_("Completed, unread"), Q(active_run=None, unread="completed")),
        "error": (_("Error, unread"), Q(active_run=None, unread="error")),
        "idle": (_("Idle"), Q(active_run=None, unread="")),
    }


class TroubleFilter(ConditionFilter):
    title, parameter_name = _("trouble"), "trouble"
    conditions = {
        "failed": (_("A run failed"), Q(pk__in=Run.objects.filter(FAILED).values("session"))),
        "down": (_("Rated down"), Q(pk__in=Feedback.objects.filter(rating="down").values("message__session"))),
    }


class RunStatusFilter(ConditionFilter):
    title, parameter_name = _("status"), "status"
    conditions = {
        "queued": (_("Queued"), UNFINISHED & Q(status="queued")),
        "running": (_("Running"), UNFINISHED & Q(status="running")),
        "waiting": (_("Waiting"), UNFINISHED & Q(status="waiting")),
        "completed": (_("Completed"), Q(status="completed")),
        "failed": (_("Failed"), FAILED),
        "interrupted": (_("Interrupted"), Q(status="interrupted")),
    }


class ErrorCodeFilter(ConditionFilter):
    title, parameter_name = _("error code"), "error_code"
    conditions = {code: (code, FAILED & Q(error_code=code)) for code in sorted(FAILURES)}


class RunDateFilter(admin.DateFieldListFilter):
    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any] | None:
        filtered = super().queryset(request, queryset)
        if filtered is None or not (since := self.date_params.get(self.lookup_kwarg_since)):
            return filtered
        try:
            return filtered.filter(created_since(self.field.to_python(since)))
        except (ValidationError, ValueError, OverflowError) as error:
            raise IncorrectLookupParameters from error
