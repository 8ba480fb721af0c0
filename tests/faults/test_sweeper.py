import asyncio
from contextlib import suppress

from django.db import OperationalError

from chatkit_django.runs import sweeper


def test_a_sweeper_goes_on_whatever_fails(chatkit, settings, monkeypatch):
    settings.CHATKIT = {**settings.CHATKIT, "LEASE_SECONDS": 0.01}
    monkeypatch.setattr("chatkit_django.store.threads.check_pools", lambda: 1 / 0)
    outcomes = [OperationalError(), ValueError(), asyncio.CancelledError()]

    def check():
        raise outcomes.pop(0)

    with suppress(asyncio.CancelledError):
        asyncio.run(sweeper.repeat(check))

    assert outcomes == []
