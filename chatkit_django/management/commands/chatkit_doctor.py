import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from django.core import checks
from django.core.management import BaseCommand, CommandError, CommandParser

from ...checks import TAG
from .. import probes
from ..terminal import as_line

MAX_FINDING_CHARACTERS = 500


class Command(BaseCommand):
    help = "Try the database, the channel layer, the broker, a worker and the model, and say what to repair."
    requires_system_checks = ()  # Ours are part of the report.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--timeout", type=float, default=20, help="Seconds to wait for them all (default: 20).")

    def handle(self, *, timeout: float, **options: Any) -> None:
        if not 0 < timeout <= 3600:
            raise CommandError("--timeout should be above 0 and at most 3600.")
        self.secrets, self.failures = probes.Secrets(), 0
        self.check_settings()
        if self.failures:
            raise CommandError("Repair the settings first. Nothing else was tried.")
        # Libraries log the same failures, with addresses and passwords in them.
        logging.disable()
        try:
            self.try_all(timeout)
        finally:
            logging.disable(logging.NOTSET)
        if self.failures:
            raise CommandError(f"{self.failures} to repair.")

    def check_settings(self) -> None:
        found = [message for message in checks.run_checks(tags=[TAG]) if not message.is_silenced()]
        for message in found:
            self.report(
                "FAIL" if message.is_serious() else "warn", "Settings", f"{message.msg} ({message.id})", message.hint
            )
        if not found:
            self.report("ok", "Settings", "The system checks pass.")

    def try_all(self, timeout: float) -> None:
        planned = list(probes.plan(self.secrets, timeout))
        deadline = time.monotonic() + timeout
        for probe, outcome in [(probe, start(probe.run)) for probe in planned]:
            if not wait([outcome], max(0, deadline - time.monotonic())).done:
                self.report("FAIL", probe.name, f"No answer in {timeout:g} s.", probe.repair)
                continue
            try:
                self.report("ok", probe.name, outcome.result())
            except probes.Skipped as reason:
                self.report("skip", probe.name, str(reason))
            except probes.Problem as problem:
                self.report("FAIL", probe.name, str(problem), problem.repair or probe.repair)
            except Exception as error:
                self.report("FAIL", probe.name, f"{type(error).__name__}: {error}", probe.repair)

    def report(self, verdict: str, name: str, finding: str, repair: str | None = None) -> None:
        self.failures += verdict == "FAIL"
        paint = {"ok": self.style.SUCCESS, "warn": self.style.WARNING, "FAIL": self.style.ERROR}.get(verdict, str)
        # Hidden before it is cut, or the start of a key could remain. A reason to skip quotes nothing, and a
        # placeholder key such as "none" would put holes in it.
        finding = finding if verdict == "skip" else self.secrets.hide(finding)
        finding = as_line(" ".join(finding.split())[:MAX_FINDING_CHARACTERS])
        self.stdout.write(f"{paint(f'{verdict:<4}')}  {name}: {finding}")
        if repair:
            self.stdout.write(f"      {repair}")


def start(function: Callable[[], str]) -> Future[str]:
    """Call a function on a daemon thread. One of a pool would keep the command alive while a server is frozen."""
    outcome: Future[str] = Future()

    def call() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=call, name="chatkit-doctor", daemon=True).start()
    return outcome
