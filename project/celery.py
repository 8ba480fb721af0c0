import os
import sys

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")

app = Celery("project")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@signals.worker_ready.connect  # type: ignore[untyped-decorator]
def say_ready(**kwargs: object) -> None:
    # Celery says so only at the level at which it also logs each task.
    print("The worker is ready.", file=sys.__stderr__, flush=True)
