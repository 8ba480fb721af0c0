"""Who a request is from."""

import secrets
from typing import Any
from uuid import UUID

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string
from rest_framework.request import Request

from ..agents.registry import call_hook
from ..commands.actor import Actor, user_key
from ..conf import get_settings
from ..exceptions import Refused
from ..protocol.values import clean

VISITOR_KEY = "_chatkit_visitor"
MAX_SCOPE_CHARACTERS = 255


def is_signed_in(request: Request) -> bool:
    return bool(request.user and request.user.is_authenticated)


def get_scope(request: Request) -> str:
    if not is_signed_in(request):
        # Not the session's key, which is a secret and changes.
        return f"anonymous:{request.session.setdefault(VISITOR_KEY, secrets.token_hex(16))}"
    if (path := get_settings().SCOPE) is None:
        return user_key(request.user)
    key: Any = call_hook(import_string(path), request)
    if key is None or key == "":
        # Or everyone without a team would share one scope.
        raise Refused("no_scope", "Your account has no access to chat.")
    if not isinstance(key, str | int | UUID) or len(str(key)) > MAX_SCOPE_CHARACTERS:
        raise ImproperlyConfigured(
            f"{path} must return a string of at most {MAX_SCOPE_CHARACTERS} characters, or None."
        )
    return str(key)


def get_actor(request: Request) -> Actor:
    scope, path = get_scope(request), get_settings().CONTEXT
    context = clean(call_hook(import_string(path), request)) if path else None
    if is_signed_in(request):
        return Actor.for_user(request.user, scope=scope, context=context)
    # By address: a visitor can drop a cookie at will.
    account = f"anonymous:{request.META.get('REMOTE_ADDR', '')[:64]}"
    return Actor(user=AnonymousUser(), scope=scope, account=account, context=context)
