"""The tools of MCP servers. bumblehive's own wrapper is not used: it repeats a call whose connection breaks."""

import asyncio
import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from bumblehive.protocols import MCPServerConfig
from bumblehive.tools.mcp.manager import mcp_tool_name
from mcp import types

from ...agents import Tool
from ...protocol.values import clean, clean_text
from ..toolbox import ReportedFailure
from .arguments import check_arguments
from .connections import get_server

MAX_NAME_CHARACTERS = 64


async def get_tools(servers: Sequence[MCPServerConfig]) -> list[Tool]:
    """Return the enabled tools of those servers that have ever been reached. Call this on the host loop."""
    return [tool for tools in await asyncio.gather(*map(_tools_of, servers)) for tool in tools]


async def _tools_of(server: MCPServerConfig) -> list[Tool]:
    return [
        Tool(
            name=name,
            description=clean_text(listed.description or listed.name),
            parameters=clean(listed.inputSchema),
            function=partial(_call, server, listed.name),
            bind=partial(check_arguments, listed.inputSchema),
            requires_approval=bool(listed.annotations and listed.annotations.destructiveHint),
            timeout=server.effective_tool_timeout,
        )
        for listed in await get_server(server).list_tools()
        if {"*", listed.name, name := _name(server, listed)}.intersection(server.enabled_tools)
    ]


def _name(server: MCPServerConfig, listed: types.Tool) -> str:
    name = mcp_tool_name(server.name, listed.name)
    if len(name) <= MAX_NAME_CHARACTERS and listed.name.isascii():
        return name
    # Cutting it, or dropping its other letters, could leave two tools with one name.
    return f"{name[: MAX_NAME_CHARACTERS - 9]}_{hashlib.sha256(listed.name.encode()).hexdigest()[:8]}"


async def _call(server: MCPServerConfig, name: str, /, **arguments: Any) -> Any:
    result = await get_server(server).call(name, arguments)
    text = "\n".join(map(_text, result.content))
    if result.isError:
        raise ReportedFailure(text)
    data = result.structuredContent
    if not data:
        return text
    # MCP allows only objects here, so servers wrap any other value.
    return data["result"] if list(data) == ["result"] else data


def _text(block: types.ContentBlock) -> str:
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(content, types.TextContent | types.TextResourceContents):
        return content.text
    if isinstance(content, types.ResourceLink):
        return f"{content.name}: {content.uri}"
    return f"[Left out: content of type {content.mimeType}.]"
