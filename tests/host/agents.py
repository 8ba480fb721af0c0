import asyncio
import time
from decimal import Decimal

from django.db import connection

from chatkit_django import Agent, ToolContext, ToolError

from .models import Effect

tester = Agent("tester", instructions="You are under test.")
staff_only = Agent("staff", allow=lambda user: user.is_staff)


def scope(request):
    return f"team:{request.user.team}" if request.user.team else f"user:{request.user.pk}"


@tester.before_send
def check_unlocked(ctx: ToolContext) -> None:
    """A host's hook may be slow, so no wire calls it with a session locked."""
    assert not (connection.in_atomic_block and "Moving on." in str(ctx.input))


@tester.tool(show="all")
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tester.tool
def record(ctx: ToolContext, name: str, seconds: float = 0) -> dict:
    """Leave a trace, and then take some time."""
    Effect.objects.create(name=name, tool_call_id=ctx.tool_call_id)
    time.sleep(seconds)
    return {"recorded": name, "for": ctx.user.email if ctx.user.is_authenticated else None}


@tester.tool(show="all")
async def arecord(ctx: ToolContext, name: str, seconds: float = 0) -> int:
    """The same, as a coroutine."""
    await Effect.objects.acreate(name=name, tool_call_id=ctx.tool_call_id)
    await asyncio.sleep(seconds)
    return await Effect.objects.filter(name=name).acount()


@tester.tool(requires_approval=True)
def refund(ctx: ToolContext, name: str, amount: Decimal = Decimal(1)) -> str:
    """Leave a trace, once approved."""
    Effect.objects.create(name=name, tool_call_id=ctx.tool_call_id)
    return f"refunded {amount!r}"


@tester.tool(show="all")
def fail(politely: bool = False) -> None:
    """Raise."""
    raise ToolError("Out of stock.") if politely else RuntimeError("secret-from-the-server")


@tester.tool(show="all")
def repeat(text: str, times: int) -> str:
    """Return a large value."""
    return text * times
