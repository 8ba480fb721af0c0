"""Uploading, finding and removing attachments."""

import logging
import unicodedata
from collections.abc import Iterable
from functools import partial
from typing import Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import connections, transaction
from django.db.models import QuerySet

from ..conf import get_settings
from ..exceptions import InvalidInput, NotFound, TooLarge
from ..models import Attachment
from ..protocol.values import clean_text
from ..runs import limits
from ..store import sql
from ..store.files import get_storage
from .actor import Actor
from .inputs import as_key

logger = logging.getLogger("chatkit_django")

MAX_NAME_CHARACTERS = 255
REMOVAL_BATCH = 500


def upload(actor: Actor, file: "File[Any]") -> Attachment:
    """Read and store a file. It is private to the actor's scope, and belongs to no session until it is sent."""
    from .reading import read  # Late, so that a site without uploads does not load the detector.

    settings = get_settings()
    if file.size > settings.MAX_ATTACHMENT_BYTES:
        raise TooLarge("file", settings.MAX_ATTACHMENT_BYTES)
    content = b"".join(chunk.encode() if isinstance(chunk, str) else chunk for chunk in file.chunks())
    if not content:
        raise InvalidInput("file", "empty")
    # Committed first, since a file that is refused takes as much work as any other.
    with sql.writing():
        limits.spend(actor.account, "uploads", settings.UPLOADS_PER_MINUTE)
    if not (connection := connections[sql.alias()]).in_atomic_block:
        connection.close_if_unusable_or_obsolete()  # Reading may take seconds, and a pool has few connections.
    name = _clean_name(file.name or "")
    reading = read(content, name)
    attachment = Attachment(
        scope=actor.scope,
        user_id=actor.user.pk,
        name=name,
        media_type=reading.media_type,
        size=len(content),
        text=reading.text,
    )
    # Nothing of the user's goes into a path. The key's end is its random part.
    path, storage = f"{attachment.pk.hex[-2:]}/{attachment.pk.hex}", get_storage()
    try:
        attachment.path = storage.save(path, ContentFile(content))
        if reading.image == content:
            attachment.image_path = attachment.path
        elif reading.image:
            attachment.image_path = storage.save(f"{path}-model", ContentFile(reading.image))
        attachment.save(force_insert=True, using=sql.alias())
    except BaseException:
        _delete_files([attachment.path, attachment.image_path])
        raise
    return attachment


def _clean_name(name: str) -> str:
    # Control characters would break a header, and those that change direction can disguise an extension.
    hidden = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI", "B")
    name = "".join(
        character
        for character in name.replace("\\", "/").rpartition("/")[2]
        if unicodedata.category(character) != "Cc" and unicodedata.bidirectional(character) not in hidden
    )
    return clean_text(name).strip()[-MAX_NAME_CHARACTERS:] or "file"


def get_attachment(scope: str, id: str) -> Attachment:
    visible = Attachment.objects.using(sql.alias()).filter(scope=scope).defer("text")
    if (key := as_key(id)) and (attachment := visible.filter(pk=key).first()):
        return attachment
    raise NotFound("attachment")


def remove_unattached(attachments: QuerySet[Attachment]) -> int:
    """Remove those of the attachments that no session has, and return how many. Their files go after the commit."""
    rows, removed = Attachment.objects.using(sql.alias()), 0
    remaining = candidates = attachments.using(sql.alias()).order_by("pk").values_list("pk", flat=True)
    while keys := list(remaining[:REMOVAL_BATCH]):
        with sql.writing():
            # Locked first and checked second, so that the check sees a send or another deletion that was in flight.
            list(rows.filter(pk__in=keys).order_by("pk").select_for_update().values_list("pk"))
            unattached = list(rows.filter(pk__in=keys, sessions=None).values_list("pk", "path", "image_path"))
            rows.filter(pk__in=[key for key, *_ in unattached]).only("pk").delete()
            paths = [path for _, *each in unattached for path in each]
            transaction.on_commit(partial(_delete_files, paths), sql.alias())
        removed += len(unattached)
        remaining = candidates.filter(pk__gt=keys[-1])
    return removed


def _delete_files(paths: Iterable[str]) -> None:
    for path in set(filter(None, paths)):
        try:
            get_storage().delete(path)
        except Exception:
            logger.exception("Could not delete %s from the attachments' storage.", path)
