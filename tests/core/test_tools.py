"""Defining tools, and what they take, return, raise and show."""

import asyncio
import datetime
import json
import math
import threading
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext_lazy
from pydantic import BaseModel, Field

from chatkit_django import Agent, ToolContext, ToolError
from chatkit_django.testing import call

from ..host.models import Effect
from ..support.stack import eventually
from .support import calls, states, told


class Address(BaseModel):
    city: str
    since: datetime.date


def data_parts(session):
    return [part for message in session.messages() for part in message["parts"] if part["type"] == "data"]


def test_annotations_describe_and_convert_the_arguments(session, model, agent):
    received = []

    @agent.tool
    def ship(
        ctx: ToolContext,
        to: Address,
        price: Decimal,
        speed: Literal["slow", "fast"] = "slow",
        boxes: Annotated[int, Field(gt=0, description="How many.")] = 1,
    ) -> Address:
        """Ship an order."""
        received.extend([to, price, speed, boxes])
        return to

    model.will(call("ship", to={"city": "Oslo", "since": "2020-01-31"}, price="9.90", boxes="2"))
    session.ask("Ship it")
    definition = model.requests[0].body["tools"][0]["function"]

    assert definition["description"] == "Ship an order."
    assert definition["parameters"]["properties"].keys() == {"to", "price", "speed", "boxes"}
    assert definition["parameters"]["properties"]["boxes"]["description"] == "How many."
    assert definition["parameters"]["required"] == ["to", "price"]
    assert received == [Address(city="Oslo", since=datetime.date(2020, 1, 31)), Decimal("9.90"), "slow", 2]
    assert told(model)[-1] == '{"city":"Oslo","since":"2020-01-31"}'


def test_a_tool_without_parameters_has_an_object_schema(session, model, agent):
    agent.tool(name="now", description=gettext_lazy("The time."))(lambda: 12)
    session.ask("Hi")
    definition = model.requests[0].body["tools"][0]["function"]
    assert (definition["description"], definition["parameters"]["type"]) == ("The time.", "object")


@pytest.mark.parametrize(
    ("args", "field"), [({}, "count"), ({"count": "a-secret"}, "count"), ({"count": 1, "ctx": "a-secret"}, "ctx")]
)
def test_wrong_arguments_go_back_to_the_model(session, model, agent, args, field):
    @agent.tool
    def order(ctx: ToolContext, count: int) -> None: ...

    model.will(call("order", **args))
    assert session.ask("Order")["status"] == "completed"
    assert told(model)[-1].startswith(f"Error: Invalid arguments. {field}: ")
    assert "a-secret" not in json.dumps(session.seen)


def untyped(value): ...
def variadic(*values: int): ...
def late_context(value: int, ctx: ToolContext): ...
def no_json_form(value: threading.Thread): ...
def plain(): ...


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (untyped, {}),
        (variadic, {}),
        (late_context, {}),
        (no_json_form, {}),
        (plain, {"name": "with space"}),
        (plain, {"name": "taken"}),
        (plain, {"show": "everything"}),
    ],
)
def test_a_tool_that_cannot_work_is_refused_where_it_is_defined(function, options):
    agent = Agent("shop")
    agent.tool(name="taken")(plain)
    with pytest.raises(ImproperlyConfigured, match=options.get("name", function.__name__)):
        agent.tool(**options)(function)


@pytest.mark.parametrize(("show", "shown"), [("name", []), ("args", ["the-args"]), ("all", ["the-args", "the-result"])])
def test_clients_see_only_what_a_tool_shows(session, model, agent, show, shown):
    @agent.tool(show=show)
    def look(text: str) -> str:
        return "the-result"

    model.will(call("look", text="the-args"))
    session.ask("Look")
    everything = json.dumps([session.seen, session.history()])

    assert [text for text in ("the-args", "the-result") if text in everything] == shown
    assert told(model)[-1] == "the-result"


class OutOfStock(ToolError):
    pass


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("error", "text"),
    [
        (ToolError("Sold out."), "Sold out."),
        (ToolError(gettext_lazy("Sold out.")), "Sold out."),
        (OutOfStock(), "The tool failed."),
        (RuntimeError("a-secret"), "The tool failed."),
        (TimeoutError("a-secret"), "The tool failed."),
        (StopIteration("a-secret"), "The tool failed."),
        (SystemExit("a-secret"), "The tool failed."),
        (asyncio.CancelledError("a-secret"), "The tool failed."),
    ],
    ids=lambda value: type(value).__name__,
)
def test_only_the_text_of_a_tool_error_is_passed_on(session, model, agent, caplog, is_async, error, text):
    def fail() -> None:
        raise error

    async def async_fail() -> None:
        raise error

    agent.tool(name="fail", show="all", timeout=20)(async_fail if is_async else fail)
    model.will(call("fail"))

    assert session.ask("Try")["status"] == "completed"
    assert (states(session), session.calls()[0]["error"], told(model)[-1]) == (["error"], text, f"Error: {text}")
    assert ("Tool fail failed" in caplog.text) != isinstance(error, ToolError)


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "make", [object, cycle, lambda: b"\xff", lambda: math.factorial(2000), lambda: "x" * 32_000_000, lambda: Effect()]
)
def test_a_result_that_cannot_be_stored_fails_only_its_call_which_is_known_to_have_run(session, model, agent, make):
    agent.tool(name="get", show="all")(lambda: make())
    model.will(call("get"))

    assert session.ask("Get it")["status"] == "completed"
    assert states(session) == ["error"]
    assert told(model)[-1].startswith("Error: The tool ran, but its result ")


