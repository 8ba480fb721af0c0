"""An agent whose config is the request's `context`, so that each test chooses its own. No real site may do this."""

from chatkit_django import Agent

equipped = Agent(
    "equipped", config=lambda ctx: ctx.client_context, allow=lambda user: getattr(user, "team", "") == "equipped"
)
equipped.configure_tools("mcp_crm_*", show="all")
equipped.configure_tools("mcp_crm_pay", requires_approval=lambda ctx, args: args["amount"] > 100)
