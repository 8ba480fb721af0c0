"""The test host, traced as docs/operations.md says. Each process appends its spans to a file."""

import os

from django.apps import AppConfig
from opentelemetry.sdk.trace.export import ConsoleSpanExporter

from ..production.pages import run_example
from .settings import *  # noqa: F403
from .settings import DATA_DIR, INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.host.traced.TracingConfig"]


class TracingConfig(AppConfig):
    name = "tests.production"

    def ready(self):
        os.environ["OTEL_BSP_SCHEDULE_DELAY"] = "100"
        file = (DATA_DIR / f"{os.getpid()}.spans").open("a")
        exporter = ConsoleSpanExporter(out=file, formatter=lambda span: span.to_json(indent=None) + "\n")
        run_example("operations.md", "def start_tracing")["start_tracing"](exporter)
