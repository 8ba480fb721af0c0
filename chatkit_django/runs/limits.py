"""Limits for each account, which hold across processes because they are checked under that account's lock."""

import time
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, cast

from django.db.models import F, Sum
from django.utils import timezone
from pydantic.alias_generators import to_camel

from ..conf import get_settings
from ..exceptions import RateLimited
from ..models import Run, Usage
from ..protocol.values import dumps, first_key, loads
from ..store import sql

if TYPE_CHECKING:
    from ..protocol.shapes import Limits, UsageInfo

MINUTE_MS = 60_000
#: The settings that `GET usage` reports.
LIMITS = (
    "RUNS_PER_MINUTE",
    "MAX_ACTIVE_RUNS",
    "MAX_STREAMS",
    "TOKENS_PER_DAY",
    "STEERS_PER_MINUTE",
    "UPLOADS_PER_MINUTE",
    "FRAMES_PER_MINUTE",
)


def spend(account: str, action: str, per_minute: int | None) -> None:
    """Lock the account's allowance for an action until the transaction ends, and count one use of it."""
    [(key, stored, now)] = sql.execute(
        "INSERT INTO {Allowance} (account, action, recent) VALUES (%s, %s, '[]')"
        " ON CONFLICT (account, action) DO UPDATE SET recent = {Allowance}.recent RETURNING id, recent, {now}",
        account,
        action,
    )
    if per_minute is None:
        return
    recent = _last_minute(stored, now)
    if len(recent) >= per_minute:
        wait = recent[-per_minute] + MINUTE_MS - now if per_minute else MINUTE_MS
        raise RateLimited(f"The limit is {per_minute} {action} a minute.", retry_after=wait / 1000)
    sql.execute("UPDATE {Allowance} SET recent = %s WHERE id = %s", dumps([*recent, now]), key)


def _last_minute(stored: str, now: int) -> list[int]:
    return [moment for moment in loads(stored) if moment > now - MINUTE_MS]


def check_new_run(account: str) -> None:
    """Refuse a run that would pass a limit. Call this in the transaction that accepts it."""
    settings = get_settings()
    if settings.RUNS_PER_MINUTE is not None or settings.MAX_ACTIVE_RUNS is not None:
        spend(account, "runs", settings.RUNS_PER_MINUTE)
    if settings.MAX_ACTIVE_RUNS is not None and active_runs(account) >= settings.MAX_ACTIVE_RUNS:
        raise RateLimited(f"The limit is {settings.MAX_ACTIVE_RUNS} runs at a time.", retry_after=5)
    check_tokens(account)


def check_steer(account: str) -> None:
    if (per_minute := get_settings().STEERS_PER_MINUTE) is not None:
        spend(account, "steers", per_minute)
    check_tokens(account)


def describe(account: str) -> "UsageInfo":
    settings = get_settings()
    limits = {to_camel(name.lower()): value for name in LIMITS if (value := getattr(settings, name)) is not None}
    return {
        "runsLastMinute": runs_last_minute(account),
        "activeRuns": active_runs(account),
        "tokensToday": tokens_today(account),
        "tokensResetAt": int(end_of_day().timestamp() * 1000),
        "limits": cast("Limits", limits),
    }


def check_tokens(account: str) -> None:
    limit = get_settings().TOKENS_PER_DAY
    if limit is not None and tokens_today(account) >= limit:
        wait = end_of_day() - timezone.now()
        raise RateLimited("Today's tokens are used up.", retry_after=wait.total_seconds(), code="quota_exceeded")


def runs_last_minute(account: str) -> int:
    if get_settings().RUNS_PER_MINUTE is None:
        # With no limit the allowance counts nothing. Keys sort by time.
        return Run.objects.using(sql.alias()).filter(pk__gte=first_key(time.time() - 60), account=account).count()
    rows = sql.execute("SELECT recent, {now} FROM {Allowance} WHERE account = %s AND action = 'runs'", account)
    return sum(len(_last_minute(*row)) for row in rows)


def active_runs(account: str) -> int:
    [(count,)] = sql.execute(
        "SELECT COUNT(*) FROM {Run} WHERE account = %s AND finished_at IS NULL AND status <> 'waiting'", account
    )
    return int(count)


def start_of_day() -> datetime:
    # In the site's time zone, not the request's: a user could choose that one.
    now = timezone.now()
    local = now.astimezone(timezone.get_default_timezone()) if timezone.is_aware(now) else now
    return local.replace(hour=0, minute=0, second=0, microsecond=0)


def end_of_day() -> datetime:
    return start_of_day() + timedelta(days=1)


def tokens_today(account: str) -> int:
    today = Usage.objects.using(sql.alias()).filter(account=account, created_at__gte=start_of_day())
    return int(today.aggregate(total=Sum(F("input_tokens") + F("output_tokens"), default=0))["total"])
