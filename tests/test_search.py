import sys
import unicodedata

import pytest

from chatkit_django import chat
from chatkit_django.commands import directory, turns
from chatkit_django.commands.actor import Actor
from chatkit_django.models.fields import searchable
from chatkit_django.protocol.requests import ListSessions, Send


@pytest.mark.parametrize("max_matches", [1, 2, 500])
def test_a_common_word_finds_the_same_sessions_as_a_rare_one(chatkit, monkeypatch, max_matches):
    monkeypatch.setattr(directory, "MAX_MATCHES", max_matches)
    actor = Actor.for_user(chatkit.user)
    for id, text in [("a", "Parcel"), ("b", "Other"), ("c", "PARCELS"), ("d", "A parcel"), ("replaced", "Parcel")]:
        session = chat.create_session(chatkit.user, id=id, title="-")
        chat.wait(chat.send(session, text, message_id="m"))
    chat.wait(turns.edit(actor, session, "m", Send.model_validate({"input": "Other"})))
    chat.create_session(chatkit.user, id="titled", title="Parcel")
    chat.post_message(chat.create_session(chatkit.user, scope="elsewhere"), "Parcel")
    found = directory.list_sessions(actor, ListSessions(q="parcel"))["sessions"]

    assert [session["id"] for session in found] == ["titled", "d", "c", "a"]


def test_no_run_of_combining_marks_is_normalised_whole():
    characters = map(chr, range(sys.maxunicode + 1))
    marks = [each for each in characters if unicodedata.combining(unicodedata.normalize("NFKD", each)[0])]

    assert [mark for mark in marks if searchable(mark * 100) != searchable(mark * 30)] == []


def test_a_message_of_combining_marks_is_stored_whole_and_found(chatkit):
    text = "Parcel" + "\u0301" * 60_000 + "\u0316" * 60_000 + " Cafe\u0301"
    turn = chatkit.send(text)
    found = directory.list_sessions(turn.actor, ListSessions(q="café"))["sessions"]

    assert (turn.status, turn.messages[0]["parts"][0]["text"], len(found)) == ("completed", text, 1)
