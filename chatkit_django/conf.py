"""The `CHATKIT` setting: typed defaults, read at the time of use."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Literal

from django.conf import settings
from django.core.signals import setting_changed
from django.dispatch import receiver


@dataclass(frozen=True, kw_only=True)
class Settings:
    AGENTS: Sequence[str] = ()
    EXECUTOR: str = "embedded"
    CELERY_QUEUE: str = "chatkit"

    SCOPE: str | None = None
    CONTEXT: str | None = None
    ALLOW_ANONYMOUS: bool = False
    ACCESS_CHECK_SECONDS: float = 40

    LEASE_SECONDS: float = 20
    SHUTDOWN_GRACE_SECONDS: float = 20
    QUEUE_TIMEOUT_SECONDS: float = 300
    KEEPALIVE_SECONDS: float = 15
    EVENT_RETENTION_SECONDS: float = 86400
    SESSION_RETENTION_SECONDS: float | None = None

    MAX_STEPS: int = 50
    RUN_TIMEOUT_SECONDS: float = 1800
    TOOL_TIMEOUT_SECONDS: float = 120
    MODEL_TIMEOUT_SECONDS: float = 120

    RUNS_PER_MINUTE: int | None = 60
    MAX_ACTIVE_RUNS: int | None = 20
    MAX_STREAMS: int | None = 50
    TOKENS_PER_DAY: int | None = None
    STEERS_PER_MINUTE: int | None = 60
    FRAMES_PER_MINUTE: int | None = 3000

    UPLOADS_PER_MINUTE: int | None = 30
    MAX_ATTACHMENT_BYTES: int = 20_000_000
    ATTACHMENT_ENCODINGS: Sequence[str] = ("cp1252", "gb18030", "big5", "cp932", "cp949")

    AUTO_TITLE: Literal["excerpt", "model"] | None = "excerpt"
    LOG_ERROR_TEXT: bool | None = None


@cache
def get_settings() -> Settings:
    given = getattr(settings, "CHATKIT", {})
    # Unknown keys are for the system check to report, with a hint.
    return Settings(**{field.name: given[field.name] for field in fields(Settings) if field.name in given})


@receiver(setting_changed)
def reload_settings(*, setting: str, **kwargs: Any) -> None:
    if setting == "CHATKIT":
        get_settings.cache_clear()
