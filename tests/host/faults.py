"""An agent that a test can hold at any point: each wait ends when the test opens the gate of that name."""

import asyncio
import os
import time

from chatkit_django import Agent, ToolContext

from .gates import is_closed
from .models import Effect


def leave_trace(gate):
    Effect.objects.create(name=gate, tool_call_id=str(os.getpid()))


def wait_at(gate):
    while is_closed(gate):
        time.sleep(0.05)


def instructions(ctx):
    if gate := ctx.client_context.get("gate"):
        leave_trace(gate)
        wait_at(gate)
        assert Effect.objects.filter(name=gate).exists()
    return f"Process {os.getpid()}"


agent = Agent("faults", instructions=instructions)


def hold(gate: str) -> str:
    """Wait, with a database connection in hand."""
    leave_trace(gate)
    wait_at(gate)
    return "passed"


agent.tool(show="all")(hold)


@agent.tool(show="all", timeout=1)
def hang(gate: str) -> str:
    """Wait for longer than a call may take."""
    return hold(gate)


@agent.tool(show="all", timeout=1)
async def ahang() -> None:
    """Never end."""
    await asyncio.Future()


@agent.tool(show="all")
async def block(ctx: ToolContext, gate: str) -> str:
    """Wait without giving the event loop back."""
    await Effect.objects.acreate(name=gate, tool_call_id=ctx.tool_call_id)
    wait_at(gate)
    return "passed"


class ReplicaRouter:
    """Sends the chat's reads to a replica."""

    def db_for_read(self, model, **hints):
        return "replica" if model._meta.app_label == "chatkit_django" else None

    def db_for_write(self, model, **hints):
        return "default"

    def allow_relation(self, first, second, **hints):
        return True
