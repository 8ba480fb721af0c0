from django.conf import settings
from django.db import models
from django.utils import timezone

from .fields import ExactJSONField, searchable


class Session(models.Model):
    """A conversation. Its row is the lock under which its log grows."""

    class TitleSource(models.TextChoices):
        EXCERPT = "excerpt"
        MODEL = "model"
        USER = "user"

    uid = models.CharField("public id", max_length=128)
    scope = models.CharField(max_length=255)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="chatkit_sessions"
    )
    agent = models.CharField(max_length=128)
    title = models.CharField(max_length=500, blank=True)
    title_source = models.CharField(max_length=8, choices=TitleSource, blank=True)
    search_title = models.TextField(blank=True, editable=False)
    metadata = ExactJSONField(null=True, blank=True)
    pinned = models.BooleanField(default=False)
    archived = models.BooleanField(default=False)
    #: "completed" or "error" from the end of a run until someone reads it.
    unread = models.CharField(max_length=9, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    last_event_id = models.BigIntegerField(default=0)
    #: A cursor below this is answered with `reset`.
    log_floor = models.BigIntegerField(default=0)
    #: Rises with each transaction that may change rows, so that a reader can tell that its snapshot is whole.
    revision = models.BigIntegerField(default=0)

    active_run = models.ForeignKey(
        "Run", models.DO_NOTHING, null=True, blank=True, related_name="+", db_constraint=False, db_index=False
    )
    queue_length = models.IntegerField(default=0)

    #: Rises whenever the active run changes hands. A worker writes only under the epoch that it claimed.
    epoch = models.BigIntegerField(default=0)
    #: How many of the owner's writes are stored, so that a retry after an unanswered commit repeats none.
    writes = models.BigIntegerField(default=0)
    # These three are milliseconds on the database's clock.
    ready_since = models.BigIntegerField(null=True, blank=True)
    lease_until = models.BigIntegerField(null=True, blank=True)
    #: When the sweeper next looks at the active run; null unless that run needs a worker.
    due = models.BigIntegerField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "uid"], name="chatkit_session_uid")]
        indexes = [
            models.Index(fields=["scope", "archived", "-pinned", "-updated_at", "-id"], name="chatkit_session_list"),
            models.Index(fields=["due"], condition=models.Q(due__isnull=False), name="chatkit_session_due"),
        ]

    def __str__(self) -> str:
        return self.title or self.uid

    def set_title(self, title: str, source: str) -> None:
        self.title, self.title_source, self.search_title = title, source, searchable(title)


class Tombstone(models.Model):
    """Where a deleted session's log ended. A new session with its id counts on from there, so old cursors reset."""

    digest = models.UUIDField(primary_key=True)
    last_event_id = models.BigIntegerField()

    def __str__(self) -> str:
        return str(self.digest)
