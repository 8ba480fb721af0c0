"""The scripted model over HTTP, on loopback: `python -m chatkit_django.testing.server PORT`."""

import json
import sys
from contextlib import aclosing
from dataclasses import asdict

from aiohttp import web

from .model import ScriptedModel


def serve(model: ScriptedModel, port: int) -> None:
    """Answer at /v1/chat/completions. GET /requests?containing=TEXT lists the requests whose body has that text."""

    async def complete(request: web.Request) -> web.StreamResponse:
        reply = model.reply(await request.read(), request.headers.get("Authorization", "").removeprefix("Bearer "))
        response = web.StreamResponse(status=reply.status, headers=reply.headers)
        try:
            await response.prepare(request)
            async with aclosing(reply.chunks) as chunks:
                async for chunk in chunks:
                    await response.write(chunk)
        except ConnectionError:
            if request.transport:
                request.transport.close()
        return response

    async def requests(request: web.Request) -> web.Response:
        text = request.query.get("containing", "")
        found = [each for each in model.requests if text in json.dumps(each.body, ensure_ascii=False)]
        return web.json_response([asdict(each) for each in found])

    app = web.Application(client_max_size=2**28)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/requests", requests)])
    web.run_app(app, host="127.0.0.1", port=port, print=None, handler_cancellation=True, shutdown_timeout=0.1)


if __name__ == "__main__":
    serve(ScriptedModel(), int(sys.argv[1]))
