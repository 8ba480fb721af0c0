"""The overview's numbers. Each takes one query, whose cost follows the period and not the age of the site."""

import math
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import Aggregate, Count, DurationField, F, Q, QuerySet, Sum
from django.db.models.functions import TruncDate

from ..models import Feedback, Run, Usage
from ..store import sql
from .base import created_since
from .filters import FAILED, UNFINISHED

TOP = 10

Days = dict[date, dict[str, Any]]


class Percentile(Aggregate):
    """The smallest duration that a fraction of them all do not exceed."""

    template = "PERCENTILE_DISC(%(fraction)s) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = DurationField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        connection.ensure_connection()
        connection.connection.create_aggregate("chatkit_percentile", 2, _SqlitePercentile)
        return self.as_sql(compiler, connection, template="chatkit_percentile(%(expressions)s, %(fraction)s)")


class _SqlitePercentile(list[int]):
    def step(self, value: int | None, fraction: float) -> None:
        self.fraction = fraction
        if value is not None:
            self.append(value)

    def finalize(self) -> int | None:
        return sorted(self)[math.ceil(len(self) * self.fraction) - 1] if self else None


def _per_day(rows: QuerySet[Any], **figures: Any) -> Days:
    return {row["day"]: row for row in rows.values(day=TruncDate("created_at")).annotate(**figures)}


def _runs(since: datetime) -> QuerySet[Run]:
    # A fork's copies of runs have no account.
    return Run.objects.filter(created_since(since)).exclude(account="")


def runs_per_day(since: datetime) -> Days:
    wait = F("first_token_at") - F("started_at")
    return _per_day(
        _runs(since),
        runs=Count("*"),
        failed=Count("status", filter=Q(status="failed")),
        median=Percentile(wait, fraction=0.5),
        slow=Percentile(wait, fraction=0.95),
    )


def tokens_per_day(since: datetime) -> Days:
    return _per_day(Usage.objects.filter(created_since(since)), input=Sum("input_tokens"), output=Sum("output_tokens"))


def feedback_per_day(since: datetime) -> Days:
    counts = {rating: Count("rating", filter=Q(rating=rating)) for rating in Feedback.Rating.values}
    return _per_day(Feedback.objects.filter(created_at__gte=since), **counts)


def top_errors(since: datetime) -> list[tuple[str, int]]:
    counted = _runs(since).filter(FAILED).values_list("error_code").annotate(count=Count("*"))
    return list(counted.order_by("-count", "error_code")[:TOP])


def top_accounts(since: datetime) -> list[tuple[str, Any, int]]:
    """Return the accounts that used most tokens, each with its user if it still has one."""
    usage = Usage.objects.filter(created_since(since)).values_list("account")
    top = list(usage.annotate(tokens=Sum(F("input_tokens") + F("output_tokens"))).order_by("-tokens", "account")[:TOP])
    model, keys = get_user_model(), {}
    for account, _ in top:
        if account.startswith("user:"):
            with suppress(ValidationError):
                keys[account] = model._meta.pk.to_python(account.removeprefix("user:"))
    users = model._default_manager.in_bulk(keys.values())
    return [(account, users.get(keys.get(account)), tokens) for account, tokens in top]


def queue() -> tuple[Counter[str], timedelta | None]:
    """Count unfinished runs as "ready", "executing", "waiting" or "queued", and say how long one has been ready."""
    statuses = Run.objects.using(sql.alias()).filter(UNFINISHED).values_list("status").annotate(Count("status"))
    counts = Counter(dict(statuses))
    [(ready, waited)] = sql.execute(
        "SELECT COUNT(*), {now} - MIN(COALESCE(lease_until, ready_since)) FROM {Session}"
        " WHERE due IS NOT NULL AND COALESCE(lease_until, 0) < {now}"
    )
    counts["ready"], counts["executing"] = ready, max(0, counts["running"] - ready)
    return counts, timedelta(milliseconds=waited) if ready else None
