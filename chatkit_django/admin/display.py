"""Values as the admin's pages write them."""

from datetime import datetime, timedelta

from django.utils.formats import date_format, number_format
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timezone import is_aware, localtime

TONES = {
    "good": ("completed", "ok", "up"),
    "bad": ("failed", "error", "denied", "down"),
    "busy": ("queued", "running", "streaming", "pending"),
    "waiting": ("waiting", "awaiting-approval", "awaiting-result"),
}


def badge(state: str) -> SafeString:
    tone = next((tone for tone, states in TONES.items() if state in states), "plain")
    return format_html('<span class="chatkit-badge chatkit-{}">{}</span>', tone, state)


def number(value: int) -> str:
    return number_format(value, use_l10n=True, force_grouping=True)


def moment(value: datetime) -> str:
    """Return a time in the reader's zone, short enough for a column and exact enough to find in a log."""
    return date_format(localtime(value) if is_aware(value) else value, "Y-m-d H:i:s")


def duration(length: timedelta) -> str:
    seconds = max(0.0, length.total_seconds())
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{number_format(round(seconds, 1), 1)} s"


def between(start: datetime | None, end: datetime | None) -> str | None:
    return duration(end - start) if start and end else None
