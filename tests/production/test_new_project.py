"""The files of the quickstart and the deployment page, put into a new `django-admin startproject`."""

import os
import re
import subprocess
import sys

import pytest
from django.core.management import call_command

from .pages import DOCS

QUICKSTART_TEST = """
from chatkit_django.testing import call


def test_it(chatkit, client):
    assert client.get("/").url == "/admin/login/?next=/"
    client.force_login(chatkit.user)
    assert 'url="/api/chat/"' in client.get("/").text

    chatkit.model.will(call("refund", order_id=7, amount=20), "Done.")
    waiting = chatkit.send("Refund 20 on order 7.")
    assert (waiting.status, waiting.approve().status) == ("waiting", "completed")
    assert "Refunded 20 on order 7" in chatkit.model.requests[-1].body["messages"][-1]["content"]
"""
DEPLOYMENT_TEST = """
import gc

from django.core.management import call_command

from shop.asgi import application

assert application.application_mapping.keys() == {"http", "websocket"} and gc.get_freeze_count()
call_command("check", deploy=True, tags=["chatkit"], fail_level="WARNING")

from shop import celery_app

celery_app.loader.import_default_modules()
assert "chatkit_django.execute" in celery_app.tasks
"""


def add_files(project, page):
    """Write each block that begins with its file's name. Settings and routes go at the end of theirs."""
    for block, name in re.findall(r"^```\w+\n(\{?# (\S+\.(?:py|html)).*?)^```", (DOCS / page).read_text(), re.S | re.M):
        (project / name).parent.mkdir(exist_ok=True)
        with (project / name).open("a" if name.endswith(("settings.py", "urls.py")) else "w") as file:
            file.write(block)


def run_python(project, *arguments, **env):
    options = {"cwd": project, "env": {"PATH": os.environ["PATH"], **env}, "timeout": 300}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def project(tmp_path):
    call_command("startproject", "shop", str(tmp_path))
    add_files(tmp_path, "quickstart.md")
    return tmp_path


def test_the_quickstart_gives_a_page_and_a_tool_that_waits_for_approval(project):
    (project / "test_shop.py").write_text(QUICKSTART_TEST)
    run_python(project, "-m", "pytest", "-p", "no:schemathesis", "--ds=shop.settings", "--no-migrations")


def test_the_deployment_files_load_and_pass_the_checks(project):
    add_files(project, "deployment.md")
    run_python(project, "-c", DEPLOYMENT_TEST, SECRET_KEY="for this test")
