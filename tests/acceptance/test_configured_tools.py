"""MCP servers, skills and built-in tools."""

import uuid

import pytest

from chatkit_django.testing import call, script

from ..support.client import calls_in, is_waiting
from ..support.mcp import open_mcp_server
from ..support.stack import eventually


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with open_mcp_server(tmp_path_factory.mktemp("mcp")) as server:
        yield server


@pytest.fixture
def session(stack):
    with stack.client(team="equipped") as api:
        yield api.session(agent="equipped")


def approve(session, run):
    session.post(f"runs/{run}/tool-calls/{calls_in(session.messages())[-1]['toolCallId']}", 202, approved=True)
    assert session.wait(run)["type"] == "completed"


def test_an_mcp_tool_runs_once_and_only_after_its_approval(session, server):
    name = uuid.uuid4().hex
    steps = script(call("mcp_crm_add", a=1, b=2), call("mcp_crm_pay", name=name, amount=500), "Paid.")
    session.ask(steps, is_waiting, runId="r1", context=server.config())
    assert server.count(name) == 0
    approve(session, "r1")

    assert [each["result"] for each in calls_in(session.messages())] == [3, {"paid": 500}]
    assert server.count(name) == 1


def test_stopping_an_mcp_call_leaves_the_connection_usable(session, server):
    name = uuid.uuid4().hex
    run = session.send(script(call("mcp_crm_slow", name=name, seconds=60)), context=server.config())
    eventually(lambda: server.count(name))
    session.post(f"runs/{run}/abort", 200)
    session.ask(script(call("mcp_crm_add", a=1, b=2)), context=server.config())

    assert [each["state"] for each in calls_in(session.messages())] == ["error", "ok"]
    assert server.count(name) == 1


def test_an_agent_answers_while_its_mcp_server_refuses_it(session, server):
    config = server.config(url=f"http://127.0.0.1:{server.port}/elsewhere")

    assert session.ask("Hello.", context=config)[-1]["type"] == "completed"


def test_a_skill_and_a_workspace(stack, session, tmp_path):
    tag = uuid.uuid4().hex
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/SKILL.md").write_text("---\nname: notes\ndescription: Taking notes.\n---\nWrite it down.")
    config = {
        "skills_dir": str(tmp_path),
        "agent": {"skill_names": ["notes"], "tool_names": ["write_file"]},
        "runtime": {"workspace": str(tmp_path / "work")},
    }
    steps = script(call("read_skill", name="notes"), call("write_file", path="a.txt", content=tag), "Noted.")
    session.ask(steps, is_waiting, runId="r1", context=config)
    assert not list(tmp_path.glob("work/*/a.txt"))
    approve(session, "r1")
    request = str(stack.model_requests(tag)[-1]["body"])

    assert [file.read_text() for file in tmp_path.glob("work/*/a.txt")] == [tag]
    assert "Write it down." in request
    assert str(tmp_path) not in request
