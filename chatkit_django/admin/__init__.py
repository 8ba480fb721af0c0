"""Read-only pages for sessions, runs and feedback, and an overview. Their actions go through the commands."""

from .feedback import FeedbackAdmin
from .overview import OverviewAdmin
from .runs import RunAdmin
from .sessions import SessionAdmin

__all__ = ["FeedbackAdmin", "OverviewAdmin", "RunAdmin", "SessionAdmin"]
