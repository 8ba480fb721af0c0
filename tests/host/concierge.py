"""An agent of a site with several tenants, each named by a request header."""

from chatkit_django import Agent, Refused, ToolContext


def tenant_of(request):
    return {"tenant": request.headers.get("X-Tenant", "")}


concierge = Agent(
    "concierge",
    instructions=lambda ctx: f"You serve {ctx.user.email} at {ctx.context['tenant']}.",
    config=lambda ctx: {"provider": {"api_key": f"key-of-{ctx.context['tenant']}"}},
)


@concierge.before_send
async def check_plan(ctx: ToolContext) -> None:
    if ctx.context["tenant"] == "lapsed":
        raise Refused("plan_required", "Upgrade to keep chatting.")


@concierge.tool(
    enabled=lambda ctx: ctx.context["tenant"] == "acme", requires_approval=lambda ctx, args: args["nights"] > 7
)
def book(ctx: ToolContext, nights: int) -> str:
    """Book a room."""
    ctx.emit("booking", {"nights": nights, "page": ctx.client_context["page"]})
    return ctx.cite("House rules")
