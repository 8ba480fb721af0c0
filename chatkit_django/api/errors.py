import logging

from django.core.exceptions import PermissionDenied, RequestDataTooBig, SuspiciousOperation
from django.http import Http404
from rest_framework.exceptions import APIException

from ..exceptions import ChatkitError, InvalidInput, NotFound, Refused, TooLarge, Unavailable
from ..protocol.requests import MAX_BODY_BYTES
from ..store.sql import PASSING_ERRORS

logger = logging.getLogger("chatkit_django")


def translate(error: Exception) -> ChatkitError:
    """Return what a client is told of an exception. An unexpected one is logged, and its text goes no further."""
    if isinstance(error, ChatkitError):
        return error
    if isinstance(error, APIException):
        codes = error.get_codes()
        message = str(error.detail if isinstance(error.detail, str) else error.default_detail)
        translated = ChatkitError(message, code=codes if isinstance(codes, str) else error.default_code)
        translated.status = error.status_code
        return translated
    if isinstance(error, PASSING_ERRORS):
        logger.warning("The database is away or busy: %s", type(error).__name__)
        return Unavailable()
    if isinstance(error, PermissionDenied):
        return Refused("permission_denied", "You may not do this.")
    if isinstance(error, Http404):
        return NotFound("thing")
    if isinstance(error, RequestDataTooBig):
        return TooLarge("body", MAX_BODY_BYTES)
    if isinstance(error, SuspiciousOperation):
        return InvalidInput("request", "malformed, or has too many fields")
    logger.error("A chat request failed.", exc_info=error)
    return ChatkitError()
