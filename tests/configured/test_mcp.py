import json
import signal

import pytest

from chatkit_django.runner.configured import connections
from chatkit_django.testing import call

from ..support.client import calls_in
from ..support.mcp import SCRIPT, open_mcp_server
from ..support.stack import eventually


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with open_mcp_server(tmp_path_factory.mktemp("mcp")) as server:
        yield server


@pytest.fixture(autouse=True)
def no_connections():
    yield
    for each in connections._servers().values():
        connections.host_loop().call(each.disconnect)
    connections._servers.forget()


def test_a_tool_is_described_and_called_and_shows_only_its_name(server, make_agent, use, chatkit):
    make_agent(server.config())
    turn = use("mcp_crm_add", a=2, b=3)
    first, second = (request.body for request in chatkit.model.requests)

    assert first["tools"][0]["function"]["description"] == "Add two numbers."
    assert first["tools"][0]["function"]["parameters"]["required"] == ["a", "b"]
    assert second["messages"][-1]["content"] == "5"
    assert sorted(calls_in(turn.messages)[0]) == ["id", "state", "toolCallId", "toolName", "type"]


def test_the_config_narrows_the_tools_and_an_agents_own_come_first(server, make_agent, offered, use):
    config = server.config(enabled_tools=["add", "mcp_crm_pay", "fail", "erase"])
    agent = make_agent({**config, "agent": {"tool_names": ["mcp_crm_?a*", "mcp_crm_add", "mcp_crm_slow"]}})
    agent.configure_tools("*_fail", enabled=lambda ctx: ctx.user.is_staff)
    agent.tool(name="mcp_crm_add")(lambda: "ours")

    assert offered() == ["mcp_crm_add", "mcp_crm_pay"]
    assert use("mcp_crm_add").calls[0].result == "ours"
    assert [use(name).calls[0].error for name in ("mcp_crm_fail", "mcp_crm_erase")] == [
        "No such tool is available."
    ] * 2


def test_rules_decide_on_approval_and_a_denied_call_never_runs(server, make_agent, use):
    agent = make_agent(server.config())
    agent.configure_tools("mcp_crm_pay", requires_approval=lambda ctx, args: args["amount"] > 100)

    assert use("mcp_crm_pay", name="small", amount=5).calls[0].result == {"paid": 5}
    assert use("mcp_crm_pay", name="denied", amount=500).deny().calls[0].state == "denied"
    assert use("mcp_crm_erase").status == "waiting"
    agent.configure_tools("mcp_*", requires_approval=False)
    assert use("mcp_crm_erase").calls[0].result == "erased"
    assert (server.count("small"), server.count("denied")) == (1, 0)


def test_a_rule_that_matches_nothing_is_logged(server, make_agent, offered, caplog):
    make_agent(server.config()).configure_tools("pay", requires_approval=True)
    offered()

    assert "matches configure_tools('pay')" in caplog.text


def test_bad_arguments_are_explained_without_their_values(server, make_agent, use):
    make_agent(server.config())
    error = use("mcp_crm_pay", amount="private").calls[0].error

    assert error == "Invalid arguments. amount: should have type integer; 'name' is a required property"


def test_a_servers_error_reaches_the_model_and_not_the_client(server, make_agent, use, chatkit):
    make_agent(server.config())
    turn = use("mcp_crm_fail")

    assert (turn.status, turn.calls[0].state) == ("completed", "error")
    assert "secret-from-the-server" in chatkit.model.requests[-1].body["messages"][-1]["content"]
    assert "secret" not in json.dumps(turn.messages)


def test_a_long_name_is_shortened_and_a_picture_is_left_out(server, make_agent, offered, use):
    make_agent(server.config())
    name = offered()[-1]

    assert len(name) == 64
    assert use(name).calls[0].result == "A chart:\n[Left out: content of type image/png.]"


def test_a_slow_call_ends_at_its_limit_and_the_next_one_works(server, make_agent, use):
    agent = make_agent(server.config(tool_timeout=1))
    agent.configure_tools("mcp_crm_add", timeout=30)

    assert "over 1 seconds" in use("mcp_crm_slow", name="slow", seconds=20).calls[0].error
    assert use("mcp_crm_add", a=1, b=1).calls[0].result == 2


def test_each_key_keeps_its_own_connection_in_a_bounded_cache(server, make_agent, chatkit, monkeypatch):
    monkeypatch.setattr(connections, "MAX_SERVERS", 2)
    make_agent(lambda ctx: server.config(headers={"X-Key": ctx.context}))

    def whoami(key):
        chatkit.model.will(call("mcp_crm_whoami"))
        return chatkit.send("Go.", trusted_context=key).calls[0].result

    a, b = whoami("a"), whoami("b")
    oldest = [*connections._servers().values()][1]._connection.client
    assert (a["key"], b["key"], whoami("a")) == ("a", "b", a)
    whoami("c")
    eventually(lambda: not oldest.is_connected())
    assert whoami("a") == a
    assert whoami("b")["session"] != b["session"]


def test_a_call_that_kills_its_server_is_not_repeated_and_the_agent_recovers(server, make_agent, use, offered, caplog):
    agent = make_agent(server.config())
    agent.configure_tools("mcp_crm_crash", timeout=3)

    assert use("mcp_crm_crash", name="crash").calls[0].state == "error"
    server.kill()
    assert "did not run" in use("mcp_crm_add", a=1, b=1).calls[0].error
    assert "MCP server crm cannot be reached" in caplog.text
    server.start()
    assert use("mcp_crm_add", a=1, b=1).calls[0].result == 2
    assert server.count("crash") == 1


def test_a_restart_between_calls_goes_unnoticed(server, make_agent, use):
    make_agent(server.config())
    before = use("mcp_crm_whoami").calls[0].result
    server.kill()
    server.start()

    assert use("mcp_crm_whoami").calls[0].result["session"] != before["session"]


def test_a_server_that_hangs_costs_only_its_tools(server, make_agent, offered, monkeypatch):
    make_agent(server.config())
    server.signal(signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(connections, "CONNECT_SECONDS", 0.5)
            assert offered() == []
    finally:
        server.signal(signal.SIGCONT)

    assert "mcp_crm_add" in eventually(offered)


def test_a_script_is_a_server_only_in_a_static_config(make_agent, use, offered, chatkit, caplog):
    config = {"mcp_servers": [{"name": "local", "url": str(SCRIPT)}]}
    make_agent(config)
    eventually(offered)
    assert use("mcp_local_add", a=1, b=2).calls[0].result == 3

    make_agent(lambda ctx: config)
    assert chatkit.send("Go.").status == "failed"
    assert "needs an HTTP URL" in caplog.text
