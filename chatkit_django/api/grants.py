"""A request's right to its scope, kept for as long as its stream or socket is open, and checked again now and then."""

import asyncio
import base64
import copy
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import Any, Self

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser
from django.db import models, router
from django.http import HttpRequest, QueryDict
from django.utils import timezone
from django.utils.crypto import salted_hmac
from rest_framework.authentication import SessionAuthentication
from rest_framework.request import Request

from ..bus.loop import PerProcess, background
from ..commands.actor import Actor
from ..conf import get_settings
from ..exceptions import NotAuthenticated
from ..protocol.values import clean, dumps, loads
from ..runs.context import load_users
from ..store import sql, threads
from .actors import get_scope

logger = logging.getLogger("chatkit_django")

TICKET_SECONDS = 60
CHECK_BATCH = 500
#: The part of a request that a ticket keeps for the SCOPE function.
KEPT_META = ("HTTP_HOST", "HTTP_X_", "SERVER_NAME", "SERVER_PORT", "QUERY_STRING")


@dataclass(frozen=True, kw_only=True, eq=False, slots=True)
class Grant:
    user_key: str | None
    scope: str
    account: str
    context: Any
    #: Changes with the user's password.
    password_digest: str
    #: The Django session, or the stored token as (model, key), with which the request was authenticated.
    session_key: str | None
    token: tuple[str, str] | None
    #: When a self-contained token, such as a JWT, expires.
    expires_at: float | None
    #: These two are for the SCOPE function, which is asked again.
    meta: dict[str, str]
    claims: dict[str, Any] | None
    #: Set if that function cannot be asked again. The grant then ends at this time, and the client gets a new one.
    scope_trusted_until: float | None = None
    request: Request | None = field(default=None, repr=False)

    @classmethod
    def of(cls, request: Request, actor: Actor) -> Self:
        auth: Any = request.auth
        by_cookie = isinstance(request.successful_authenticator, SessionAuthentication | None)
        claims = getattr(auth, "payload", auth)
        meta = request.META.items() if get_settings().SCOPE else ()
        return cls(
            user_key=None if actor.user.pk is None else str(actor.user.pk),
            scope=actor.scope,
            account=actor.account,
            context=actor.context,
            password_digest=_password_digest(actor.user),
            session_key=getattr(getattr(request, "session", None), "session_key", None) if by_cookie else None,
            token=(auth._meta.label, str(auth.pk)) if isinstance(auth, models.Model) else None,
            expires_at=claims.get("exp") if isinstance(claims, dict) else None,
            meta={name: str(value) for name, value in meta if name.startswith(KEPT_META)},
            claims=claims if isinstance(claims, dict) and get_settings().SCOPE else None,
            request=request,
        )

    def to_ticket(self) -> str:
        grant = replace(self, request=None)
        # The function may need what a middleware adds, which a ticket cannot keep.
        if self.request and not _keeps_scope(grant, self.request.user):
            grant = replace(grant, scope_trusted_until=time.time() + TICKET_SECONDS)
        # Encrypted as well as signed: scripts must not learn the session's key, nor the trusted context.
        state = {each.name: getattr(grant, each.name) for each in fields(self) if each.name != "request"}
        return _cipher().encrypt(dumps(clean(state)).encode()).decode()

    @classmethod
    def from_ticket(cls, ticket: object) -> Self:
        try:
            return cls(**loads(_cipher().decrypt(str(ticket).encode(), ttl=TICKET_SECONDS)))
        except InvalidToken:
            raise NotAuthenticated("The ticket is wrong or has expired.") from None

    def get_actor(self) -> Actor:
        """Return the actor as of now, or raise if the grant no longer holds."""
        if (user := verify([self]).get(self)) is None:
            raise NotAuthenticated
        return Actor(user=user, scope=self.scope, account=self.account, context=self.context)


