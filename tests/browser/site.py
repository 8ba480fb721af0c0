"""The test host's routes, plus a page with the tag on it, under a strict Content-Security-Policy."""

import asyncio
import json

from django.conf import settings
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path
from django.utils import translation
from django.views.static import serve

from chatkit_django import Agent, ToolContext
from tests.host.gates import is_closed
from tests.host.urls import urlpatterns as host_urlpatterns

POLICY = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; require-trusted-types-for 'script'"
PAGE = """{%% load chatkit %%}<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width"><title>Chat</title>
<main><h1>Chat</h1>{%% chatkit %s %%}</main></html>"""

librarian = Agent("librarian")


@librarian.tool
def look_up(ctx: ToolContext, url: str) -> str:
    """Cite a source."""
    return ctx.cite("The handbook", url, "Returns are free for 30 days.")


@librarian.tool
def show(ctx: ToolContext, kind: str) -> None:
    """Emit the client's context as a card."""
    ctx.emit(kind, ctx.client_context)


@librarian.tool(show="all")
async def wait(gate: str) -> str:
    """Run until the test opens the gate."""
    while is_closed(gate):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return "opened"


def page(request):
    arguments = json.loads(request.GET["arguments"])
    template = Template(PAGE % " ".join(f"{name}=given.{name}" for name in arguments if name.isidentifier()))
    with translation.override(request.GET["language"]):
        html = template.render(RequestContext(request, {"given": arguments}))
    return HttpResponse(html, headers={"Content-Security-Policy": POLICY})


def collected(request, path):
    return serve(request, path, settings.STATIC_ROOT)


urlpatterns = [*host_urlpatterns, path("test/chat", page), path("collected/<path:path>", collected)]
