"""Removing old sessions, and uploads that were never sent. Each function gives the size of each batch."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from ..conf import get_settings
from ..exceptions import NotFound
from ..models import Attachment, Session
from ..store import sql
from ..store.log import locked
from .attachments import remove_unattached
from .sessions import delete_session

BATCH = 200
#: Long enough for a draft that is left overnight.
UPLOAD_RETENTION = timedelta(days=1)


def get_session_cutoff() -> datetime | None:
    seconds = get_settings().SESSION_RETENTION_SECONDS
    return None if seconds is None else timezone.now() - timedelta(seconds=seconds)


def old_sessions(cutoff: datetime) -> QuerySet[Session]:
    # A run that is executing keeps its session. One that waits for a person does not.
    return Session.objects.using(sql.alias()).filter(updated_at__lt=cutoff, due=None)


def prune_sessions(cutoff: datetime) -> Iterator[int]:
    after = 0
    while batch := list(old_sessions(cutoff).filter(pk__gt=after).only("pk").order_by("pk")[:BATCH]):
        yield sum(_delete_if_old(session, cutoff) for session in batch)
        after = batch[-1].pk


def _delete_if_old(session: Session, cutoff: datetime) -> bool:
    with suppress(NotFound), sql.writing():
        # Checked again under the lock, which lasts to the end of the transaction: a message may just have come.
        with locked(session.pk):
            is_old = old_sessions(cutoff).filter(pk=session.pk).exists()
        if is_old:
            delete_session(session)
        return is_old
    return False


def unsent_uploads() -> QuerySet[Attachment]:
    return Attachment.objects.using(sql.alias()).filter(sessions=None, created_at__lt=timezone.now() - UPLOAD_RETENTION)


def prune_uploads() -> Iterator[int]:
    remaining = keys = unsent_uploads().order_by("pk").values_list("pk", flat=True)
    while batch := list(remaining[:BATCH]):
        yield remove_unattached(Attachment.objects.filter(pk__in=batch))
        remaining = keys.filter(pk__gt=batch[-1])
