import time
from collections.abc import Callable, Iterator
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from ...commands import retention
from ...runs import pruning

PROGRESS_SECONDS = 2


class Command(BaseCommand):
    help = "Deletes old events, uploads that were never sent and, if SESSION_RETENTION_SECONDS is set, old sessions."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="Count what is due, and delete nothing.")

    def handle(self, *, dry_run: bool, verbosity: int, **options: Any) -> None:
        self._dry_run, self._verbosity = dry_run, verbosity
        if idle_since := retention.get_session_cutoff():
            self._prune("Old sessions", retention.old_sessions(idle_since).count, retention.prune_sessions(idle_since))
        else:
            self._say("Old sessions: kept, since SESSION_RETENTION_SECONDS is not set.")
        cutoff = pruning.get_cutoff()
        self._prune("Old events", lambda: pruning.count_expired(cutoff), pruning.prune(cutoff))
        self._prune("Unsent uploads", retention.unsent_uploads().count, retention.prune_uploads())

    def _prune(self, what: str, count: Callable[[], int], batches: Iterator[int]) -> None:
        if self._dry_run:
            self._say(f"{what}: {count():,} would be deleted.")
            return
        total, said_at = 0, time.monotonic()
        for deleted in batches:
            total += deleted
            if self._verbosity > 1 or time.monotonic() - said_at > PROGRESS_SECONDS:
                self._say(f"{what}: {total:,} so far...")
                said_at = time.monotonic()
        self._say(f"{what}: {total:,} deleted.")

    def _say(self, line: str) -> None:
        if self._verbosity:
            self.stdout.write(line)
            self.stdout.flush()
