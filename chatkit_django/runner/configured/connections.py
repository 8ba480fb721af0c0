"""A process's connections to MCP servers. All of this runs on the host loop."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bumblehive.protocols import MCPServerConfig
from fastmcp import Client
from fastmcp.client.transports import SSETransport, StreamableHttpTransport, infer_transport
from mcp import McpError, types

from ...bus.loop import PerProcess
from ...exceptions import ToolError
from ..host import host_loop

logger = logging.getLogger("chatkit_django")

#: Past this many, those that have been idle longest are closed.
MAX_SERVERS = 100
CONNECT_SECONDS = 15
PING_SECONDS = 5
#: How long a run waits for a server that could not be reached last time.
RETRY_SECONDS = 1
#: The age at which a server's list of tools is read again, behind the run that finds it so.
LISTING_SECONDS = 60


class Connection:
    """One MCP session. It closes when its server has let go of it and its last call has ended."""

    def __init__(self, config: MCPServerConfig) -> None:
        transport = infer_transport(config.url)
        if isinstance(transport, SSETransport | StreamableHttpTransport):
            transport.headers = dict(config.headers)
        self.client: Client[Any] = Client(transport)
        self._holders = 1

    @contextmanager
    def held(self) -> Iterator[Client[Any]]:
        self._holders += 1
        try:
            yield self.client
        finally:
            self.release()

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            host_loop().spawn(self._close())

    async def _close(self) -> None:
        with suppress(Exception):  # Closing raises again whatever broke the session.
            await self.client.close()  # type: ignore[no-untyped-call]

    async def is_alive(self) -> bool:
        try:
            with self.held() as client:
                await asyncio.wait_for(client.ping(), PING_SECONDS)
        except Exception as error:
            return isinstance(error, McpError) and error.error.code == types.METHOD_NOT_FOUND
        return True


class Server:
    def __init__(self, config: MCPServerConfig) -> None:
        self._config = config
        self._connection: Connection | None = None
        self._tools: list[types.Tool] | None = None
        self._listed_at = self._wait_until = 0.0
        self._attempt: asyncio.Task[None] | None = None
        self._has_failed = False
        self._calls = 0

    async def list_tools(self) -> list[types.Tool]:
        """Return the tools as last listed. They outlast an outage, so that the model can say what is wrong."""
        if self._tools is None:
            attempt = self._refresh()
            await asyncio.wait([attempt], timeout=max(0, self._wait_until - time.monotonic()))
        elif time.monotonic() - self._listed_at > LISTING_SECONDS:
            self._refresh()
        return self._tools or []

    async def call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        self._calls += 1
        try:
            # A call is never repeated, so a ping finds out first whether the server still knows our session.
            if not await self._is_connected():
                await asyncio.shield(self._refresh())
            if self._connection is None:
                raise ToolError("The tool's server cannot be reached, so the tool did not run.")
            with self._connection.held() as client:
                return await client.call_tool_mcp(name, arguments)
        finally:
            self._calls -= 1

    @property
    def is_idle(self) -> bool:
        return not self._calls and (self._attempt is None or self._attempt.done())

    async def _is_connected(self) -> bool:
        connection = self._connection
        if connection and not await connection.is_alive() and connection is self._connection:
            self.disconnect()
        return self._connection is not None

    def disconnect(self) -> None:
        if self._connection:
            self._connection.release()
            self._connection = None

    def _refresh(self) -> asyncio.Task[None]:
        """Connect if need be and list the tools, in one attempt that all runs share."""
        if self._attempt is None or self._attempt.done():
            self._wait_until = time.monotonic() + (RETRY_SECONDS if self._has_failed else CONNECT_SECONDS)
            self._attempt = asyncio.create_task(self._list())
        return self._attempt

    async def _list(self) -> None:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._is_connected()
                with (self._connection or await self._connect()).held() as client:
                    self._tools, self._listed_at = await client.list_tools(), time.monotonic()
        except Exception as error:
            self._has_failed = True
            # An address may hold a key.
            cause = repr(error).replace(self._config.url, "its address")
            logger.warning("MCP server %s cannot be reached: %s", self._config.name, cause)

    async def _connect(self) -> Connection:
        connection = Connection(self._config)
        try:
            await connection.client.__aenter__()  # type: ignore[no-untyped-call]
        except BaseException:
            connection.release()
            raise
        self._connection = connection
        return connection


_servers: PerProcess[OrderedDict[object, Server]] = PerProcess(OrderedDict)


def get_server(config: MCPServerConfig) -> Server:
    """Return the server for an address and its headers, so that tenants with different keys share nothing."""
    servers, key = _servers(), (config.url, frozenset(config.headers.items()))
    if key not in servers:
        idle = [each for each, server in servers.items() if server.is_idle]
        for oldest in idle[: max(0, len(servers) + 1 - MAX_SERVERS)]:
            servers.pop(oldest).disconnect()
        servers[key] = Server(config)
    servers.move_to_end(key)
    return servers[key]
