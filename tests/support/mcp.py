"""Starting the tests' MCP server."""

import sys
from contextlib import contextmanager

from project.processes import HOST, ROOT, Process, free_port

SCRIPT = ROOT / "tests" / "host" / "mcp_server.py"


class McpServer(Process):
    def __init__(self, folder):
        self._effects, port = folder / "effects", free_port()
        self._effects.touch()
        super().__init__([sys.executable, "-P", SCRIPT, port, self._effects], log=folder / "mcp.log", port=port)

    def config(self, **options):
        return {"mcp_servers": [{"name": "crm", "url": f"http://{HOST}:{self.port}/mcp", **options}]}

    def count(self, name):
        """Return how many calls with this `name` really ran."""
        return self._effects.read_text().split().count(name)


@contextmanager
def open_mcp_server(folder):
    server = McpServer(folder)
    try:
        yield server.wait_until_ready()
    finally:
        server.kill()
