"""Uploads, downloads, what the model gets of them, and their removal."""

import time
from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from chatkit_django.commands import attachments, sessions
from chatkit_django.commands.actor import Actor
from chatkit_django.models import Attachment
from chatkit_django.protocol.requests import CreateSession
from chatkit_django.runner import media
from chatkit_django.store.files import get_storage
from chatkit_django.testing.model import text_of

from .support import files

URL = "/api/chat/attachments"


@pytest.fixture(autouse=True)
def folder(settings, tmp_path):
    """With no storage named chatkit, as in a new project."""
    settings.STORAGES = {name: each for name, each in settings.STORAGES.items() if name != "chatkit"}
    settings.BASE_DIR, settings.MEDIA_ROOT = tmp_path, tmp_path / "media"
    return tmp_path / "chatkit-files"


@pytest.fixture
def browser(chatkit):
    browser = Client(enforce_csrf_checks=True, headers={"X-CSRFToken": "a" * 32})
    browser.cookies["csrftoken"] = "a" * 32
    browser.force_login(chatkit.user)
    return browser


def post(browser, content=b"hello", name="a.txt", **options):
    return browser.post(URL, {"file": SimpleUploadedFile(name, content, "text/html")}, **options)


def upload(chatkit, content, name="a.txt"):
    return attachments.upload(Actor.for_user(chatkit.user), ContentFile(content, name))


def send(chatkit, *uploads, text="Look."):
    """Return the body of the model's last request."""
    content = [{"type": "text", "text": text}]
    turn = chatkit.send({"content": content, "attachments": [{"id": each.pk.hex} for each in uploads]})
    assert turn.status == "completed"
    return chatkit.model.requests[-1].body


