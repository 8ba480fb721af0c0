import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")
django.setup()

from chatkit_django.api.views.schema import SCHEMA_FILE  # noqa: E402

from .generator import render  # noqa: E402

SCHEMA_FILE.write_text(render())
