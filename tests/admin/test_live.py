"""The admin on real servers, while an answer streams."""

import io
from zipfile import ZipFile

import httpx

from chatkit_django.testing import script
from tests.support.client import is_delta


def test_an_admin_reads_exports_stops_and_deletes_a_session_in_use(stack, session):
    with stack.client(is_staff=True, is_superuser=True) as member, httpx.Client(timeout=60) as staff:
        token = staff.get(f"{stack.url()}/test/members/{member.user_id}/sign-in").json()["csrf"]
        staff.base_url, staff.headers["X-CSRFToken"] = f"{stack.url()}/admin/chatkit_django/", token
        other = session.client.session()
        keys = [
            stack.sql("SELECT id FROM chatkit_django_session WHERE uid = %s", each.id)[0][0]
            for each in (session, other)
        ]
        base = f"session/{keys[0]}/"

        with session.stream(script({"words": 3, "pause": 0.2, "linger": 120})) as events:
            events.until(lambda event: is_delta(event) and "w2" in event["text"])
            page = staff.get(f"{base}change/").text
            assert "w0 w1 w2 " in page and "still being written" in page
            assert f"{base}change/" in staff.get("session/", params={"q": "LINGER", "status": "running"}).text
            for path in ("overview/", "run/?status=running", "session/?trouble=failed", "feedback/"):
                staff.get(path).raise_for_status()

            archive = staff.post("session/", data={"action": "export_markdown", "_selected_action": keys})
            with ZipFile(io.BytesIO(archive.content)) as files:
                assert sorted(b"w0 w1 w2" in files.read(name) for name in files.namelist()) == [False, True]

            assert staff.post(f"{base}stop/").status_code == 302
            assert events.until()["type"] == "interrupted"
        assert "cut short" in staff.get(f"{base}change/").text

        with session.follow() as events:
            assert staff.post(f"{base}delete/", data={"post": "yes"}).status_code == 302
            events.until(lambda event: event["type"] == "session.deleted")