def stored(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def test_an_upload_comes_back_as_it_was_sent(browser, folder):
    content = "名前\r\n".encode("utf-16")
    info = post(browser, content, "表 1.csv").json()
    response = browser.get(info["url"])

    assert info == {
        "id": info["id"],
        "mediaType": "text/csv",
        "name": "表 1.csv",
        "size": 10,
        "url": f"{URL}/{info['id']}",
    }
    assert response.content == content
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''%E8%A1%A8%201.csv"
    assert [path.stat().st_mode & 0o007 for path in stored(folder)] == [0]


def test_an_upload_needs_the_csrf_token_in_a_header_or_the_form(browser):
    form = {"file": SimpleUploadedFile("a.txt", b"hello"), "csrfmiddlewaretoken": "a" * 32}

    assert post(browser, headers={"X-CSRFToken": ""}).status_code == 403
    assert post(Client()).status_code == 401
    assert not Attachment.objects.exists()
    assert browser.post(URL, form, headers={"X-CSRFToken": ""}).status_code == 201


@pytest.mark.parametrize("name", ["page.html", "drawing.svg", "photo.png"])
def test_markup_is_never_served_as_a_page(browser, name):
    response = browser.get(post(browser, b"<svg><script>alert(1)</script></svg>", name).json()["url"])

    assert response["Content-Type"] == "text/plain"
    assert response["Content-Disposition"].startswith("attachment")
    assert (response["X-Content-Type-Options"], response["Content-Security-Policy"][-7:]) == ("nosniff", "sandbox")


def test_a_file_is_private_to_its_scope(browser, django_user_model):
    info = post(browser).json()
    browser.force_login(django_user_model.objects.create(email="other@example.com"))
    session = browser.post("/api/chat/sessions", {}, "application/json").json()["id"]
    body = {"input": {"content": [{"type": "attachment", "attachmentId": info["id"]}]}}

    assert [browser.get(url).status_code for url in (info["url"], f"{info['url']}/link", f"{URL}/x")] == [404] * 3
    assert browser.post(f"/api/chat/sessions/{session}/runs", body, "application/json").status_code == 400


def test_a_link_works_without_credentials_until_it_expires(browser, monkeypatch):
    url = browser.get(post(browser, files.image()).json()["url"] + "/link").json()["url"]
    response, now = Client().get(url), time.time()

    assert (response.content, response["Content-Type"]) == (files.image(), "image/png")
    assert Client().get(url + "x").status_code == 404
    monkeypatch.setattr(time, "time", lambda: now + 301)
    assert Client().get(url).status_code == 404


def test_bad_uploads_are_refused_and_leave_nothing(browser, settings, folder):
    settings.CHATKIT = {**settings.CHATKIT, "MAX_ATTACHMENT_BYTES": 100}
    two = [SimpleUploadedFile("a.txt", b"a"), SimpleUploadedFile("b.txt", b"b")]
    invalid = [
        post(browser, b""),
        post(browser, bytes(range(32)) * 3),
        browser.post(URL, {"file": "text"}),
        browser.post(URL, {"file": two}),
        browser.post(URL, {"file": "text"}, "application/json"),
        browser.post(URL, "junk", "multipart/form-data"),
    ]

    assert [(each.status_code, each.json()["details"]) for each in invalid] == [(400, {"field": "file"})] * 6
    assert [post(browser, b"a" * size).json()["code"] for size in (101, 50_000)] == ["too_large"] * 2
    assert (stored(folder), Attachment.objects.count()) == ([], 0)
    assert post(browser, b"a" * 100).status_code == 201


def test_refused_uploads_count_against_the_limit(browser, settings):
    settings.CHATKIT = {**settings.CHATKIT, "UPLOADS_PER_MINUTE": 2}
    responses = [post(browser, bytes(range(32))), post(browser), post(browser)]

    assert [each.status_code for each in responses] == [400, 201, 429]
    assert int(responses[2]["Retry-After"]) > 0


@pytest.mark.parametrize(
    ("given", "kept"),
    [("../../a.txt", "a.txt"), ("C:\\b\\a\r\n\0.txt", "a.txt"), ("a\u202etxt.exe", "atxt.exe"), (None, "file")],
)
def test_a_name_is_only_a_name(chatkit, given, kept):
    assert upload(chatkit, b"hello", given).name == kept


def test_files_reach_the_model_where_they_were_placed(chatkit):
    note, picture = upload(chatkit, b"the note"), upload(chatkit, files.image(), "b.png")
    place = [{"type": "attachment", "attachmentId": each.pk.hex, "placement": "inline"} for each in (note, picture)]
    turn = chatkit.send({"content": [place[1], {"type": "text", "text": "and"}, place[0], place[1]]})
    request = chatkit.model.requests[-1].body

    assert [block.get("text") or sorted(block) for block in request["messages"][-1]["content"]] == [
        "[Attached file: b.png]",
        ["image_url", "type"],
        "and",
        "[Attached file: a.txt]",
        "the note",
        "[Attached file: b.png, as above]",
    ]
    assert files.images_in(request) == [files.image()]
    assert [part.get("placement") for part in turn.messages[0]["parts"]] == ["inline", None, "inline", "inline"]


def test_a_file_too_long_for_the_window_is_cut_and_stays_for_later_turns(chatkit):
    long, short = upload(chatkit, ("start " + "长" * 500_000).encode()), upload(chatkit, b"all of it", "b.txt")
    first = send(chatkit, long, short)["messages"][-1]["content"]

    assert first.startswith("Look.\n[Attached file: a.txt]\nstart 长")
    assert first.endswith(f"长\n{media.CUT}\n[Attached file: b.txt]\nall of it")
    assert len(first) > 80_000
    assert send(chatkit, text="And?")["messages"][1]["content"] == first


def test_a_file_shrinks_to_a_window_that_is_smaller_than_configured(chatkit):
    chatkit.model.will(*[{"window": 30_000, "text": ["ok"]}] * 10)
    content = send(chatkit, upload(chatkit, b"word " * 40_000))["messages"][-1]["content"]

    assert content.endswith(media.CUT)
    assert 5000 < len(content) < 30_000


def test_a_file_that_has_gone_becomes_a_note(chatkit, browser):
    picture, note = upload(chatkit, files.image()), upload(chatkit, b"the note")
    send(chatkit, picture, note)
    get_storage().delete(picture.path)
    note.delete()

    assert text_of(send(chatkit)["messages"][1]).count(media.GONE) == 2
    assert browser.get(f"{URL}/{picture.pk.hex}").status_code == 404


@pytest.mark.parametrize(("limit", "value"), [("MAX_IMAGES", 2), ("MAX_IMAGES_BYTES", len(files.image()) + 20)])
def test_only_the_newest_images_are_read(chatkit, monkeypatch, limit, value):
    old, new = files.image(), files.image(color="blue")
    first, second = upload(chatkit, old), upload(chatkit, new)
    for each in (first, first, first):
        send(chatkit, each)
    reads, read = [], media.read_file
    monkeypatch.setattr(media, limit, value)
    monkeypatch.setattr(media, "read_file", lambda path: reads.append(path) or read(path))
    request = send(chatkit, second)

    assert (files.images_in(request), len(reads)) == ([old, new], 2)
    assert media.CROWDED_OUT in text_of(request["messages"][1])


def test_a_model_that_refuses_images_still_answers_later_turns(chatkit):
    chatkit.model.will({"status": 400, "body": "This model takes no images."})
    turn = chatkit.send({"content": [], "attachments": [{"id": upload(chatkit, files.image()).pk.hex}]})

    assert turn.status == "failed"
    assert files.images_in(send(chatkit)) == []


def test_a_file_goes_with_the_last_session_that_has_it_and_only_on_commit(chatkit, folder):
    picture = upload(chatkit, files.image("GIF"))
    send(chatkit, picture)
    other = sessions.create_session(Actor.for_user(chatkit.user), CreateSession())
    other.attachments.add(picture)
    sessions.delete_session(chatkit.session)
    with transaction.atomic():
        sessions.delete_session(other)
        transaction.set_rollback(True)

    assert len(stored(folder)) == 2
    sessions.delete_session(other)
    assert (stored(folder), Attachment.objects.count()) == ([], 0)


def test_only_the_unattached_files_that_were_named_are_removed(chatkit, folder, monkeypatch):
    monkeypatch.setattr(attachments, "REMOVAL_BATCH", 2)
    sent, unnamed, *_ = (upload(chatkit, b"hello") for _ in range(5))
    send(chatkit, sent)

    assert attachments.remove_unattached(Attachment.objects.exclude(pk=unnamed.pk)) == 3
    assert {path.name for path in stored(folder)} == {sent.pk.hex, unnamed.pk.hex}
