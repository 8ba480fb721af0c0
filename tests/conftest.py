"""Tests in this process use the `chatkit` fixture or Django's client. Those on real processes use a stack."""

import os

import pytest

from .support.stack import open_stack


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def full_stack():
    """Daphne, a Celery worker, Redis and PostgreSQL, shared by all tests. To break something, open your own."""
    with open_stack() as stack:
        yield stack


@pytest.fixture(scope="session")
def embedded_stack():
    """Daphne on SQLite, with no worker or channel layer."""
    with open_stack(full=False) as stack:
        yield stack


@pytest.fixture(params=["full", "embedded"])
def stack(request):
    return request.getfixturevalue(f"{request.param}_stack")


@pytest.fixture
def api(stack):
    """A client for a new user, on each stack."""
    with stack.client() as client:
        yield client


@pytest.fixture
def session(api):
    return api.session()


@pytest.fixture
def configure(settings, chatkit):
    def change(**changes):
        settings.CHATKIT = {**settings.CHATKIT, **changes}

    return change