def _cipher() -> MultiFernet:
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    keys = (salted_hmac("chatkit_django.ticket", "", secret, algorithm="sha256").digest() for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


def _password_digest(user: Any) -> str:
    return user.get_session_auth_hash() if hasattr(user, "get_session_auth_hash") else ""


def verify(grants: Collection[Grant]) -> dict[Grant, Any]:
    """Return the grants that still hold, each with its user. The number of queries does not grow with the grants."""
    to_key = get_user_model()._meta.pk.to_python
    users = load_users(*{to_key(grant.user_key) for grant in grants if grant.user_key})
    sessions = _live_sessions({grant.session_key for grant in grants if grant.session_key})
    tokens = _live_tokens(grant.token for grant in grants if grant.token)
    holding = {}
    for grant in grants:
        user = users.get(to_key(grant.user_key)) if grant.user_key else AnonymousUser()
        if (
            user is not None
            and _password_digest(user) == grant.password_digest
            and (grant.session_key is None or grant.session_key in sessions)
            and (grant.token is None or tuple(grant.token) in tokens)
            and (grant.expires_at is None or grant.expires_at > time.time())
            and _keeps_scope(grant, user)
        ):
            holding[grant] = user
    return holding


def _session_store() -> Any:
    return import_module(settings.SESSION_ENGINE).SessionStore


def _live_sessions(keys: set[str]) -> set[str]:
    store = _session_store()
    if not (keys and hasattr(store, "get_model_class")):
        return {key for key in keys if store(key).load()}
    live = _on_primary(store.get_model_class()).filter(pk__in=keys, expire_date__gt=timezone.now())
    return set(live.values_list("pk", flat=True))


def _live_tokens(tokens: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    keys = defaultdict(set)
    for label, key in tokens:
        keys[label].add(key)
    return {
        (label, str(key))
        for label in keys
        for key in _on_primary(apps.get_model(label)).filter(pk__in=keys[label]).values_list("pk", flat=True)
    }


def _on_primary(model: type[models.Model]) -> Any:
    return model._default_manager.using(router.db_for_write(model))


def _keeps_scope(grant: Grant, user: Any) -> bool:
    if not (get_settings().SCOPE and user.is_authenticated):
        return True
    if grant.scope_trusted_until:
        return grant.scope_trusted_until > time.time()
    if grant.request:
        original = copy.copy(grant.request._request)
    else:
        original = HttpRequest()
        original.META, original.GET = dict(grant.meta), QueryDict(grant.meta.get("QUERY_STRING", ""))
    if grant.session_key:
        original.session = _session_store()(grant.session_key)
    request = Request(original)
    request.user, request.auth = user, grant.request.auth if grant.request else grant.claims
    try:
        return get_scope(request) == grant.scope
    except sql.PASSING_ERRORS:
        raise
    except Exception:
        logger.debug("Could not work out a scope again.", exc_info=True)
        return False


class Watchdog:
    def __init__(self) -> None:
        self.watched: dict[object, tuple[Grant, Callable[[], object]]] = {}
        background().spawn(self._run())

    async def _run(self) -> None:
        while True:
            await asyncio.sleep(get_settings().ACCESS_CHECK_SECONDS)
            watched = list(self.watched.copy().values())
            for start in range(0, len(watched), CHECK_BATCH):
                await self._check(watched[start : start + CHECK_BATCH])

    async def _check(self, watched: list[tuple[Grant, Callable[[], object]]]) -> None:
        try:
            holding = await threads.commands.retry(verify, {grant for grant, _ in watched})
        except Exception:
            if len(watched) > 1:  # A grant that cannot be checked must not end its neighbours.
                for each in watched:
                    await self._check([each])
                return
            logger.exception("Could not check an open stream, so it is ended.")
            holding = {}
        for grant, revoke in watched:
            if grant not in holding:
                with suppress(RuntimeError):  # Its loop has closed.
                    revoke()


_watchdog = PerProcess(Watchdog)


@contextmanager
def watching(grant: Grant, on_revoked: Callable[[], object]) -> Iterator[None]:
    """Call `on_revoked`, on this loop, if the grant stops holding."""
    loop, key, watched = asyncio.get_running_loop(), object(), _watchdog().watched
    watched[key] = (grant, lambda: loop.call_soon_threadsafe(on_revoked))
    try:
        yield
    finally:
        del watched[key]
