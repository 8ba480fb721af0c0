"""Calls that wait: for a person's approval, or for a client's result."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import permutations

import pytest
from pydantic import BaseModel

from chatkit_django import ToolContext
from chatkit_django.models import Part, Session
from chatkit_django.signals import approval_requested, run_finished
from chatkit_django.testing import call

from .support import calls, offered, states, texts, told

LOCATE = {"name": "locate", "description": "Where the user is.", "parameters": {"type": "object", "properties": {}}}


@pytest.fixture
def waiting(session, model, refunds):
    model.will(call("refund", amount=5))
    assert session.ask("Refund it", runId="r1", messageId="m1")["status"] == "waiting"
    return session.calls()[0]


def test_a_waiting_call_shows_its_arguments_and_holds_no_worker(session, waiting, refunds, chatkit_user):
    assert (waiting["state"], waiting["args"], refunds) == ("awaiting-approval", {"amount": 5}, [])
    assert Session.objects.values_list("lease_until", "due").get() == (None, None)

    session.answer("r1", waiting, approved=True, args={"amount": 500})
    events = session.work()
    assert [event["part"].get("state") for event in events if "part" in event][:3] == ["pending", "running", "ok"]
    assert session.calls() == [{**waiting, "state": "ok", "approval": {"approved": True}}]
    assert refunds == [5]
    assert Part.objects.get(type="tool-call").answered_by == chatkit_user


@pytest.mark.parametrize("reason", [None, "Too much"])
def test_a_denial_and_its_reason_go_to_the_model(session, model, waiting, refunds, reason):
    session.answer("r1", waiting, approved=False, reason=reason)

    assert session.work()[-1]["type"] == "completed"
    assert (states(session), refunds) == (["denied"], [])
    assert session.calls()[0]["approval"] == {"approved": False, **({"reason": reason} if reason else {})}
    assert told(model)[-1] == "The user denied this call." + (" Their reason: Too much" if reason else "")


@pytest.mark.parametrize("approved", [True, False])
def test_the_same_answer_again_is_accepted_and_another_is_not(session, waiting, refunds, approved):
    for _ in range(3):
        session.answer("r1", waiting, approved=approved)
        assert session.answer("r1", waiting, 409, approved=not approved)["code"] == "already_answered"
        session.work()
    assert refunds == [5] * approved


@pytest.mark.parametrize("body", [{}, {"approved": "yes"}, {"result": "done"}, {"approved": True, "error": "x"}])
def test_only_an_approval_or_a_denial_answers_a_server_call(session, waiting, body):
    assert session.answer("r1", waiting, 400, **body)["code"] == "invalid_input"
    assert session.work() == []


def test_a_call_is_answered_only_through_its_own_run(session, waiting, model):
    model.will(call("refund"))
    session.ask("Another", runId="r2")
    session.answer("r1", session.calls()[1], 404, approved=True)
    session.answer("r2", {"toolCallId": "unknown"}, 404, approved=True)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_several_calls_are_answered_in_any_order(session, model, refunds, order):
    model.will(calls(*[("refund", {"amount": amount}) for amount in range(3)]))
    session.ask("Refund them", runId="r1")
    for index in order:
        assert (session.run("r1")["status"], len(model.requests)) == ("waiting", 1)
        session.answer("r1", session.calls()[index], approved=index != 1)
        session.work()

    assert refunds == [index for index in order if index != 1]
    assert told(model, "tool") == ["refunded 0", "The user denied this call.", "refunded 2"]
    assert session.run("r1")["status"] == "completed"


@pytest.mark.parametrize("is_async", [False, True])
def test_a_rule_sees_the_context_and_the_converted_arguments(session, model, agent, chatkit_user, is_async):
    def rule(ctx, args):
        return ctx.user != chatkit_user or args["amount"] > Decimal(100)

    async def async_rule(ctx, args):
        return rule(ctx, args)

    @agent.tool(requires_approval=async_rule if is_async else rule)
    def pay(amount: Decimal = Decimal(500)) -> None: ...

    model.will(calls(("pay", {"amount": "100.01"}), ("pay", {"amount": 100}), ("pay", {}), ("pay", {"amount": "x"})))
    session.ask("Pay")
    assert states(session) == ["awaiting-approval", "ok", "awaiting-approval", "error"]


def test_a_rule_that_fails_asks_for_approval(session, model, agent):
    @agent.tool(requires_approval=lambda ctx, args: args["misspelt"])
    def pay() -> None: ...

    model.will(call("pay"))
    assert session.ask("Pay")["status"] == "waiting"


def test_an_approval_does_not_outlast_the_right_to_the_tool(session, model, agent, chatkit_user):
    @agent.tool(requires_approval=True, enabled=lambda ctx: not ctx.user.is_staff)
    def pay(ctx: ToolContext) -> None: ...

    model.will(call("pay"))
    session.ask("Pay", runId="r1")
    session.answer("r1", session.calls()[0], approved=True)
    type(chatkit_user).objects.update(is_staff=True)
    session.work()

    assert (session.calls()[0]["error"], offered(model)) == ("No such tool is available.", [])


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        ("runs/r1/abort", {}, "aborted"),
        ("runs", {"input": "Never mind"}, "superseded"),
        ("messages/m1/edit", {"input": "Never mind"}, "superseded"),
        ("messages/m1/regenerate", {}, "superseded"),
    ],
)
def test_an_ignored_approval_never_blocks_the_session(session, waiting, refunds, path, body, reason):
    session.post(path, **body)
    [ended] = [event["run"] for event in session.work() if event["type"] == "interrupted"]

    assert (ended["interruptReason"], ended["workItems"][0]["state"]) == (reason, "cancelled")
    late = session.answer("r1", waiting, 404 if "messages" in path else 409, approved=True)
    assert late["code"] in ("not_found", "run_finished")
    assert (session.ask("Next")["status"], refunds) == ("completed", [])


@pytest.mark.parametrize(
    ("path", "questions"), [("runs", ["First", "Earlier", "Later"]), ("messages/m1/edit", ["Later", "Earlier"])]
)
def test_a_send_that_was_queued_behind_a_waiting_run_is_kept(session, model, refunds, path, questions):
    model.will(call("refund"))
    session.send("First", messageId="m1")
    session.send("Earlier", runId="r2")
    session.work()
    assert session.run("r2")["status"] == "queued"

    session.post(path, 202, input="Later")
    session.work()
    assert texts(session)[::2] == questions


def test_abort_after_an_approval_keeps_the_call_from_running(session, waiting, refunds):
    session.answer("r1", waiting, approved=True)
    session.post("runs/r1/abort")
    session.work()
    assert (states(session), refunds) == (["cancelled"], [])


def test_signals_are_sent_once_what_they_tell_of_is_stored(session, model, refunds):
    heard = []

    def receive(run, part=None, **kwargs):
        heard.append(Part.objects.get(pk=part.pk).state if part else type(run).objects.get(pk=run.pk).status)

    for signal in (approval_requested, run_finished):
        signal.connect(receive)
    try:
        model.will(call("refund"))
        session.ask("Refund it")
        session.ask("Never mind")
    finally:
        for signal in (approval_requested, run_finished):
            signal.disconnect(receive)
    assert heard == ["awaiting-approval", "interrupted", "completed"]


@pytest.mark.parametrize(
    ("body", "state", "content"),
    [
        ({"result": {"city": "Oslo"}}, "ok", '{"city":"Oslo"}'),
        ({"result": None}, "ok", "null"),
        ({"result": ""}, "ok", '""'),
        ({"error": "No permission"}, "error", "Error: No permission"),
        ({"error": ""}, "error", "Error: The tool failed."),
    ],
)
def test_a_client_tool_waits_for_its_result(session, model, body, state, content):
    model.will(call("locate", precise=True))
    assert session.ask("Where am I?", runId="r1", tools=[LOCATE])["status"] == "waiting"
    [waiting] = session.calls()
    assert (waiting["state"], waiting["client"], waiting["args"]) == ("awaiting-result", True, {"precise": True})
    assert model.requests[0].body["tools"] == [{"type": "function", "function": LOCATE}]
    session.answer("r1", waiting, 400, approved=True)

    for _ in range(2):
        session.answer("r1", waiting, **body)
        session.work()
    assert session.answer("r1", waiting, 409, result="other")["code"] == "already_answered"
    assert (states(session), told(model)[-1]) == ([state], content)


def test_client_tools_belong_to_their_turn(session, model):
    session.ask("One", messageId="m1", tools=[LOCATE])
    session.post("messages/m1/regenerate", 202)
    session.work()
    assert offered(model) == ["locate"]
    session.ask("Two")
    assert offered(model) == []


@pytest.mark.parametrize("names", [["refund"], ["locate", "locate"]])
def test_a_client_tool_takes_no_name_that_is_in_use(session, refunds, names):
    error = session.post("runs", 400, input="Hi", tools=[{"name": name} for name in names])
    assert error["message"] == f"tools: the name {names[0]} is taken"


@dataclass
class Fee:
    amount: float


class Bill(BaseModel):
    fees: list[Fee]


@pytest.mark.parametrize(
    ("field", "value"), [("amount", "NaN"), ("amount", "-inf"), ("bill", {"fees": [{"amount": "NaN"}]})]
)
def test_a_number_that_is_not_finite_cannot_slip_past_a_rule(session, model, agent, field, value):
    paid = []

    @agent.tool(requires_approval=lambda ctx, args: args["amount"] > 100)
    def pay(amount: float = 1, bill: Bill | None = None) -> None:
        paid.append(amount)

    model.will(call("pay", **{field: value}), call("pay", amount="2.5", bill={"fees": [{"amount": 1}]}))
    session.ask("Pay")

    assert paid == [2.5]
    assert session.calls()[0]["error"] == f"Invalid arguments. {field}: Input should be a finite number"
