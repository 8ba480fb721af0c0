"""CORS and JWT, set up as docs/frontends.md says, on the ASGI application inside this process."""

import asyncio
import json
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from asgiref.testing import ApplicationCommunicator
from django.test import AsyncClient, Client
from rest_framework_simplejwt.tokens import AccessToken

from chatkit_django.api import grants
from chatkit_django.api.socket import application

from .pages import run_example

pytestmark = pytest.mark.filterwarnings("ignore:::rest_framework_simplejwt.backends")

ORIGIN = "https://app.example.com"
urlpatterns = []


def scope_from_claim(request):
    return f"tenant:{request.auth['tenant']}"


def scope_from_middleware(request):
    return request.tenant


def tenant_middleware(get_response):
    return lambda request: setattr(request, "tenant", "acme") or get_response(request)


@pytest.fixture
def token(settings, chatkit):
    cors = run_example("frontends.md", "CorsMiddleware", INSTALLED_APPS=[], MIDDLEWARE=settings.MIDDLEWARE)
    for name, value in (cors | run_example("frontends.md", "JWTAuthentication")).items():
        if name.isupper() and name != "INSTALLED_APPS":
            setattr(settings, name, value)
    urlpatterns[:] = run_example("frontends.md", "TokenObtainPairView.as_view")["urlpatterns"]
    settings.ROOT_URLCONF = __name__
    chatkit.user.set_password("secret")
    chatkit.user.save()
    return Client().post("/api/token/", {"email": chatkit.user.email, "password": "secret"}).json()["access"]


def post(client, path, token):
    return client.post(f"/api/chat/{path}", None, "application/json", headers=bearer(token))


def bearer(token):
    return {"Authorization": f"Bearer {token}", "Origin": ORIGIN}


@async_to_sync
async def use_socket(ticket, until_closed=False):
    """Return the answer to `auth`, and the close code if asked to wait for it."""
    socket = ApplicationCommunicator(application, {"type": "websocket"})
    await socket.send_input({"type": "websocket.connect"})
    await socket.receive_output(30)
    await socket.send_input(
        {"type": "websocket.receive", "text": json.dumps({"type": "auth", "id": 1, "ticket": ticket})}
    )
    answer = json.loads((await socket.receive_output(30))["text"])["type"]
    code = (await socket.receive_output(30))["code"] if until_closed else None
    await socket.send_input({"type": "websocket.disconnect"})
    await socket.wait(30)
    return answer, code


def test_a_preflight_allows_what_clients_send(token, client):
    asked = {"Origin": ORIGIN, "Access-Control-Request-Method": "PATCH"}
    allowed = client.options("/api/chat/sessions/s1", headers=asked).headers
    assert allowed["Access-Control-Allow-Origin"] == ORIGIN
    assert {"authorization", "content-type", "last-event-id"} <= set(
        allowed["Access-Control-Allow-Headers"].split(", ")
    )
    stranger = client.options("/api/chat/sessions/s1", headers=asked | {"Origin": "https://other.example.com"})
    assert "Access-Control-Allow-Origin" not in stranger.headers


def test_a_refusal_can_be_read_across_origins(token, client, configure):
    configure(MAX_STREAMS=0)
    assert post(client, "sessions", "wrong").status_code == 401
    session = post(client, "sessions", token).json()["id"]
    refused = async_to_sync(AsyncClient().get)(f"/api/chat/sessions/{session}/events", headers=bearer(token))
    assert (refused.status_code, refused["Access-Control-Allow-Origin"]) == (429, ORIGIN)
    assert "retry-after" in refused["Access-Control-Expose-Headers"]


def test_a_stream_ends_once_its_token_has_expired(token, chatkit, configure, monkeypatch):
    configure(ACCESS_CHECK_SECONDS=0.05)
    monkeypatch.setattr(grants._watchdog, "value", None)
    turn = chatkit.send("Hello")

    @async_to_sync
    async def follow():
        brief = await sync_to_async(AccessToken.for_user)(chatkit.user)
        brief.set_exp(lifetime=timedelta(seconds=4))
        path = f"/api/chat/sessions/{chatkit.session.uid}/events?after=0"
        response = await AsyncClient().get(path, headers=bearer(brief))
        assert response["Access-Control-Allow-Origin"] == ORIGIN
        async with asyncio.timeout(30):
            return b"".join([chunk async for chunk in response.streaming_content]).decode()

    *events, last = [json.loads(line[6:]) for line in follow().splitlines() if line.startswith("data: ")]
    assert (len(events), last["error"]["code"]) == (turn.run.last_event_id, "not_authenticated")


def test_a_ticket_keeps_the_claims_that_the_scope_comes_from(token, client, configure):
    configure(SCOPE=f"{__name__}.scope_from_claim")
    claims = AccessToken(token)
    claims["tenant"] = 3
    ticket = post(client, "ws-ticket", claims).json()["ticket"]
    grant = grants.Grant.from_ticket(ticket)
    assert (grant.scope, grant.scope_trusted_until, grant.expires_at) == ("tenant:3", None, claims["exp"])
    assert use_socket(ticket) == ("ack", None)


def test_a_socket_whose_scope_cannot_be_checked_again_lasts_as_long_as_its_ticket(
    token, configure, settings, monkeypatch, client
):
    configure(SCOPE=f"{__name__}.scope_from_middleware")
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.tenant_middleware"]
    monkeypatch.setattr(grants, "TICKET_SECONDS", 4)
    assert use_socket(post(client, "ws-ticket", token).json()["ticket"], until_closed=True) == ("ack", 4401)
