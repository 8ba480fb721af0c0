from typing import Any

from django.contrib.auth import get_user_model
from django.db import router

from ..agents import ToolContext
from ..models import Run, Session


def load_users(*keys: Any) -> dict[Any, Any]:
    """Return the active users among these, as the write database has them now."""
    model = get_user_model()
    users = model._default_manager.db_manager(router.db_for_write(model)).filter(pk__in=keys)
    return {user.pk: user for user in users if user.is_active}


def make_context(user: Any, session: Session, run: Run) -> ToolContext:
    return ToolContext(
        user=user,
        scope=session.scope,
        session=session,
        run=run,
        input=run.input,
        context=run.context,
        client_context={} if run.client_context is None else run.client_context,
    )
