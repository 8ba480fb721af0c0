import io
import os
import pty
import select
import signal
import subprocess
import sys
import time
import uuid

import pytest
from django.core.management import CommandError, call_command

from chatkit_django.models import Part, Run, Session
from chatkit_django.testing import call, script
from project.processes import ROOT
from tests.host.models import Effect, Member

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\x08\r\u202e"


@pytest.fixture
def talk(chatkit, monkeypatch):
    """Return a function that types some lines, and gives the standard output and the standard error."""

    def talk(typed, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        out, err = io.StringIO(), io.StringIO()
        call_command("chatkit_chat", f"--user={chatkit.user.email}", *arguments, stdout=out, stderr=err)
        return out.getvalue(), err.getvalue()

    return talk


def test_lines_are_turns_of_one_session_which_can_be_continued(chatkit, talk):
    chatkit.model.will("One.", "Two.", "Three.")

    assert talk("First\n\nSecond\n", "--session=mine")[0] == "One.\nTwo.\n"
    assert talk("", "--session=mine", "Third")[0] == "Three.\n"
    assert (Session.objects.get().uid, len(chatkit.model.requests[-1].body["messages"])) == ("mine", 6)


def test_tools_are_shown_as_clients_see_them(chatkit, talk):
    chatkit.model.will({"text": ["Adding."], **call("add", a=1, b=2)}, call("record", name="hidden"), "Three.")
    out, err = talk("Add\n")

    assert out == "Adding.\nThree.\n"
    assert err.splitlines()[1:] == ['* add {"a":1,"b":2}', "* add: ok 3", "* record ...", "* record: ok"]


@pytest.mark.parametrize(
    ("reply", "state", "reason"),
    [("Y\n", "ok", ""), ("\n", "denied", ""), ("yes, but less\n", "denied", "yes, but less"), ("", "cancelled", "")],
)
def test_only_a_yes_approves(chatkit, talk, reply, state, reason):
    chatkit.model.will(call("refund", name="order"), "Done.")
    out, err = talk(f"Refund\n{reply}")
    part = Part.objects.get(type="tool-call")

    assert 'refund needs approval: {"name":"order"}' in err
    assert (part.state, part.reason, Effect.objects.exists()) == (state, reason, state == "ok")
    assert out == ("Done.\n" if reply else "")


def test_the_model_cannot_send_escapes(chatkit, talk):
    calls = [{"name": "repeat", "args": {"text": ESCAPES, "times": 1}}, {"name": "refund", "args": {"name": ESCAPES}}]
    chatkit.model.will({"text": list(ESCAPES), "calls": [*calls, {"name": ESCAPES, "args": {}}]}, "你好\t👩‍👩‍👧")
    out, err = talk("Go\nn\n")

    assert not set(out + err) & set("\x1b\x07\x9b\x08\r\u202e")
    assert out == "\\x1b]0;title\\x07\\x1b[2J\\x9b31m\\x08\\u202e\n你好\t👩‍👩‍👧\n"


def test_a_failure_is_explained_and_the_chat_goes_on(chatkit, talk):
    chatkit.model.will({"status": 401}, "Back.", {"status": 401})
    out, err = talk("One\nTwo\n")

    assert out == "Back.\n" and "credentials. (model_auth)" in err
    with pytest.raises(CommandError, match="did not complete"):
        talk("", "Three")


def test_who_chats_is_never_guessed_among_several(chatkit, talk):
    with pytest.raises(CommandError, match="no such agent"):
        talk("", "--agent=staff")
    with pytest.raises(CommandError, match="No user has the email 'nobody'"):
        talk("", "--user=nobody")
    root = Member.objects.create(email="root@example.com", is_superuser=True)
    call_command("chatkit_chat", "Hello", stdout=io.StringIO(), stderr=io.StringIO())
    assert Run.objects.get().user == root

    Member.objects.update(is_superuser=True)
    with pytest.raises(CommandError, match="--user"):
        call_command("chatkit_chat", "Hello")


def test_in_a_terminal_it_streams_asks_and_stops_on_ctrl_c(stack):
    with stack.client() as client:
        members = stack.sql("SELECT id, email FROM host_member")
    [email] = [email for key, email in members if uuid.UUID(str(key)) == uuid.UUID(client.user_id)]
    name, (ours, theirs) = uuid.uuid4().hex, pty.openpty()
    command = [sys.executable, "manage.py", "chatkit_chat", f"--user={email}", f"--session={name}"]
    process = subprocess.Popen(command, cwd=ROOT, env=stack.env, stdin=theirs, stdout=theirs, stderr=theirs)
    screen = b""

    def expect(text, then=""):
        nonlocal screen
        deadline = time.monotonic() + 90
        while text.encode() not in screen:
            assert select.select([ours], [], [], max(0, deadline - time.monotonic()))[0], screen
            screen += os.read(ours, 4096)
        screen = screen.partition(text.encode())[2]
        os.write(ours, then.encode())

    try:
        expect("> ", script({"words": 3, "linger": 120}) + "\n")
        expect("w0 w1 w2")
        process.send_signal(signal.SIGINT)
        expect("Stopped.")
        expect("> ", script(call("refund", name=name), {"words": 1}) + "\n")
        expect("Approve?", "y\n")
        expect("w0")
        expect("> ", "\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)

    statuses = "SELECT status FROM chatkit_django_run r JOIN chatkit_django_session s ON s.id = r.session_id"
    assert stack.sql(f"{statuses} WHERE s.uid = %s ORDER BY position", name) == [("interrupted",), ("completed",)]
    assert len(stack.effects(name)) == 1
