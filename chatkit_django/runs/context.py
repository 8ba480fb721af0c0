import copy
from typing import Any

from django.contrib.auth import get_user_model
from django.db import router

from ..agents import ToolContext
from ..models import Run, Session

#: The fields of a session that change only under its lock.
LOG_FIELDS = (
    *("last_event_id", "log_floor", "revision", "active_run_id", "queue_length", "unread"),
    *("epoch", "writes", "ready_since", "lease_until", "due"),
)


def load_users(*keys: Any) -> dict[Any, Any]:
    """Return the active users among these, as the write database has them now."""
    model = get_user_model()
    users = model._default_manager.db_manager(router.db_for_write(model)).filter(pk__in=keys)
    return {user.pk: user for user in users if user.is_active}


def make_context(user: Any, session: Session, run: Run) -> ToolContext:
    return ToolContext(
        user=user,
        scope=session.scope,
        session=_without_log(session),
        run=run,
        input=run.input,
        context=run.context,
        client_context={} if run.client_context is None else run.client_context,
    )


def _without_log(session: Session) -> Session:
    """Return a copy with the log's fields deferred, so that a host's `save()` cannot put old values back in them."""
    session = copy.copy(session)
    for name in LOG_FIELDS:
        vars(session).pop(name, None)
    return session
