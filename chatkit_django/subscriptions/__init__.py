"""Following a session's log."""

from .hub import get_hub
from .subscription import Subscription

__all__ = ["Subscription", "get_hub"]
