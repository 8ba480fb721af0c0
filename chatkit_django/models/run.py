from django.conf import settings
from django.db import models
from django.utils import timezone

from ..protocol.events import TERMINAL
from ..protocol.shapes import Phase, RunOrigin, RunStatus
from ..protocol.values import new_key
from .fields import ExactJSONField, choices_of
from .session import Session


class Run(models.Model):
    """One execution of the agent, from a user's input to exactly one terminal event."""

    id = models.UUIDField(primary_key=True, default=new_key)
    uid = models.CharField("public id", max_length=128)
    session = models.ForeignKey(Session, models.CASCADE, related_name="runs", db_index=False)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="chatkit_runs"
    )
    #: Whose limits this run counts against.
    account = models.CharField(max_length=255)
    origin = models.CharField(max_length=10, choices=choices_of(RunOrigin))
    status = models.CharField(max_length=11, choices=choices_of(RunStatus), default="queued")
    phase = models.CharField(max_length=9, choices=choices_of(Phase), default="queued")
    superseded = models.BooleanField(default=False)

    input = ExactJSONField()
    message_uid = models.CharField(max_length=128)
    #: The message that an edit or a regenerate was aimed at.
    target_uid = models.CharField(max_length=128, blank=True)
    context = ExactJSONField(null=True, blank=True)
    client_context = ExactJSONField(null=True, blank=True)
    client_tools = ExactJSONField(null=True, blank=True)
    #: The span of the request that sent it, when tracing is on.
    traceparent = models.CharField(max_length=55, blank=True, editable=False)

    #: Where its turn begins among the session's messages; null while it is queued.
    position = models.BigIntegerField(null=True, blank=True)
    first_event_id = models.BigIntegerField(default=0)
    last_event_id = models.BigIntegerField(null=True, blank=True)

    #: The assistant message that is streaming, or whose calls are not all settled.
    open_message = models.ForeignKey(
        "Message", models.DO_NOTHING, null=True, blank=True, related_name="+", db_constraint=False, db_index=False
    )
    #: The estimated size of the model request in flight; null when there is none.
    request_tokens = models.IntegerField(null=True, blank=True)
    work_items = ExactJSONField(default=list, blank=True)
    pending_steers = models.IntegerField(default=0)
    sources = models.IntegerField(default=0)
    steps = models.IntegerField(default=0)
    #: Time spent on workers, which leaves out waiting.
    elapsed_ms = models.BigIntegerField(default=0)
    #: Owners lost since the run last made progress.
    crashes = models.IntegerField(default=0)

    error_code = models.CharField(max_length=64, blank=True)
    interrupt_reason = models.CharField(max_length=32, blank=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cached_tokens = models.BigIntegerField(default=0)
    usage_estimated = models.BooleanField(default=False)

    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    first_token_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["session", "uid"], condition=models.Q(superseded=False), name="chatkit_run_uid"
            )
        ]
        indexes = [
            models.Index(fields=["session", "position"], name="chatkit_run_position"),
            models.Index(fields=["account"], condition=models.Q(finished_at=None), name="chatkit_run_unfinished"),
            # For the admin. Only a failure writes to it.
            models.Index(fields=["error_code", "id"], condition=~models.Q(error_code=""), name="chatkit_run_failed"),
        ]

    def __str__(self) -> str:
        return self.uid

    @property
    def is_finished(self) -> bool:
        return self.status in TERMINAL


class Steer(models.Model):
    """Input added to a run in progress. It becomes a message when the model takes it."""

    id = models.UUIDField(primary_key=True, default=new_key)
    run = models.ForeignKey(Run, models.CASCADE, related_name="steers")
    number = models.IntegerField()
    message_uid = models.CharField(max_length=128)
    input = ExactJSONField()
    taken = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.message_uid
