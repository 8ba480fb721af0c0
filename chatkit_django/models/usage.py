from django.db import models
from django.utils import timezone

from ..protocol.values import new_key
from .fields import ExactJSONField


class Usage(models.Model):
    """The tokens of one model request. It refers to no session, so that deleting one refunds nothing."""

    id = models.UUIDField(primary_key=True, default=new_key)
    account = models.CharField(max_length=255)
    agent = models.CharField(max_length=128)
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    estimated = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "usage"
        indexes = [models.Index(fields=["account", "created_at"], name="chatkit_usage_account")]

    def __str__(self) -> str:
        return f"{self.account}: {self.input_tokens + self.output_tokens}"


class Overview(Usage):
    """Gives the admin's overview page its place in the menu and its permission."""

    class Meta:
        proxy = True
        verbose_name_plural = "overview"
        default_permissions = ("view",)


class Allowance(models.Model):
    """What an account did in the last minute. Its row is the lock under which that account's limits are checked."""

    account = models.CharField(max_length=255)
    action = models.CharField(max_length=16)
    #: Milliseconds on the database's clock, oldest first.
    recent = ExactJSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "action"], name="chatkit_allowance_once")]

    def __str__(self) -> str:
        return f"{self.account}: {self.action}"
