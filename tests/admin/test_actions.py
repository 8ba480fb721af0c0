import io
import json
import re
from zipfile import ZipFile

import pytest
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.db import models
from django.http import Http404
from django.urls import reverse

from chatkit_django import chat
from chatkit_django.admin import sessions
from chatkit_django.models import Event, Feedback, Message, Run, Session, Tombstone
from chatkit_django.testing import call
from project.processes import ROOT as CHECKOUT
from tests.host.models import Bookmark, Member

from .conftest import ROOT, sign_in, transcript


def test_stopping_a_session_ends_its_queue_without_starting_it(chatkit, staff):
    session = chat.create_session(chatkit.user)
    active, queued = chat.send(session, "One."), chat.send(session, "Two.")
    staff.act("session/?status=running", "stop", [session])

    assert set(Run.objects.values_list("status", "interrupt_reason")) == {("interrupted", "aborted")}
    assert list(Event.objects.filter(type="run.started").values_list("run_uid", flat=True)) == [active.uid]
    assert Event.objects.filter(type="interrupted", run_uid=queued.uid).exists()
    assert LogEntry.objects.get().change_message == "Stopped."
    assert "Stopped 2 runs." in staff.read("session/")


def test_stopping_runs_leaves_finished_ones_alone(talk, staff):
    finished, waiting = talk("A"), talk("B", call("refund", name="x"))
    staff.act("run/", "stop", [finished, waiting])

    assert dict(Run.objects.values_list("pk", "status")) == {finished.pk: "completed", waiting.pk: "interrupted"}


def test_export_gives_a_file_for_one_session_and_an_archive_for_more(talk, staff):
    first, second = talk("../Same title", "First.").session, talk("../Same title", "Second.").session

    one = staff.act("session/", "export_markdown", [first])
    assert one["Content-Disposition"] == 'attachment; filename="Same-title.md"' and b"First." in one.getvalue()
    archive = ZipFile(io.BytesIO(staff.act("session/", "export_json", [first, second]).getvalue()))
    answers = {name: json.loads(archive.read(name))["messages"][1]["parts"][0]["text"] for name in archive.namelist()}
    assert answers == {f"{first.pk}-Same-title.json": "First.", f"{second.pk}-Same-title.json": "Second."}
    assert LogEntry.objects.filter(change_message="Exported.").count() == 3


@pytest.mark.parametrize("in_bulk", [False, True])
def test_delete_asks_first_and_goes_through_the_command(talk, in_bulk):
    doomed, kept = talk("A", call("refund", name="x")).session, talk("B").session
    client = sign_in("view_session", "delete_session")

    def delete(**confirmation):
        if in_bulk:
            return client.act("session/", "delete_selected", [doomed], **confirmation)
        return client.post(f"{ROOT}session/{doomed.pk}/delete/", confirmation)

    assert "Messages: 2" in delete().content.decode() and Session.objects.count() == 2
    assert delete(post="yes").status_code == 302
    assert list(Session.objects.all()) == [kept] and Tombstone.objects.count() == 1
    assert not Event.objects.filter(session_id=doomed.pk).exists()


def test_the_admins_history_keeps_no_title(talk, staff):
    one, other = talk("A private question", call("refund", name="x")).session, talk("A private remark").session
    for action in ("stop", "export_json", "delete_selected"):
        staff.act("session/", action, [one], post="yes")
    staff.post(f"{ROOT}session/{other.pk}/delete/", {"post": "yes"})

    logged = LogEntry.objects.order_by("pk").values_list("object_id", "object_repr")
    assert list(logged) == [(str(session.pk), session.uid) for session in (one, one, one, other)]


def test_delete_respects_the_hosts_own_rows(talk, monkeypatch):
    session = talk("A").session
    Bookmark.objects.create(session=session)
    path, client = f"session/{session.pk}/delete/", sign_in("view_session", "delete_session")
    assert "Bookmarks: 1" in client.read(path)

    monkeypatch.setitem(admin.site._registry, Bookmark, admin.ModelAdmin(Bookmark, admin.site))
    assert client.post(ROOT + path, {"post": "yes"}).status_code == 403
    monkeypatch.setattr(Session._meta.get_field("bookmark"), "on_delete", models.PROTECT)
    assert "protected related objects" in client.read(path)


