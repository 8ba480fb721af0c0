from dataclasses import dataclass
from typing import Any, Self


def user_key(user: Any) -> str:
    """Return a user's account, which is also their default scope."""
    return f"user:{user.pk}"


@dataclass(frozen=True, kw_only=True)
class Actor:
    """Who is asking, and in which scope."""

    #: A signed-in user, or an AnonymousUser.
    user: Any
    scope: str
    #: Whose limits apply.
    account: str
    #: What the function named by the CONTEXT setting made of the request.
    context: Any = None

    @classmethod
    def for_user(cls, user: Any, *, scope: str | None = None, context: Any = None) -> Self:
        return cls(user=user, scope=scope or user_key(user), account=user_key(user), context=context)
