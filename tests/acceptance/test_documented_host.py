"""The examples of three pages make up a small project, whose tests pass with the fixtures that hosts are given."""

import os
import re
import subprocess
import sys

import pytest

from project.processes import ROOT

FILES = {
    "settings.py": """
import os

import dj_database_url

SECRET_KEY = "for this test"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "rest_framework", "chatkit_django", "shop"]
DATABASES = {"default": dj_database_url.parse(os.environ["DATABASE_URL"])}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "urls"
""",
    "urls.py": "urlpatterns = []",
    "shop/__init__.py": "",
    "shop/models.py": """
from django.db import models


class Tenant(models.Model):
    name = models.TextField()
    model_key = models.TextField()
    paid = models.BooleanField()
    members = models.ManyToManyField("auth.User")


class Order(models.Model):
    customer = models.ForeignKey("auth.User", models.CASCADE)
    status = models.TextField()
    total = models.DecimalField(max_digits=8, decimal_places=2)
    refunded = models.DecimalField(max_digits=8, decimal_places=2, default=0)
""",
    "shop/conftest.py": """
import pytest


@pytest.fixture
def chatkit_user(django_user_model, transactional_db):
    return django_user_model.objects.create(username="ada", email="ada@example.com")
""",
}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_documented_tests_pass(request, tmp_path, database):
    files = dict(FILES)
    for page in ("agents", "approvals", "testing"):
        for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL):
            name = example.splitlines()[0].removeprefix("# ")
            files[name] = files.get(name, "") + example
    (tmp_path / "shop").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    url = "sqlite:///db" if database == "sqlite" else request.getfixturevalue("full_stack").env["DATABASE_URL"]

    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--ds=settings",
        "--no-migrations",
        "-W",
        "error::pytest.PytestWarning",
    ]
    environment = {"PATH": os.environ["PATH"], "DATABASE_URL": url}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)

    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{files['shop/test_agents.py'].count('def test_')} passed" in result.stdout
