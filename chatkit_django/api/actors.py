"""Who a request is from."""

import ipaddress
import secrets
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.utils.module_loading import import_string
from rest_framework.request import Request

from ..agents.registry import call_hook
from ..commands.actor import Actor, user_key
from ..conf import get_settings
from ..exceptions import NotAuthenticated, NotFound, Refused
from ..protocol.values import clean

VISITOR_KEY = "_chatkit_visitor"
MAX_SCOPE_CHARACTERS = 255


def is_signed_in(request: Request) -> bool:
    return bool(request.user and request.user.is_authenticated)


def get_scope(request: Request) -> str:
    if not is_signed_in(request):
        if not hasattr(request, "session"):
            raise ImproperlyConfigured("CHATKIT['ALLOW_ANONYMOUS'] needs SessionMiddleware to tell visitors apart.")
        # Not the session's key, which is a secret and changes.
        return f"anonymous:{request.session.setdefault(VISITOR_KEY, secrets.token_hex(16))}"
    if (path := get_settings().SCOPE) is None:
        return user_key(request.user)
    key: Any = call_hook(import_string(path), request)
    if key is None or key is False or key == "" or clean(str(key)) != str(key):
        # Or everyone without a team would share one scope. No database takes a key with a NUL from some header.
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
    account = f"anonymous:{_network(request.META.get('REMOTE_ADDR') or '')}"
    return Actor(user=AnonymousUser(), scope=scope, account=account, context=context)


def _network(address: str) -> str:
    """Return what one subscriber has: an IPv4 address, or a whole /64 of IPv6."""
    with suppress(ValueError):
        parsed = ipaddress.IPv6Address(address)
        return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
    return address[:64]


def get_actor_for(who: Any, *, scope: str | None = None, context: Any = None) -> Actor:
    """Return the actor for the host's own code, which has a request or only a user.

    A request must be in `scope`. For a user alone, naming a scope is the host's word that they belong in it.
    """
    if isinstance(who, HttpRequest | Request):
        request = who if isinstance(who, Request) else _wrap(who, who.user)
        if not (is_signed_in(request) or get_settings().ALLOW_ANONYMOUS):
            raise NotAuthenticated
        actor = get_actor(request)
        if scope is not None and str(scope) != actor.scope:
            raise NotFound("session")
        return actor if context is None else replace(actor, context=clean(context))
    if not who.is_authenticated:
        raise NotAuthenticated("A visitor is known only by their request. Pass that in place of the user.")
    if not who.is_active:
        raise Refused("not_allowed", "This account is not active.")
    return Actor.for_user(who, scope=_guess_scope(who) if scope is None else str(scope), context=clean(context))


def _guess_scope(user: Any) -> str:
    try:
        return get_scope(_wrap(HttpRequest(), user))
    except (AttributeError, LookupError) as error:
        problem = f"{get_settings().SCOPE} needs more of a request than its user."
        raise ImproperlyConfigured(f"{problem} Pass the request in place of the user, or pass scope=.") from error


def _wrap(original: HttpRequest, user: Any) -> Request:
    request = Request(original)
    request.user, request.auth = user, None
    return request
