from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver

from .session import Session


class Event(models.Model):
    """An entry of a session's log, exactly as clients receive it."""

    pk = models.CompositePrimaryKey("session_id", "number")
    # Not a foreign key: events are written under their session's lock, so its look-up for each would prove nothing.
    session_id = models.BigIntegerField()
    number = models.BigIntegerField()
    run_uid = models.CharField(max_length=128, blank=True)
    type = models.CharField(max_length=16)
    body = models.TextField()
    #: Milliseconds on the database's clock.
    stored_at = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.number} {self.type}"


@receiver(post_delete, sender=Session)
def delete_events(*, instance: Session, using: str, **kwargs: Any) -> None:
    Event.objects.using(using).filter(session_id=instance.pk).delete()
