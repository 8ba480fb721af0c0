"""The demo site: a host project like any other. It is not in the wheel."""

from .celery import app as celery_app

__all__ = ["celery_app"]
