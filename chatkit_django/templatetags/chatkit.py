"""`{% chatkit %}`: the chat element, set up for this site and this user."""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from django import template
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpHeaders, HttpRequest
from django.middleware.csrf import get_token
from django.templatetags.static import static
from django.urls import NoReverseMatch, reverse
from django.utils.crypto import salted_hmac
from django.utils.translation import get_language

from ..agents.registry import get_agents
from ..models import Session
from ..protocol.values import is_id

register = template.Library()


@dataclass(frozen=True, kw_only=True)
class Options:
    """The tag's arguments, as docs/chat-element.md describes them."""

    agent: str = ""
    session: object = ""
    context: Mapping[str, Any] | None = None
    sidebar: bool = True
    greeting: str = ""
    suggestions: Iterable[str] = ()
    theme: str = ""
    id: str = ""
    socket: str | bool | None = None

    def __post_init__(self) -> None:
        if self.agent and self.agent not in get_agents():
            raise misuse(f"there is no agent {self.agent!r}. The agents are: {', '.join(get_agents())}.")
        if self.session and not is_id(self.session_id):
            raise misuse(f"session={self.session!r} is not an id: 1 to 128 ASCII letters, digits or _.:-")
        if self.context and not isinstance(self.context, Mapping):
            raise misuse("context must be a dictionary.")
        if self.suggestions and isinstance(self.suggestions, str):
            raise misuse("suggestions must be a list of strings.")
        if self.theme not in ("", "light", "dark"):
            raise misuse('theme must be "light" or "dark".')

    @property
    def session_id(self) -> str:
        return self.session.uid if isinstance(self.session, Session) else str(self.session or "")


# Django wants the first parameter named `context`. Making it positional frees the name for the tag's argument.
@register.inclusion_tag("chatkit_django/chat.html", takes_context=True)
def chatkit(context: template.Context, /, **arguments: Any) -> dict[str, Any]:
    names = [field.name for field in fields(Options)]
    if unknown := arguments.keys() - names:
        raise misuse(f"there is no argument {min(unknown)!r}. The arguments are: {', '.join(names)}.")
    options = Options(**arguments)
    request = getattr(context, "request", None) or context.get("request")
    attributes = {
        "id": options.id,
        "url": api_url(),
        "socket": socket_url(options.socket),
        "agent": options.agent,
        "session": options.session_id,
        "context": options.context and json.dumps(dict(options.context), cls=DjangoJSONEncoder, allow_nan=False),
        "sidebar": "" if options.sidebar and str(options.sidebar).lower() != "false" else "false",
        "greeting": options.greeting,
        "suggestions": options.suggestions and json.dumps([str(text) for text in options.suggestions]),
        "theme": options.theme,
        "lang": get_language(),
        "highlighter": static("chatkit_django/chat/highlighter.js"),
        **(request_attributes(request) if isinstance(request, HttpRequest) else {}),
    }
    # Django 6 puts the nonce in the context, and django-csp on the request. Both are false until made into text.
    nonce = context.get("csp_nonce", getattr(request, "csp_nonce", None))
    return {
        "attributes": [(name, value) for name, value in attributes.items() if value],
        "nonce": "" if nonce is None else str(nonce),
    }


def misuse(problem: str) -> template.TemplateSyntaxError:
    return template.TemplateSyntaxError(f"{{% chatkit %}}: {problem}")


def api_url() -> str:
    try:
        return reverse("chatkit_django:sessions").removesuffix("sessions")
    except NoReverseMatch as error:
        raise ImproperlyConfigured(
            '{% chatkit %} needs the API. Add path("api/chat/", include("chatkit_django.urls")) to your URLs.'
        ) from error


def socket_url(socket: str | bool | None) -> str:
    if socket is None:
        # A host that routes the socket has imported its module. Any other would log an error at each attempt.
        socket = "chatkit_django.routing" in sys.modules
    if isinstance(socket, str):
        return socket
    return "/ws/chat" if socket else "false"


def request_attributes(request: HttpRequest) -> dict[str, str]:
    user = getattr(request, "user", None)
    readable = not (settings.CSRF_USE_SESSIONS or settings.CSRF_COOKIE_HTTPONLY)
    return {
        "csrf-token": get_token(request),
        "csrf-cookie": settings.CSRF_COOKIE_NAME if readable else "",
        "csrf-header": HttpHeaders.parse_header_name(settings.CSRF_HEADER_NAME) or "",
        # Keeps apart the drafts of people who share a browser, without showing their primary keys.
        "user": salted_hmac(__name__, str(user.pk), algorithm="sha256").hexdigest()[:16] if user else "",
    }
