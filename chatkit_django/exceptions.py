"""Errors that carry a stable code and a sentence that is safe to show."""

import inspect
import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .protocol.shapes import Error


class ChatkitError(Exception):
    """Something went wrong on the server."""

    status = 500
    code = "internal_error"
    retryable = False

    def __init__(
        self, message: str | None = None, *, code: str | None = None, details: dict[str, Any] | None = None
    ) -> None:
        self.code = code or self.code
        # Never empty, which would read as success, and never a lazy translation, which JSON cannot encode.
        self.message = str(message or inspect.getdoc(type(self)) or self.code)
        self.details = details
        super().__init__(self.message)

    def as_error(self) -> "Error":
        error: Error = {"code": self.code, "message": self.message}
        if self.retryable:
            error["retryable"] = True
        if self.details:
            error["details"] = self.details
        return error


class InvalidInput(ChatkitError):
    status = 400
    code = "invalid_input"

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}", details={"field": field})


class NotAuthenticated(ChatkitError):
    """Sign in again."""

    status = 401
    code = "not_authenticated"


class Refused(ChatkitError):
    """Raise this in a `before_send` hook to turn a message away with your own code and sentence."""

    status = 403

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message, code=code)


class NotFound(ChatkitError):
    status = 404
    code = "not_found"

    def __init__(self, what: str) -> None:
        super().__init__(f"No such {what}.")


class Conflict(ChatkitError):
    status = 409

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message, code=code)


class TooLarge(ChatkitError):
    status = 413
    code = "too_large"

    def __init__(self, field: str, limit: int) -> None:
        super().__init__(f"{field}: larger than the limit of {limit:,} bytes", details={"field": field, "limit": limit})


class RateLimited(ChatkitError):
    status = 429
    code = "rate_limited"
    retryable = True

    def __init__(self, message: str, *, retry_after: float, code: str | None = None) -> None:
        self.retry_after = max(1, math.ceil(retry_after))
        super().__init__(message, code=code, details={"retryAfter": self.retry_after})


class Unavailable(ChatkitError):
    """The chat is unavailable for a moment. Try again."""

    status = 503
    code = "unavailable"
    retryable = True


class AsgiRequired(ChatkitError):
    """Streams need an ASGI server. Poll the session's events with poll=1."""

    status = 503
    code = "asgi_required"


class ToolError(ChatkitError):
    """The tool failed."""

    code = "tool_error"
