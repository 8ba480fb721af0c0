from collections.abc import Callable, Sequence
from typing import Any

from django.conf import settings
from django.db import transaction
from django.http import HttpResponse, QueryDict
from pydantic_core import to_json
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.settings import api_settings
from rest_framework.views import APIView

from ..commands import runs, sessions
from ..commands.actor import Actor
from ..conf import get_settings
from ..exceptions import ChatkitError, InvalidInput, RateLimited, TooLarge
from ..models import Run, Session
from ..observability import records
from ..protocol.requests import MAX_BODY_BYTES, R, validate
from ..protocol.values import clean, parse
from ..runs.dispatch import get_executor
from .actors import get_actor, is_signed_in
from .errors import translate
from .slots import Slot


class DeferredParser(BaseParser):
    """Leaves the body unread. DRF's CSRF check would parse it, and so refuse bad input before a bad scope."""

    media_type = "*/*"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        return QueryDict()


class NoNegotiation(BaseContentNegotiation):
    """Views choose between JSON and a stream themselves. DRF would answer an EventSource with 406."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def respond(data: object, status: int = 200) -> HttpResponse:
    # Not DRF's Response, which Django would render in a second trip to a thread.
    return HttpResponse(to_json(data), "application/json", status, headers={"Cache-Control": "no-store"})


class ChatView(APIView):
    """Takes the host's authentication, and none of its other DRF defaults."""

    parser_classes: Sequence[type[BaseParser]] = (DeferredParser,)
    renderer_classes = (JSONRenderer,)
    content_negotiation_class = NoNegotiation
    permission_classes = throttle_classes = ()
    versioning_class = metadata_class = None

    actor: Actor
    #: Taken for a stream that this request is about to open.
    slot: Slot | None = None

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Any:
        view: Callable[..., Any] = super().as_view(**initkwargs)
        # Commands commit on their own, and a stream must not begin inside a transaction.
        for alias in settings.DATABASES:
            view = transaction.non_atomic_requests(alias)(view)
        return view

    def get_authenticators(self) -> list[BaseAuthentication]:
        classes: Any = api_settings.DEFAULT_AUTHENTICATION_CLASSES
        return [authenticator() for authenticator in classes]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        get_executor().start()
        super().initial(request, *args, **kwargs)
        if not is_signed_in(request):
            if not get_settings().ALLOW_ANONYMOUS:
                raise exceptions.NotAuthenticated
            # DRF checks CSRF only for users, but a visitor's cookie needs the same care.
            SessionAuthentication().enforce_csrf(request)
        self.actor = get_actor(request)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if self.slot and not response.streaming:
            self.slot.release()
        return super().finalize_response(request, response, *args, **kwargs)

    def get_exception_handler(self) -> Any:
        return self._handle

    def handle_exception(self, exc: Exception) -> Any:
        response = super().handle_exception(exc)
        if challenge := getattr(exc, "auth_header", None):
            response["WWW-Authenticate"] = challenge
        return response

    def _handle(self, exc: Exception, context: object) -> HttpResponse:
        with records.about(self.kwargs.get("session_id"), self.kwargs.get("run_id")):
            error = translate(exc)
        response = self.refuse(error)
        if isinstance(error, RateLimited):
            response["Retry-After"] = error.retry_after
        return response

    def refuse(self, error: ChatkitError) -> HttpResponse:
        """Return the response for an error. A wire format overrides this with the form that its client shows."""
        return respond(error.as_error(), error.status)

    def get_json(self, limit: int = MAX_BODY_BYTES) -> Any:
        raw = self.request._request.read(limit + 1)
        if len(raw) > limit:
            raise TooLarge("body", limit)
        # A form can post any other type from another site.
        if raw and not self.request.content_type.lower().startswith("application/json"):
            raise InvalidInput("Content-Type", "should be application/json")
        return parse(raw) if raw else {}

    def get_body(self, model: type[R]) -> R:
        return validate(model, self.get_json())

    def get_query(self, model: type[R]) -> R:
        return validate(model, clean(self.request.query_params.dict()))

    def get_session(self) -> Session:
        return sessions.get_session(self.actor, self.kwargs["session_id"])

    def get_run(self) -> Run:
        return runs.get_run(self.get_session(), self.kwargs["run_id"])
