import json

import pytest

from chatkit_django.commands import sessions
from chatkit_django.runner.configured import builtins
from chatkit_django.store.workspaces import get_workspace

FILE_TOOLS = ["read_file", "list_dir", "find_files", "grep", "write_file", "edit_file", "apply_patch"]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "workspaces"


@pytest.fixture
def agent(make_agent, root):
    return make_agent({"agent": {"tool_names": [*FILE_TOOLS, *builtins.SHELL]}, "runtime": {"workspace": root}})


@pytest.fixture
def trusted(agent):
    agent.configure_tools("*", requires_approval=False)


def test_only_named_tools_are_offered(make_agent, offered, chatkit, caplog):
    make_agent({})
    assert offered() == []
    make_agent({"agent": {"tool_names": ["grep"]}})
    assert offered() == ["grep"]
    make_agent({"agent": {"tool_names": ["grpe"]}})
    assert chatkit.send("Go.").status == "failed"
    assert "agent.tool_names has 'grpe'" in caplog.text


def test_writing_waits_for_approval_and_reading_does_not(agent, use, root, chatkit):
    turn = use("write_file", path="notes/a.txt", content="hello")
    assert (turn.status, list(root.rglob("a.txt"))) == ("waiting", [])
    turn.approve()
    use("edit_file", path="notes/a.txt", old_text="hello", new_text="héllo").approve()

    # Twice, since bumblehive would answer a second read with nothing.
    assert [use("read_file", path="notes/a.txt").calls[0].result["content"] for _ in range(2)] == ["1| héllo"] * 2
    assert use("read_file", path="absent").calls[0].state == "error"
    assert str(root) not in json.dumps(chatkit.model.requests[-1].body)
    assert use("apply_patch", edits=[{"path": "b", "action": "add", "new_text": "b"}]).status == "waiting"


def test_a_workspace_is_one_sessions_and_goes_with_it(trusted, use, chatkit, root):
    use("write_file", path="a.txt", content="hello")
    first, chatkit.session = chatkit.session, None

    assert use("list_dir", path=".").calls[0].result["entries"] == []
    sessions.delete_session(first)
    assert list(root.iterdir()) == [get_workspace(chatkit.session, root)]


def test_no_file_tool_leaves_the_workspace(trusted, use, chatkit, root, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    outside = tmp_path / "outside.txt"
    outside.write_text("secret")
    use("list_dir", path=".")
    (get_workspace(chatkit.session, root) / "link").symlink_to(outside)
    paths = ["../../outside.txt", str(outside), "~/outside.txt", "./~/outside.txt", "link"]
    turns = [
        *(use("read_file", path=path) for path in paths),
        use("write_file", path="link", content="x"),
        use("edit_file", path="link", old_text="secret", new_text="x"),
        use("apply_patch", edits=[{"path": f" {outside}", "action": "add", "new_text": "x"}]),
        use("list_dir", path=".."),
        use("find_files", path=".."),
        use("grep", pattern="secret", path="../.."),
    ]

    assert {turn.calls[0].error for turn in turns} == {builtins.OUTSIDE}
    assert "leaves the workspace" in use("grep", pattern="secret").calls[0].error
    assert outside.read_text() == "secret"


def test_no_call_can_make_the_worker_do_unbounded_work(trusted, use):
    use("write_file", path="a.txt", content="a" * 10_000 + " (a+)")
    found = use("grep", pattern="(a+)", output_mode="count", fixed_strings=False).calls[0].result

    assert "a.txt" in json.dumps(found)
    assert "a.txt" not in json.dumps(use("grep", pattern="a{3}", fixed_strings=False).calls[0].result)
    assert (
        "too large"
        in use("edit_file", path="a.txt", old_text="a", new_text="b" * 9000, replace_all=True).calls[0].error
    )
    assert "PDF" in use("read_file", path="a.PDF").calls[0].error


def test_the_shell_is_for_superusers_unless_the_agent_says_otherwise(agent, use, offered, chatkit, monkeypatch):
    monkeypatch.setenv("SITE_SECRET", "secret")
    assert offered() == FILE_TOOLS
    assert use("exec", command="echo hello").calls[0].state == "error"

    agent.configure_tools("exec", enabled=True)
    assert use("exec", command="echo $PWD $SITE_SECRET").approve().calls[0].result["stdout"] == ".\n"
    chatkit.user.is_superuser = True
    chatkit.user.save()
    assert offered() == [*FILE_TOOLS, *builtins.SHELL]


def test_a_command_in_the_background_belongs_to_its_session(agent, use, chatkit):
    agent.configure_tools("*", requires_approval=False, enabled=True)
    id = use("exec", command="head -n 1", yield_time_ms=0).calls[0].result["session_id"]
    owner, chatkit.session = chatkit.session, None
    assert use("write_stdin", session_id=id, chars="no\n").calls[0].state == "error"

    chatkit.session = owner
    assert use("write_stdin", session_id=id, chars="yes\n", wait_for="yes").calls[0].result["output"] == "yes\n"
