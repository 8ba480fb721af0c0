from django.conf import settings
from django.db import models
from django.utils import timezone

from .message import Message


class Feedback(models.Model):
    """One person's rating of a message."""

    class Rating(models.TextChoices):
        UP = "up"
        DOWN = "down"

    message = models.ForeignKey(Message, models.CASCADE, related_name="feedback", db_index=False)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="chatkit_feedback"
    )
    rating = models.CharField(max_length=4, choices=Rating)
    comment = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "feedback"
        constraints = [models.UniqueConstraint(fields=["message", "user"], name="chatkit_feedback_once")]

    def __str__(self) -> str:
        return self.rating
