"""What clients asked for and what they were shown, for the checker."""

from collections import Counter
from dataclasses import dataclass, field

#: Every scripted answer has this many words, so that a missing or repeated one shows.
WORDS = 12


@dataclass
class View:
    """One load of a session's history, and the events that followed it, through any number of reconnections."""

    #: JSON, like the events.
    history: str
    events: list[str] = field(default_factory=list)


@dataclass
class Visit:
    """One client's stay in one session."""

    session: str
    #: The first is of the session as it was created, and the last is of it at rest.
    views: list[View] = field(default_factory=list)
    #: The events that streams of single runs gave, by run.
    run_streams: dict[str, list[str]] = field(default_factory=dict)
    #: The id of each accepted run, and of its message unless it reuses one.
    runs: dict[str, str | None] = field(default_factory=dict)
    steers: list[str] = field(default_factory=list)
    #: Ids of runs and messages.
    refused: set[str] = field(default_factory=set)
    approved: set[str] = field(default_factory=set)


@dataclass
class Record:
    visits: list[Visit] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    #: Each is a kind and its details.
    violations: list[tuple[str, str]] = field(default_factory=list)
