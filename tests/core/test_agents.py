"""An agent's functions, what its model is told, and the limits of a run."""

import asyncio
import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone
from django.utils.translation import gettext_lazy

from chatkit_django import Refused, ToolContext
from chatkit_django.models import Run
from chatkit_django.testing import call

from ..support.local import LocalClient
from .support import offered, states, texts, told


def tenant_of(request):
    return {"tenant": request.headers.get("X-Tenant")}


def as_async(function):
    async def wrapper(*args):
        return function(*args)

    return wrapper


@pytest.fixture(params=["sync", "async"])
def hook(request):
    return as_async if request.param == "async" else lambda function: function


def test_the_model_gets_only_what_the_host_wrote(session, model, agent):
    agent.instructions = "Be brief."
    session.ask("Hi", context={"page": "/cart"})

    assert model.requests[0].body == {
        "model": "scripted",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def test_with_no_agents_there_is_a_plain_assistant(api, model, configure):
    configure(AGENTS=[])
    assert api.call("GET", "agents") == {"agents": ["assistant"]}
    assert (api.session().ask("Hi")["status"], offered(model)) == ("completed", [])


def test_a_tool_gets_the_context_of_its_run(api, session, model, agent, configure, chatkit_user):
    contexts = []

    @agent.tool
    def look(ctx: ToolContext) -> None:
        contexts.append(ctx)

    configure(CONTEXT=f"{__name__}.tenant_of")
    api.headers["X-Tenant"] = "acme"
    model.will(call("look"))
    session.ask("Look", runId="r1", context={"tenant": "forged"})
    [ctx] = contexts

    assert (ctx.user, ctx.scope) == (chatkit_user, f"user:{chatkit_user.pk}")
    assert (ctx.session.uid, ctx.run.uid, ctx.tool_call_id) == (session.id, "r1", session.calls()[0]["toolCallId"])
    assert ctx.input == {"content": [{"type": "text", "text": "Look"}]}
    assert (ctx.context, ctx.client_context) == ({"tenant": "acme"}, {"tenant": "forged"})
    assert "acme" not in json.dumps([session.seen, session.history()])


def test_instructions_config_and_enabled_follow_the_tenant(api, session, model, agent, configure, hook, dump):
    configure(CONTEXT=f"{__name__}.tenant_of")
    agent.instructions = hook(lambda ctx: f"You work for {ctx.context['tenant']}.")
    agent.config = hook(
        lambda ctx: {
            "provider": {"model": f"model-{ctx.context['tenant']}", "api_key": f"key-{ctx.context['tenant']}"},
            "generation": {"temperature": 0.5},
        }
    )
    agent.tool(name="premium", enabled=hook(lambda ctx: ctx.context["tenant"] == "acme"))(lambda: "used")

    for tenant, tools, state in [("acme", ["premium"], "ok"), ("globex", [], "error")]:
        api.headers["X-Tenant"] = tenant
        model.will(call("premium"))
        session.ask("Hi")
        request = model.requests[-1]
        assert (request.key, request.body["model"]) == (f"key-{tenant}", f"model-{tenant}")
        assert (told(model, "system"), request.body["temperature"]) == ([f"You work for {tenant}."], 0.5)
        assert (offered(model), states(session)[-1]) == (tools, state)
    assert "globex" in dump()
    assert "key-" not in dump()


@pytest.fixture
def dump(capsys):
    def read():
        call_command("dumpdata", "chatkit_django")
        return capsys.readouterr().out

    return read


def test_a_url_from_a_function_never_gets_the_key_of_the_site(session, model, agent, monkeypatch):
    monkeypatch.setenv("BUMBLEHIVE_API_KEY", "site-key")
    agent.config = lambda ctx: {"provider": ctx.client_context}
    session.ask("Hi")
    session.ask("Hi", context={"base_url": "https://tenant.example/v1"})
    assert [request.key for request in model.requests] == ["site-key", ""]


@pytest.mark.parametrize("option", ["instructions", "config"])
@pytest.mark.parametrize("error", [KeyError, StopIteration, SystemExit])
def test_a_function_that_raises_fails_the_run_and_says_no_more(session, agent, caplog, option, error):
    def fail(ctx):
        raise error("a-secret")

    setattr(agent, option, fail)
    assert session.ask("Hi")["error"]["code"] == "internal_error"
    assert "a-secret" in caplog.text
    assert "a-secret" not in json.dumps(session.seen)


def test_without_a_model_the_run_says_so(session, monkeypatch):
    monkeypatch.delenv("BUMBLEHIVE_MODEL")
    assert session.ask("Hi")["error"]["code"] == "model_not_configured"


def test_before_send_refuses_every_kind_of_input_but_not_a_repeat(session, agent, hook):
    session.ask("One", runId="r1", messageId="m1")
    session.send("Two", runId="r2")
    session.catch_up()
    asked = []

    def check_plan(ctx):
        asked.append(ctx.input["content"][0]["text"])
        raise Refused("plan_required", gettext_lazy("Upgrade."))

    agent.before_send(hook(check_plan))
    for path in ("runs", "messages/m1/edit", "messages/m1/regenerate", "runs/r2/steer"):
        assert session.post(path, 403, input="New") == {"code": "plan_required", "message": "Upgrade."}
    assert session.send("One", runId="r1") == "r1"
    assert (asked, session.catch_up()) == (["New", "New", "One", "New"], [])


def test_a_hook_that_raises_stores_nothing_and_says_no_more(session, agent):
    agent.before_send(lambda ctx: {}["a-secret"])
    error = session.post("runs", 500, input="Hi")
    assert error == {"code": "internal_error", "message": "Something went wrong on the server."}
    assert session.catch_up() == []


def test_allow_hides_an_agent_and_closes_its_sessions(api, session, agent, hook):
    session.ask("Hi")
    agent.allow = hook(lambda user: user.is_staff)

    assert not {"tester", "staff"} & set(api.call("GET", "agents")["agents"])
    assert api.call("POST", "sessions", {"agent": "tester"}, 400) == api.call("POST", "sessions", {"agent": "x"}, 400)
    assert api.call("POST", "sessions", {}, 201)["agent"] != "tester"
    assert session.post("runs", 403, input="Again")["code"] == "not_allowed"
    assert texts(session) == ["Hi", "ok"]


@pytest.mark.parametrize("change", [{"is_active": False}, {"is_staff": False}])
def test_a_run_is_not_continued_for_a_sender_who_lost_access(
    worker, model, agent, refunds, django_user_model, change, monkeypatch
):
    # The checks of the request that sent a run stand for a moment.
    monkeypatch.setattr("chatkit_django.runner.sender.FRESH", timedelta(0))
    agent.allow = lambda user: user.is_staff
    sender, colleague = (django_user_model.objects.create(email=name, team="t", is_staff=True) for name in "ab")
    session = LocalClient(sender, worker).session()
    model.will(call("refund"))
    session.ask("Refund it", runId="r1")
    django_user_model.objects.filter(pk=sender.pk).update(**change)

    session.client = LocalClient(colleague, worker)
    session.answer("r1", session.calls()[0], approved=True)
    assert session.work()[-1]["run"]["error"]["code"] == "not_allowed"
    assert (states(session), refunds) == (["cancelled"], [])


@pytest.mark.parametrize("by", ["setting", "config"])
def test_steps_are_counted_across_waits(session, model, agent, refunds, configure, by):
    if by == "setting":
        configure(MAX_STEPS=2)
    else:
        agent.config = {"runtime": {"max_iterations": 2}}
    model.will(call("refund"), call("refund"))
    session.ask("Loop", runId="r1")
    for _ in range(2):
        session.answer("r1", session.calls()[-1], approved=True)
        session.work()

    assert (session.run("r1")["error"]["code"], len(model.requests)) == ("step_limit", 2)
    assert session.ask("Next")["status"] == "completed"


def test_a_run_has_a_time_limit(session, model, agent, configure):
    @agent.tool
    async def hang() -> None:
        await asyncio.Event().wait()

    configure(RUN_TIMEOUT_SECONDS=2)
    model.will(call("hang"))
    assert session.ask("Hang")["error"]["code"] == "time_limit"
    assert "outcome is unknown" in session.calls()[0]["error"]


def test_waiting_does_not_count_against_the_time_limit(session, model, refunds):
    model.will(call("refund"))
    session.ask("Refund it", runId="r1")
    last_week = timezone.now() - timedelta(days=7)
    Run.objects.update(created_at=last_week, started_at=last_week)
    session.answer("r1", session.calls()[0], approved=True)
    assert session.work()[-1]["type"] == "completed"


def test_old_turns_drop_out_whole(session, model, agent):
    agent.instructions = "Be brief."
    agent.config = {"runtime": {"context_window_tokens": 2000}}
    agent.tool(name="look")(lambda: "r" * 500)
    for number in range(6):
        model.will(call("look"), "a" * 500)
        assert session.ask(f"q{number}")["status"] == "completed"

    assert told(model)[:2] == ["Be brief.", "q2"]
    assert told(model, "user") == ["q2", "q3", "q4", "q5"]
    assert len(session.messages()) == 18


def test_a_long_turn_gives_up_its_oldest_results(session, model, agent):
    agent.config = {"runtime": {"context_window_tokens": 2000}}
    agent.tool(name="look")(lambda: "r" * 1500)
    model.will(*[call("look")] * 4)

    assert session.ask("Look")["status"] == "completed"
    assert [result == "r" * 1500 for result in told(model, "tool")] == [False, False, True, True]