def test_too_large_a_selection_is_refused(talk, staff, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SELECTED", 1)
    both = [talk("A").session, talk("B").session]

    for action in ("delete_selected", "export_json"):
        assert staff.act("session/", action, both, post="yes").status_code == 302
        assert "Select at most 1 sessions" in staff.read("session/")
    assert Session.objects.count() == 2


def test_each_page_and_action_needs_its_permission(talk):
    run = talk("A", "Hm. ", call("refund", name="x"))
    run = chat.send(run.session, "B")
    base, part = f"session/{run.session_id}/", Message.objects.first().parts.get()
    pages = {
        "view_session": ["session/", f"{base}change/", f"{base}export/json/", f"{base}parts/{part.pk}/text/"],
        "view_run": ["run/", f"run/{run.pk}/change/"],
        "view_feedback": ["feedback/"],
        "view_overview": ["overview/"],
        "delete_session": [f"{base}delete/"],
    }
    for held in pages:
        client = sign_in(held)
        for needed, paths in pages.items():
            assert {client.get(ROOT + path).status_code for path in paths} == {200 if held == needed else 403}
    assert sign_in("view_run").get(f"{ROOT}{base}files/{part.pk.hex}/").status_code == 403

    viewer = sign_in("view_session", "view_run")
    assert viewer.post(f"{ROOT}{base}stop/").status_code == 403 and "Stop" not in viewer.read(f"{base}change/")
    viewer.act("session/", "stop", [run.session])
    viewer.act("run/", "stop", [run])
    viewer.act("session/", "delete_selected", [run.session], post="yes")
    assert Run.objects.get(pk=run.pk).status == "running"

    operator = sign_in("change_session")
    assert operator.get(f"{ROOT}{base}stop/").status_code == 405
    assert operator.post(f"{ROOT}{base}stop/").url == f"{ROOT}{base}change/"
    assert Run.objects.get(pk=run.pk).status == "interrupted"


def test_not_even_a_superuser_can_edit(talk, staff):
    run = talk("A")
    rating = Feedback.objects.create(message=run.messages.first(), rating="up")

    for path in (transcript(run.session), f"run/{run.pk}/change/"):
        assert staff.post(ROOT + path, {"title": "Changed"}).status_code == 403
    for path in ("session/add/", f"run/{run.pk}/delete/", f"feedback/{rating.pk}/delete/"):
        assert staff.post(ROOT + path, {"post": "yes"}).status_code == 404
    staff.act("run/", "delete_selected", [run], post="yes")
    assert Run.objects.exists() and Feedback.objects.exists()


def test_deleting_a_user_needs_no_permission_of_ours(chatkit, rf):
    chatkit.model.will(call("refund", name="x"), "Done.")
    chatkit.send("Refund.").approve()
    Feedback.objects.create(message=Message.objects.first(), user=chatkit.user, rating="up")
    sign_in("delete_member")
    request = rf.get("/")
    request.user = Member.objects.get(is_staff=True)

    _, counts, lacking, protected = admin.ModelAdmin(Member, admin.site).get_deleted_objects([chatkit.user], request)
    assert (counts["feedback"], lacking, protected) == (1, set(), [])


def test_the_manuals_subclass_keeps_staff_to_their_team(talk, rf, monkeypatch):
    ours, theirs = talk("A").session, talk("B", call("refund", name="x")).session
    Session.objects.filter(pk=ours.pk).update(scope="team:red")
    # The routes are bound to the stock class first, and that class is put back afterwards.
    reverse("admin:index")
    monkeypatch.setitem(admin.site._registry, Session, admin.site.get_model_admin(Session))
    [example] = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / "admin.md").read_text(), re.DOTALL)
    exec(example, {"__name__": __name__})
    pages, request = admin.site.get_model_admin(Session), rf.post("/")
    request.user = Member.objects.create(email="red@example.com", team="red", is_staff=True, is_superuser=True)

    assert list(pages.get_changelist_instance(request).result_list) == [ours]
    assert pages.export_view(request, ours.pk, "json").status_code == 200
    with pytest.raises(Http404):
        pages.export_view(request, theirs.pk, "json")
    with pytest.raises(Http404):
        pages.stop_view(request, theirs.pk)
