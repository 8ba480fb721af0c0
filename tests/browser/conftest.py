"""Chromium against Daphne, Celery, Redis and PostgreSQL. A script error or a CSP violation fails the test."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from project.processes import MissingProgram
from tests.support.stack import open_stack

from .chat import Chat, launch

TIMEOUT_MS = 30_000
AGENTS = ["tests.host.agents.tester", "tests.browser.site.librarian", "project.agents.shop"]

expect.set_options(timeout=TIMEOUT_MS)


# Playwright keeps an event loop running in this thread, which Django's ORM refuses. So it ends with this package.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        try:
            yield launch(playwright)
        except MissingProgram as error:
            pytest.skip(str(error))


# For the whole session: xdist hands out these files between others, and each start takes ten seconds.
@pytest.fixture(scope="session")
def browser_stack():
    with open_stack(chatkit={"AGENTS": AGENTS}, settings={"ROOT_URLCONF": "tests.browser.site"}) as stack:
        yield stack


@pytest.fixture
def stack(browser, browser_stack):
    return browser_stack


@pytest.fixture
def new_chat(browser, api):
    """Return a function that gives the test's user another browser, or with `beside` another tab."""
    problems = []

    def watch(message):
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    def new_chat(beside=None, **options):
        if beside:
            context = beside.page.context
        else:
            options = {"permissions": ["clipboard-read", "clipboard-write"], "reduced_motion": "reduce", **options}
            context = contexts.enter_context(browser.new_context(**options))
            context.set_default_timeout(TIMEOUT_MS)
            context.on("weberror", lambda event: problems.append(event.error.stack))
            context.on("console", watch)
            assert context.request.get(f"{api.site}/test/members/{api.user_id}/sign-in").ok
        return Chat(context.new_page(), api)

    with ExitStack() as contexts:
        yield new_chat
    assert problems == []


@pytest.fixture
def chat(new_chat):
    return new_chat()


@pytest.fixture
def gate(stack, api):
    """A closed gate for the `wait` tool. `gate.unlink()` opens it."""
    path = stack.folder / f"gate-{api.user_id}"
    path.touch()
    yield path
    path.unlink(missing_ok=True)
