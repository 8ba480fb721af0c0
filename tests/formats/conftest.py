import fcntl
import shutil
import subprocess

import httpx
import pytest

from .browser import CLIENTS, Browser


@pytest.fixture
def stack(full_stack):
    return full_stack


@pytest.fixture(scope="session")
def node():
    if not shutil.which("npm"):
        pytest.skip("Node.js is not installed.")
    installed = CLIENTS / "node_modules" / ".package-lock.json"
    with (CLIENTS / "package.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another pytest worker may be installing.
        if not installed.exists() or installed.stat().st_mtime < (CLIENTS / "package-lock.json").stat().st_mtime:
            subprocess.run(["npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=CLIENTS, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["node", "browser.js"], cwd=CLIENTS, text=True, **pipes) as process:
        yield process
        process.kill()


@pytest.fixture
def browser(node, api):
    """A browser in which the user of `api` has signed in. No client may have logged a warning by the end."""
    cookies = httpx.get(f"{api.site}/test/members/{api.user_id}/sign-in", timeout=30).raise_for_status().cookies
    browser = Browser(node)
    browser.signIn({"site": api.site, "cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())})
    yield browser
    warnings = browser.warnings()
    browser.dropConnections()
    assert [each for each in warnings if not each.startswith("Agent execution failed: Error: HTTP 4")] == []
