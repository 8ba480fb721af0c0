"""The README's steps, followed in a new project that has only the installed package."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from chatkit_django.testing import script
from project.processes import HOST, ROOT, Site, free_port

from ..support import files
from ..support.client import Client, folded, is_delta, text_of

pytestmark = pytest.mark.slow

UV = [sys.executable, "-m", "uv", "--quiet"]
PASSWORD = "correct-horse-battery"
#: What the README leaves to its reader: a page that has the template.
PAGE = """
from django.views.generic import TemplateView
urlpatterns += [path("", TemplateView.as_view(template_name="chat.html"))]
"""


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def readme_steps():
    """Return the section's text, and its code blocks by their first lines."""
    section = (ROOT / "README.md").read_text().split("## Add it to your project")[1].split("\n## ")[0]
    blocks = re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)
    return section, {code.split()[1] if language == "python" else language: code for language, code in blocks}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files as they are now, with nothing built."""
    if not (shutil.which("git") and shutil.which("npm")):
        pytest.skip("Building from source needs git and npm.")
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Add everything"]):
        run(*git, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built by way of the sdist, as a release is."""
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--python", sys.executable, "--out-dir", folder, repository)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_app_and_nothing_else(wheel):
    names = zipfile.ZipFile(wheel).namelist()

    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"chatkit_django"}
    assert "chatkit_django/py.typed" in names
    assert any("licen" in name.lower() for name in names if "/static/" in name)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readme_gives_a_chat_page_and_a_streamed_answer(source, repository, request, tmp_path):
    section, steps = readme_steps()
    extras = re.search(r'pip install "[^"]*(\[\w+\])"', section)[1]
    url = request.getfixturevalue("wheel").as_uri() if source == "wheel" else f"git+{repository.as_uri()}"
    programs, project = tmp_path / "venv/bin", tmp_path / "mysite"
    run(*UV, "venv", "--python", sys.executable, programs.parent)
    run(*UV, "pip", "install", "--python", programs / "python", f"chatkit-django{extras} @ {url}", cwd=tmp_path)

    env = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": str(tmp_path)}
    run(programs / "django-admin", "startproject", "mysite", cwd=tmp_path, env=env)
    append(project / "mysite/settings.py", steps["settings.py"], 'TEMPLATES[0]["DIRS"] = [BASE_DIR]')
    append(project / "mysite/urls.py", steps["urls.py"], PAGE)
    append(project / "chat.html", steps["django"])

    with Site(tmp_path / "logs", "mysite.settings", env) as site:
        site.model()
        port = free_port()
        commands = re.sub(r"(BUMBLEHIVE_BASE_URL=)\S+", rf"\g<1>{site.env['BUMBLEHIVE_BASE_URL']}", steps["bash"])
        commands = commands.replace("runserver", f"runserver --noreload {HOST}:{port}")
        server = site.spawn("web", ["sh", "-c", commands], port=port, cwd=project, env=env)
        try:
            site.wait_until_ready()
            user = ["createsuperuser", "--noinput", "--username=ada", "--email=ada@example.com"]
            user_env = {**env, "DJANGO_SUPERUSER_PASSWORD": PASSWORD}
            run(programs / "python", "manage.py", *user, cwd=project, env=user_env)
            check_site(f"http://{HOST}:{port}")
            assert "Traceback" not in server.output()
        finally:
            print(server.output())
            server.kill()  # With its children: the shell would not pass a signal on.


def append(path: Path, *pieces):
    with path.open("a") as file:
        print("", *pieces, sep="\n", file=file)


def check_site(url):
    with Client(url, token=None) as api:
        api.get(f"{url}/admin/login/")
        form = {"username": "ada", "password": PASSWORD, "csrfmiddlewaretoken": api.cookies["csrftoken"]}
        assert api.post(f"{url}/admin/login/", data=form).status_code == 302
        page = api.get(url).raise_for_status().text
        bundle = api.get(url + re.search(r'src="([^"]+chat\.js)', page)[1]).raise_for_status()
        assert "customElements" in bundle.text

        api.headers["X-CSRFToken"] = api.cookies["csrftoken"]
        events = api.session().ask(script({"words": 40, "pause": 0.02}))
        assert (events[-1]["type"], any(map(is_delta, events))) == ("completed", True)
        assert text_of(folded(events)[-1]) == "".join(f"w{index} " for index in range(40))
        # Each parser is imported only when it is needed, so nothing else would show that one is missing.
        for content in (files.pdf("text"), files.word("text"), files.image()):
            api.call("POST", "attachments", status=201, files={"file": ("a", content)})
