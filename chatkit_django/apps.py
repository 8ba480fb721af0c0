import logging

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ChatkitConfig(AppConfig):
    name = "chatkit_django"
    verbose_name = _("Chat")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from . import checks  # noqa: F401
        from .commands import accounts
        from .observability import records

        logging.getLogger("chatkit_django").addFilter(records.prepare)
        accounts.watch_deletions()
