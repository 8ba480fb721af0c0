from django.conf import settings
from django.db import models
from django.utils import timezone

from ..protocol.values import new_key
from .session import Session


class Attachment(models.Model):
    """An uploaded file, private to its scope."""

    id = models.UUIDField(primary_key=True, default=new_key)
    scope = models.CharField(max_length=255)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="chatkit_attachments"
    )
    #: The sessions that were sent this file. It is removed with the last of them.
    sessions = models.ManyToManyField(Session, related_name="attachments", blank=True)
    #: Its name in the storage.
    path = models.CharField(max_length=255)
    #: For an image, the name of what the model gets: the same file, or a smaller copy.
    image_path = models.CharField(max_length=255, blank=True)
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=128)
    size = models.BigIntegerField()
    #: What the model reads, unless the file is an image.
    text = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name
