"""Attachments as the model gets them."""

from typing import Any

from ..models import Attachment
from ..store import sql

IMAGE_TOKENS = 1600


def describe_media(media: dict[str, Any]) -> str | dict[str, Any]:
    """Return a media part as text, or as a Chat Completions content block."""
    for attachment in sql.select(Attachment, "id = %s", media["attachmentId"]):
        return f"[Attached file: {attachment.name}]\n{attachment.text}"
    return f"[The attached file {media['name']} is no longer available.]"
