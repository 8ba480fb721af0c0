"""The tables. Read them freely; change them only through commands, which keep the event log in step."""

from .attachment import Attachment
from .event import Event
from .feedback import Feedback
from .message import Message, Part
from .run import Run, Steer
from .session import Session, Tombstone
from .usage import Allowance, Overview, Usage

__all__ = [
    "Allowance",
    "Attachment",
    "Event",
    "Feedback",
    "Message",
    "Overview",
    "Part",
    "Run",
    "Session",
    "Steer",
    "Tombstone",
    "Usage",
]
