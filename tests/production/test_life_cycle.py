"""Pruning, and deleting a user."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from chatkit_django.commands import attachments, sessions, turns
from chatkit_django.commands.actor import Actor
from chatkit_django.models import Attachment, Event, Run, Session
from chatkit_django.protocol.requests import CreateSession, Send, validate
from chatkit_django.runs import pruning
from chatkit_django.store.files import get_storage
from chatkit_django.testing import call
from chatkit_django.testing.chat import run_dispatched

from ..host.models import Member
from ..support.local import LocalClient

DAY_MS = 86_400_000


def let_two_days_pass():
    Event.objects.update(stored_at=F("stored_at") - 2 * DAY_MS)
    Session.objects.update(updated_at=timezone.now() - timedelta(days=2))
    Attachment.objects.update(created_at=timezone.now() - timedelta(days=2))


def prune(*arguments):
    call_command("chatkit_prune", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


def numbers():
    return list(Event.objects.order_by("number").values_list("number", flat=True))


def upload(actor):
    return attachments.upload(actor, ContentFile(b"notes", "notes.txt"))


def start(actor, session=None, file=None):
    session = session or sessions.create_session(actor, CreateSession())
    input = {"content": "Hello", "attachments": [{"id": file.pk.hex}] if file else []}
    return turns.send(actor, session, validate(Send, {"input": input}))


def test_old_events_go_and_the_history_stays(chatkit):
    old = chatkit.send("First").run
    let_two_days_pass()
    new = chatkit.send("Second").run
    api, path = LocalClient(chatkit.user, None), f"sessions/{chatkit.session.uid}"
    history, everything = api.call("GET", f"{path}/history"), numbers()

    assert f"Old events: {old.last_event_id} would be deleted." in prune("--dry-run")
    assert numbers() == everything
    assert f"Old events: {old.last_event_id} deleted." in prune()
    assert numbers() == list(range(new.first_event_id, new.last_event_id + 1))
    assert Session.objects.get().log_floor == old.last_event_id
    assert api.call("GET", f"{path}/history") == history
    polled = [
        api.call("GET", f"{path}/events", params={"poll": 1, "after": after})["events"][0]["type"]
        for after in (old.last_event_id - 1, old.last_event_id)
    ]
    assert polled == ["reset", "run.started"]


def test_a_log_that_was_emptied_is_pruned_again(chatkit):
    for _ in range(2):
        assert chatkit.send("Hello").status == "completed"
        let_two_days_pass()
        prune()
        assert numbers() == []


def test_an_unfinished_run_keeps_its_events_until_it_ends(chatkit):
    done = chatkit.send("First").run
    chatkit.model.will(call("refund", name="x"))
    waiting = chatkit.send("Second")
    let_two_days_pass()

    assert f"Old events: {done.last_event_id} would" in prune("--dry-run")
    prune()
    assert numbers()[0] == waiting.run.first_event_id
    assert waiting.approve().status == "completed"
    let_two_days_pass()
    prune()
    assert numbers() == []


def test_only_a_beginning_goes_even_if_the_clock_went_back(chatkit):
    chatkit.send("Hello")
    let_two_days_pass()
    Event.objects.filter(number=3).update(stored_at=F("stored_at") + 2 * DAY_MS)
    everything = numbers()
    prune()
    assert numbers() == everything[2:]


def test_batches_are_bounded_and_reported(chatkit, monkeypatch):
    monkeypatch.setattr(pruning, "BATCH_EVENTS", 3)
    monkeypatch.setattr(pruning, "PAGE_LOGS", 3)
    monkeypatch.setattr(pruning, "BATCH_SESSIONS", 2)
    for _ in range(4):
        start(Actor.for_user(chatkit.user))
    run_dispatched()
    total = Event.objects.count()
    let_two_days_pass()
    output = prune("--verbosity=2")
    assert "Old events: 3 so far...\nOld events: 6 so far..." in output
    assert f"Old events: {total} deleted." in output


def test_with_nothing_due_pruning_only_steps_through_the_primary_key(chatkit, django_assert_num_queries):
    chatkit.send("Hello")
    cutoff = pruning.get_cutoff()
    with django_assert_num_queries(2) as captured:
        assert list(pruning.prune(cutoff)) == [0]
    plan = connection.cursor().execute(f"EXPLAIN QUERY PLAN {captured[0]['sql']}").fetchall()
    steps = [step for *_, step in plan if "chatkit_django" in step]
    assert {step.split()[0] for step in steps} == {"SEARCH"}


def test_only_old_uploads_that_were_never_sent_go(chatkit):
    actor = Actor.for_user(chatkit.user)
    unsent, sent = upload(actor), upload(actor)
    start(actor, file=sent)
    run_dispatched()
    let_two_days_pass()
    fresh = upload(actor)

    assert "Unsent uploads: 1 would be deleted." in prune("--dry-run")
    assert "Unsent uploads: 1 deleted." in prune()
    assert set(Attachment.objects.all()) == {sent, fresh}
    assert [get_storage().exists(file.path) for file in (unsent, sent, fresh)] == [False, True, True]


def test_old_sessions_go_only_if_asked_for(chatkit, configure):
    actor = Actor.for_user(chatkit.user)
    file = upload(actor)
    start(actor, file=file)
    revived = start(actor).session
    run_dispatched()
    executing = start(actor).session
    let_two_days_pass()
    start(actor, revived)

    prune()
    assert Session.objects.count() == 3
    configure(SESSION_RETENTION_SECONDS=86400)
    assert "Old sessions: 1 would be deleted." in prune("--dry-run")
    assert "Old sessions: 1 deleted." in prune()
    assert set(Session.objects.all()) == {revived, executing}
    assert not get_storage().exists(file.path)
    run_dispatched()


@pytest.mark.parametrize("delete", [Member.delete, lambda user: Member.objects.filter(pk=user.pk).delete()])
def test_deleting_a_user_removes_what_is_theirs_alone(chatkit, delete):
    user, mate = chatkit.user, Member.objects.create(email="mate@example.com")
    private = [Actor.for_user(user), Actor.for_user(user, scope=f"tenant:3:user:{user.pk}")]
    in_team, mate_in_team = Actor.for_user(user, scope="team:1"), Actor.for_user(mate, scope="team:1")
    gone = [upload(actor) for actor in [*private, *private, in_team]]
    kept = [upload(in_team), upload(mate_in_team)]
    for actor, file in zip(private, gone, strict=False):
        start(actor, file=file)
    active = start(in_team, file=kept[0])
    queued = [start(actor, active.session) for actor in (in_team, mate_in_team)]
    pair = start(Actor.for_user(user, scope=f"user:{mate.pk}:user:{user.pk}"))
    mates_own = start(Actor.for_user(mate))
    delete(user)
    run_dispatched()

    assert set(Session.objects.all()) == {active.session, pair.session, mates_own.session}
    assert set(Event.objects.values_list("session_id", flat=True)) == set(Session.objects.values_list("pk", flat=True))
    statuses = [Run.objects.get(pk=run.pk).status for run in (active, *queued, mates_own)]
    assert statuses == ["interrupted", "interrupted", "completed", "completed"]
    assert set(Attachment.objects.all()) == set(kept)
    assert [get_storage().exists(file.path) for file in gone + kept] == [False] * 5 + [True] * 2


def test_a_deletion_that_is_rolled_back_loses_nothing(chatkit):
    actor = Actor.for_user(chatkit.user)
    file = upload(actor)
    run = start(actor, file=file)
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        Member.objects.all().delete()
        raise ZeroDivisionError
    run_dispatched()

    assert Run.objects.get(pk=run.pk).status == "completed"
    assert get_storage().exists(file.path)