def test_a_result_may_be_a_queryset_of_values_or_a_lazy_string(session, model, agent):
    Effect.objects.create(name="one")

    @agent.tool(show="all")
    async def get(ctx: ToolContext) -> dict:
        ctx.cite(gettext_lazy("Manual"))
        return {"rows": Effect.objects.values("name"), 7: gettext_lazy("Shipped")}

    model.will(call("get"))
    session.ask("Get it")
    assert session.calls()[0].get("result") == {"rows": [{"name": "one"}], "7": "Shipped"}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_that_takes_too_long_is_left_behind(session, model, agent, is_async):
    release, ended = threading.Event(), threading.Event()

    def hang(ctx: ToolContext) -> None:
        release.wait(30)
        ctx.emit("late", 1)
        ended.set()

    async def async_hang() -> None:
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    agent.tool(name="hang", timeout=0.5)(async_hang if is_async else hang)
    model.will(call("hang"))
    assert session.ask("Hang")["status"] == "completed"
    release.set()

    assert ended.wait(30)
    assert session.calls()[0]["error"] == "The tool took over 0.5 seconds, so its outcome is unknown."
    session.ask("Next")
    assert data_parts(session) == []


def test_a_card_is_shown_while_its_tool_runs_and_replaced_by_its_id(session, model, agent, worker):
    @agent.tool
    async def track(ctx: ToolContext, step: int) -> None:
        ctx.emit("progress", {"step": step}, id="bar")
        ctx.emit("note", Decimal("1.50"))
        await worker.hold()

    model.will(call("track", step=1), call("track", step=2))
    session.ask("Track")
    assert eventually(lambda: data_parts(session))[0]["data"] == {"step": 1}
    session.release()
    session.release()

    bar, *notes = data_parts(session)
    assert bar == {"id": "bar", "type": "data", "kind": "progress", "data": {"step": 2}}
    assert [note["data"] for note in notes] == ["1.50", "1.50"]
    assert "1.50" not in json.dumps(model.requests[-1].body)


def test_a_card_may_have_the_id_of_its_call(session, model, agent):
    @agent.tool
    def track(ctx: ToolContext) -> None:
        for step in range(5000):
            ctx.emit("progress", step, id=ctx.tool_call_id)

    model.will(call("track"))
    session.ask("Track")

    assert [part["data"] for part in data_parts(session)] == [4999]
    assert len(session.seen) < 500
    session.check()


def test_sources_are_numbered_through_a_run(session, model, agent, refunds):
    @agent.tool
    def search(ctx: ToolContext) -> str:
        return ctx.cite("Terms", "https://example.com/terms", "30 days") + ctx.cite("FAQ")

    model.will(calls(("search", {}), ("refund", {})), call("search"))
    session.ask("Search", runId="r1")
    session.answer("r1", session.calls()[1], approved=True)
    session.work()

    assert told(model, "tool")[::2] == ["[1][2]", "[3][4]"]
    assert [(part["kind"], part["data"]) for part in data_parts(session)[:2]] == [
        ("source", {"marker": "[1]", "title": "Terms", "url": "https://example.com/terms", "snippet": "30 days"}),
        ("source", {"marker": "[2]", "title": "FAQ"}),
    ]


def test_a_call_adds_at_most_1000_parts(session, model, agent):
    @agent.tool
    def flood(ctx: ToolContext) -> None:
        for number in range(1001):
            ctx.emit("row", number)

    model.will(call("flood"))
    session.ask("Flood")
    assert (states(session), len(data_parts(session))) == (["error"], 1000)


def test_saving_the_session_of_a_context_does_not_rewind_its_log(session, model, agent):
    @agent.tool
    def remember(ctx: ToolContext) -> None:
        ctx.session.metadata = {"order": 7}
        ctx.session.save()

    model.will(call("remember"))
    assert session.ask("Remember")["status"] == "completed"
    assert session.history()["session"]["metadata"] == {"order": 7}


def test_a_rule_for_configured_tools_is_not_silently_lost_on_an_agents_own(session, agent, caplog):
    agent.tool(name="pay_out")(plain)
    with pytest.raises(ImproperlyConfigured, match="pay_out"):
        agent.configure_tools("pay_out", requires_approval=True)
    agent.configure_tools("pay_*", requires_approval=True)
    session.ask("Hi")

    assert "matches configure_tools('pay_*')" in caplog.text
