"""An agent for the tests of the wire formats: data parts, sources and the client's context."""

from chatkit_django import Agent, ToolContext

librarian = Agent("librarian")


@librarian.tool(show="all")
def look_up(ctx: ToolContext) -> dict:
    """Show progress, cite two sources, and return what the client added to its request."""
    ctx.emit("progress", {"done": 1}, id="progress")
    ctx.emit("count", 3)
    ctx.cite("A page", "https://example.com/page", "Its words.")
    ctx.cite("A book")
    ctx.emit("progress", {"done": 2}, id="progress")
    return ctx.client_context


@librarian.tool(requires_approval=True, show="all")
def borrow(ctx: ToolContext) -> str:
    """Cite a source, once approved."""
    ctx.emit("progress", {"done": 3}, id="progress")
    return ctx.cite("A loan")
