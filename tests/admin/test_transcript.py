import re

from django.core.files.uploadedfile import SimpleUploadedFile

from chatkit_django import chat
from chatkit_django.commands import attachments, runs, turns
from chatkit_django.models import Feedback, Message, Session
from chatkit_django.protocol.requests import Send, Steer, validate
from chatkit_django.testing import call
from chatkit_django.testing.chat import Turn

from .conftest import ROOT, transcript

MARKUP = "<script>alert(1)</script>\"'><img src=x onerror=alert(2)>{{ 7|add:7 }}"


def in_order(text, *pieces):
    return re.search(".*".join(map(re.escape, pieces)), text)


def test_it_shows_what_clients_are_not_shown(chatkit, staff):
    chatkit.model.will({"reasoning": ["Let me ", "think."], **call("record", name="hidden-argument")}, "All done.")
    chatkit.send("Record it.")
    answer = Message.objects.filter(role="assistant").latest("position")
    Feedback.objects.create(message=answer, user=chatkit.user, rating="down", comment="Too terse.")

    assert in_order(
        staff.read(transcript(chatkit.session)),
        *("User chatkit@example.com", "Record it.", "Reasoning Let me think.", "Tool record ok"),
        *('Arguments {"name":"hidden-argument"}', 'Result {"recorded":"hidden-argument"', "All done."),
        *("Rated down chatkit@example.com Too terse.", "completed first token", "took", "20 tokens in, 4 out"),
    )


def test_it_says_who_approved_and_who_denied(chatkit, staff):
    chatkit.model.will(call("refund", name="first"), call("refund", name="second"), "Done.")
    chatkit.send("Refund both.").approve().deny("Only one.")

    text = staff.read(transcript(chatkit.session))
    assert in_order(
        text, "first", "Approved by chatkit@example.com", "second", "Denied by chatkit@example", "Only one."
    )


def test_it_shows_errors_of_tools_and_runs(talk, staff):
    run = talk("Try.", call("fail", politely=True), {"status": 401})

    assert in_order(
        staff.read(transcript(run.session)), "Error Out of stock.", "failed model_auth The model's provider"
    )


def test_replaced_turns_are_set_apart(chatkit, staff):
    chatkit.model.will("Old answer.", "New answer.")
    turn = chatkit.send("Old question.")
    edit = validate(Send, {"input": "New question."})
    Turn(turn.actor, turns.edit(turn.actor, chatkit.session, turn.run.message_uid, edit)).settle()

    old, new = staff.page(transcript(chatkit.session)).content.decode().split('<section class="chatkit-turn')[1:]
    assert in_order(" ".join(old.split()), "chatkit-replaced", "Old question.", "Old answer.")
    assert "New answer." in new and "chatkit-replaced" not in new


def test_input_that_the_model_has_not_had_is_shown(chatkit, staff):
    turn = chatkit.send("First.")
    active = chat.send(chatkit.session, "Second.")
    runs.steer(turn.actor, active, validate(Steer, {"input": "A steer."}))
    chat.abort(chat.send(chatkit.session, "Withdrawn."))
    chat.send(chatkit.session, "Queued.")

    text = staff.read(transcript(chatkit.session))
    assert in_order(text, "Second.", "not yet read by the model A steer.", "Withdrawn. interrupted", "Queued. queued")


def test_text_stays_text_on_every_page(chatkit, staff):
    chatkit.user.email = MARKUP
    chatkit.user.save()
    calls = [{"name": "repeat", "args": {"text": MARKUP, "times": 1}}, {"name": "refund", "args": {"name": MARKUP}}]
    chatkit.model.will({"reasoning": [MARKUP], "text": [MARKUP], "calls": calls}, MARKUP)
    turn = chatkit.send({"content": [{"type": "text", "text": MARKUP}, {"type": "ref", "to": MARKUP}]}).deny(MARKUP)
    Session.objects.update(metadata={MARKUP: MARKUP}, scope=MARKUP)
    Feedback.objects.create(message=Message.objects.latest("position"), user=chatkit.user, rating="up", comment=MARKUP)
    key = chatkit.session.pk

    for path in ("session/", f"session/{key}/change/", f"session/{key}/delete/", "run/", "feedback/", "overview/"):
        page = staff.page(path).content.decode()
        assert "<script>alert" not in page and "<img src=x" not in page
        assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in staff.page(f"run/{turn.run.pk}/change/").content.decode()


def test_a_long_value_is_cut_and_links_to_all_of_it(talk, staff):
    run = talk("Go.", call("repeat", text="<b>", times=100_000), "x" * 20_000 + "TAIL")
    page = staff.page(transcript(run.session)).content.decode()

    assert len(page) < 100_000 and "TAIL" not in page
    result, text = (staff.get(url) for url in re.findall(r'href="([^"]+)">Show all', page))
    assert (result.content, text.content) == (b"<b>" * 100_000, b"x" * 20_000 + b"TAIL")
    assert (result["Content-Type"], result["X-Content-Type-Options"]) == ("text/plain; charset=utf-8", "nosniff")


def test_values_and_files_are_served_only_under_their_own_session(chatkit, talk, staff):
    actor = chatkit.send("Hello.").actor
    file = attachments.upload(actor, SimpleUploadedFile("notes.txt", b"From the file."))
    turn = chatkit.send({"content": [{"type": "attachment", "attachmentId": file.pk.hex}]})
    key, other = chatkit.session.pk, talk("Another.").session_id
    [url] = re.findall(r'href="([^"]+/files/[^"]+)"', staff.page(f"session/{key}/change/").content.decode())

    assert staff.get(url).content == b"From the file."
    assert staff.get(url.replace(f"/{key}/", f"/{other}/")).status_code == 404
    assert staff.get(f"{ROOT}session/{key}/files/nonsense/").status_code == 404
    assert staff.get(f"{ROOT}session/{key}/parts/{turn.parts[0].pk}/text/").content == b"ok"
    assert staff.get(f"{ROOT}session/{key}/parts/{turn.parts[0].pk}/message/").status_code == 404
    assert staff.get(f"{ROOT}session/{other}/parts/{turn.parts[0].pk}/text/").status_code == 404


def test_a_long_transcript_is_paged_and_links_lead_to_the_right_page(chatkit, staff):
    session = chat.create_session(chatkit.user)
    posted = [chat.post_message(session, f"note-{number}.") for number in range(120)]

    def notes(**query):
        return [int(number) for number in re.findall(r"note-(\d+)\.", staff.read(transcript(session), **query))]

    assert notes(p=1) + notes(p=2) + notes(p=3) == list(range(120))
    assert notes() == notes(p=999) == notes(at="nonsense") == notes(p=3)
    assert notes(at=posted[49].position) == notes(p=1)
    assert notes(at=posted[50].position) == notes(p=2)


def test_a_session_that_is_gone_leads_back_to_the_index(staff):
    for key in ("12345", "nonsense", "9" * 30):
        assert staff.get(f"{ROOT}session/{key}/change/").url == "/admin/"
