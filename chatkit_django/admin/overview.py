from datetime import date, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from ..models import Overview
from . import figures
from .base import ReadOnlyAdmin
from .charts import Chart, Series, percent
from .display import duration, number

#: In days. The first is the default.
PERIODS = ("7", "14", "30")


@admin.register(Overview)
class OverviewAdmin(ReadOnlyAdmin):
    pages = ("changelist",)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        period = request.GET["days"] if request.GET.get("days") in PERIODS else PERIODS[0]
        zone = timezone.get_current_timezone() if settings.USE_TZ else None
        days = [datetime.now(zone).date() - timedelta(ago) for ago in reversed(range(int(period)))]
        since = datetime.combine(days[0], time.min, zone)
        counts, longest_wait = figures.queue()
        accounts, errors = figures.top_accounts(since), figures.top_errors(since)
        return self.render(
            request,
            "overview.html",
            title=_("Chat overview"),
            periods=PERIODS,
            period=period,
            since=str(since),
            queue={name: number(counts[name]) for name in ("ready", "executing", "waiting", "queued")},
            longest_wait=longest_wait is not None and duration(longest_wait),
            charts=_charts(days, since),
            accounts=[(name, user, number(tokens), _share(tokens, accounts[0][2])) for name, user, tokens in accounts],
            errors=[(code, number(count), _share(count, errors[0][1])) for code, count in errors],
            **(extra_context or {}),
        )


def _share(value: int, most: int) -> str:
    return percent(100 * value / (most or 1))


def _charts(days: list[date], since: datetime) -> list[Chart]:
    runs, tokens = figures.runs_per_day(since), figures.tokens_per_day(since)
    feedback = figures.feedback_per_day(since)

    def counts(label: str, tone: str, rows: figures.Days, name: str) -> Series:
        return Series(label, tone, {day: rows[day][name] if day in rows else 0 for day in days})

    def waits(label: str, tone: str, name: str) -> Series:
        found = {day: row[name] / timedelta(milliseconds=1) for day, row in runs.items() if row[name] is not None}
        return Series(label, tone, found)

    return [
        Chart(_("Runs"), days, [counts(_("Runs"), "main", runs, "runs")]),
        Chart(_("Failures"), days, [counts(_("Failed runs"), "bad", runs, "failed")]),
        Chart(
            _("Time to first token"),
            days,
            [waits(_("Median"), "main", "median"), waits(_("95th percentile"), "light", "slow")],
            overlap=True,
            write=lambda milliseconds: duration(timedelta(milliseconds=milliseconds)),
        ),
        Chart(
            _("Tokens"),
            days,
            [counts(_("Input"), "main", tokens, "input"), counts(_("Output"), "light", tokens, "output")],
        ),
        Chart(
            _("Feedback"), days, [counts(_("Up"), "good", feedback, "up"), counts(_("Down"), "bad", feedback, "down")]
        ),
    ]
