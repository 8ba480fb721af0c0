"""A real MCP server: `mcp_server.py PORT FILE`, where FILE gets a line for each effect. With no arguments, on stdio."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.fastmcp import Context, FastMCP, Image
from mcp.types import ToolAnnotations

server = FastMCP("crm", log_level="WARNING")


def record(line):
    with Path(sys.argv[2]).open("a") as file:
        print(line, file=file)


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def pay(name: str, amount: int) -> dict[str, int]:
    record(name)
    return {"paid": amount}


@server.tool(annotations=ToolAnnotations(destructiveHint=True))
def erase() -> str:
    return "erased"


@server.tool()
async def slow(name: str, seconds: float) -> str:
    record(name)
    await asyncio.sleep(seconds)
    return "done"


@server.tool()
def crash(name: str) -> str:
    record(name)
    os._exit(1)


@server.tool()
def fail() -> str:
    raise RuntimeError("secret-from-the-server")


@server.tool()
def whoami(ctx: Context) -> dict[str, str]:
    headers = ctx.request_context.request.headers
    return {"key": headers.get("x-key", ""), "session": headers["mcp-session-id"]}


@server.tool(name="chart." + "x" * 70, structured_output=False)
def chart():
    return ["A chart:", Image(data=b"pixels", format="png")]


if __name__ == "__main__":
    if sys.argv[1:]:
        server.settings.port = int(sys.argv[1])
    server.run("streamable-http" if sys.argv[1:] else "stdio")
