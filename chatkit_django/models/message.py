from django.conf import settings
from django.db import models
from django.utils import timezone

from ..protocol.shapes import CallState, Role
from ..protocol.values import new_key
from .fields import ExactJSONField, choices_of
from .run import Run
from .session import Session


class Message(models.Model):
    """One input, or one model response."""

    id = models.UUIDField(primary_key=True, default=new_key)
    uid = models.CharField("public id", max_length=128)
    session = models.ForeignKey(Session, models.CASCADE, related_name="messages", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, null=True, blank=True, related_name="messages")
    role = models.CharField(max_length=9, choices=choices_of(Role))
    #: The id of the event that added it.
    position = models.BigIntegerField()
    opens_turn = models.BooleanField(default=False)
    metadata = ExactJSONField(null=True, blank=True)
    #: About how many bytes its parts hold, so that a read can be bounded before it is made.
    size = models.BigIntegerField(default=0)
    superseded = models.BooleanField(default=False)
    #: The provider refused a request that added this message, so later requests carry a placeholder.
    withheld = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["session", "uid"], condition=models.Q(superseded=False), name="chatkit_message_uid"
            )
        ]
        indexes = [models.Index(fields=["session", "superseded", "position"], name="chatkit_message_position")]

    def __str__(self) -> str:
        return self.uid


class Part(models.Model):
    """A piece of a message: text, reasoning, a tool call, an attached file or data."""

    class Type(models.TextChoices):
        TEXT = "text"
        REASONING = "reasoning"
        TOOL_CALL = "tool-call"
        MEDIA = "media"
        DATA = "data"

    AWAITING = ("awaiting-approval", "awaiting-result")
    SETTLED = ("ok", "error", "denied", "cancelled")

    id = models.UUIDField(primary_key=True, default=new_key)
    #: For a tool call, this is its toolCallId too.
    uid = models.CharField("public id", max_length=128)
    message = models.ForeignKey(Message, models.CASCADE, related_name="parts", db_index=False)
    position = models.IntegerField(default=0)
    type = models.CharField(max_length=9, choices=Type)
    size = models.BigIntegerField(default=0)

    text = models.TextField(blank=True)
    search_text = models.TextField(blank=True, editable=False)
    #: While the part streams, the rest of its text is in the deltas after this event.
    open_after = models.BigIntegerField(null=True, blank=True)

    kind = models.CharField(max_length=128, blank=True)
    #: A data part's data, or a media part's description of its attachment.
    data = ExactJSONField(null=True, blank=True)

    tool_name = models.CharField(max_length=128, blank=True)
    provider_call_id = models.TextField(blank=True)
    state = models.CharField(max_length=17, choices=choices_of(CallState), blank=True)
    #: What clients see of the call: "name", "args" or "all".
    show = models.CharField(max_length=4, blank=True)
    runs_on_client = models.BooleanField(default=False)
    args = ExactJSONField(null=True, blank=True)
    result = ExactJSONField(null=True, blank=True)
    error = models.TextField(blank=True)
    approved = models.BooleanField(null=True, blank=True)
    reason = models.TextField(blank=True)
    answered_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+", db_index=False
    )
    answered_at = models.DateTimeField(null=True, blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["message", "position"], name="chatkit_part_position"),
            models.Index(
                fields=["answered_by"], condition=models.Q(answered_by__isnull=False), name="chatkit_part_answerer"
            ),
        ]

    def __str__(self) -> str:
        return self.uid
