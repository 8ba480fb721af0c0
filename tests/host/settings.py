"""The demo's settings, changed by two JSON variables: TEST_CHATKIT for that setting, TEST_SETTINGS for others."""

import atexit
import json
import os
import shutil
import tempfile

if "DEMO_DIR" not in os.environ:
    os.environ["DEMO_DIR"] = tempfile.mkdtemp(prefix="chatkit-test-")
    atexit.register(shutil.rmtree, os.environ["DEMO_DIR"], ignore_errors=True)

from project.settings import *  # noqa: F403
from project.settings import CHATKIT, DATABASES, INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.host"]
AUTH_USER_MODEL = "host.Member"
ROOT_URLCONF = "tests.host.urls"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

CHATKIT = {
    **CHATKIT,
    "AGENTS": [
        "tests.host.agents.tester",
        "tests.host.agents.staff_only",
        "project.agents.shop",
        "tests.host.equipped.equipped",
        "tests.host.librarian.librarian",
    ],
    "SCOPE": "tests.host.agents.scope",
    **json.loads(os.environ.get("TEST_CHATKIT", "{}")),
}

_changes = json.loads(os.environ.get("TEST_SETTINGS", "{}"))
DATABASES["default"].update(_changes.pop("DATABASE", {}))
globals().update(_changes)
