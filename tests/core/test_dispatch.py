"""A worker is woken ahead of the commit only when it will wait for that commit."""

import pytest
from django.db import connection, transaction

from chatkit_django import chat
from chatkit_django.store import log


@pytest.fixture
def wakes(chatkit, monkeypatch):
    """For each dispatch, whether it came before the commit."""
    wakes = []
    monkeypatch.setattr("chatkit_django.runs.lifecycle.dispatch", lambda key: wakes.append(connection.in_atomic_block))
    return wakes


@pytest.mark.parametrize(("patience", "expected"), [(60_000, [True]), (-1, [True, False])])
def test_a_send_wakes_a_worker_early_and_again_if_it_was_slow(wakes, chatkit_user, monkeypatch, patience, expected):
    monkeypatch.setattr(log, "RUNNER_LOCK_TIMEOUT_MS", patience)
    chat.send(chat.create_session(chatkit_user), "Hello")

    assert wakes == expected


def test_a_send_in_the_hosts_transaction_wakes_a_worker_after_it(wakes, chatkit_user):
    with transaction.atomic():
        chat.send(chat.create_session(chatkit_user), "Hello")

    assert wakes == [False]
