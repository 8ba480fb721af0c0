from pathlib import Path

from django.http import HttpResponse
from rest_framework.request import Request

from ...protocol.values import loads
from ..base import ChatView, respond

#: Written by `make schema`.
SCHEMA_FILE = Path(__file__).parent.parent / "openapi.json"


class SchemaView(ChatView):
    def get(self, request: Request) -> HttpResponse:
        """Get this description of the API."""
        root = request.path.rstrip("/").removesuffix("/schema") or "/"
        return respond(loads(SCHEMA_FILE.read_bytes()) | {"servers": [{"url": root}]})
