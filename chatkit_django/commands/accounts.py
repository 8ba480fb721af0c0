"""What becomes of a user's chats when the user is deleted."""

import re
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db.models import Q
from django.db.models.signals import pre_delete

from ..exceptions import NotFound
from ..models import Allowance, Attachment, Run, Session
from ..runs import lifecycle
from ..store import sql
from ..store.log import locked
from .actor import user_key
from .attachments import remove_unattached
from .sessions import delete_session


def watch_deletions() -> None:
    # A receiver also makes queryset deletes load their users. A proxy sends the signal under its own name.
    for model in apps.get_models():
        if model._meta.concrete_model is get_user_model()._meta.concrete_model:
            pre_delete.connect(forget_user, model)


def forget_user(*, instance: Any, **kwargs: Any) -> None:
    """Remove a user's own sessions and files, and stop their runs in shared ones. It commits with the deletion."""
    using, account = sql.alias(), user_key(instance)
    sessions, attachments = Session.objects.using(using), Attachment.objects.using(using)
    used = {
        scope
        for rows in (sessions, attachments)
        for scope in rows.filter(user=instance.pk).values_list("scope", flat=True).distinct()
    }
    own = {account, *(scope for scope in used if is_private(scope, account))}
    for session in sessions.filter(scope__in=own).only("pk").order_by("pk"):
        with suppress(NotFound):
            delete_session(session)
    unfinished = Run.objects.using(using).filter(account=account, finished_at=None)
    for key in sorted(set(unfinished.values_list("session_id", flat=True))):
        with suppress(NotFound), locked(key) as log:
            # The queued ones first, or ending the active run would start them.
            for run in [*lifecycle.queued_runs(log), *filter(None, [log.run])]:
                if run.account == account:
                    lifecycle.interrupt(log, run, "deleted")
    remove_unattached(attachments.filter(Q(user=instance.pk) | Q(scope__in=own)))
    Allowance.objects.using(using).filter(account=account).delete()


def is_private(scope: str, account: str) -> bool:
    """Say whether a scope is one user's, as "user:7" and "tenant:3:user:7" are. In doubt it is shared, and stays."""
    return scope.count("user:") == 1 and re.search(rf"(?<![\w-]){re.escape(account)}\Z", scope) is not None
