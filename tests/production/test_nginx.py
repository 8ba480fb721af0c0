"""The deployment page's nginx and Daphne, as written there but for addresses and paths."""

import ast
import re
import shlex
import ssl
import subprocess
import sys

import httpx
import pytest
from websockets.sync.client import connect

from project.processes import HOST, find_program, free_port

from ..support.client import Client, Socket, folded, is_delta
from ..support.stack import open_stack
from .pages import example
from .wires import HANG


def adapt(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


@pytest.fixture(scope="module")
def stack():
    name = "SECURE_PROXY_SSL_HEADER"
    settings = {name: ast.literal_eval(re.search(rf"{name} = (.*)", example("deployment.md", name))[1])}
    with open_stack(full=False, web=False, chatkit={"ALLOW_ANONYMOUS": True}, settings=settings) as stack:
        folder, web, port = stack.folder, free_port(), free_port()
        daphne = adapt(example("deployment.md", "daphne -b"), {"8001": web, "shop.": "project."})
        stack.spawn("web", [sys.executable, "-m", *shlex.split(daphne)], port=web)
        certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
        subprocess.run([find_program("openssl"), *certificate.split()], cwd=folder, check=True, capture_output=True)
        (folder / "static").mkdir()
        (folder / "static" / "a.js").write_text("// a")
        changes = {
            "listen 443": f"listen {HOST}:{port}",
            ":8001": f":{web}",
            ":8002": f":{free_port()}",  # As in a deploy, one of the two is down.
            "/etc/ssl/shop": folder,
            "/srv/shop": folder,
            "/var/log/nginx": folder,
        }
        site = adapt(example("deployment.md", "upstream"), changes)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        main = f"daemon off; pid {folder}/nginx.pid; events {{}} http {{ gzip on; {temporary} {site} }}"
        (folder / "nginx.conf").write_text(main)
        stack.spawn("nginx", [find_program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port=port)
        stack.wait_until_ready()
        yield stack


@pytest.fixture
def api(stack):
    with stack.client() as direct, Client(stack.url("nginx").replace("http", "https"), direct.token) as client:
        yield client


def test_an_answer_streams_before_it_is_complete(session):
    with session.stream(HANG, runId="r1") as events:
        events.until(is_delta)
        assert session.run("r1")["status"] == "running"
        session.post("runs/r1/abort")
        events.until()
    assert folded(events.seen) == session.messages()


def test_the_socket_works(api, session):
    self_signed = ssl.create_default_context()
    self_signed.check_hostname, self_signed.verify_mode = False, ssl.CERT_NONE
    with connect(f"{api.site.replace('http', 'ws')}/ws/chat", ssl=self_signed, proxy=None) as connection:
        socket = Socket(connection)
        socket.call("auth", ticket=api.call("POST", "ws-ticket")["ticket"])
        socket.call("subscribe", sessionId=session.id)
        socket.call("send", sessionId=session.id, input="Hello")
        assert socket.events.until()["type"] == "completed"


def test_the_largest_upload_passes_and_a_larger_body_stops_at_nginx(api):
    content = b"A line of text.\n" * (20_000_000 // 16)
    file = api.post("attachments", files={"file": ("notes.txt", content)}).raise_for_status().json()
    assert api.get(f"attachments/{file['id']}").content == content
    refused = api.post("attachments", files={"file": ("notes.txt", content + content[:5_000_000])})
    assert (refused.status_code, refused.headers["Content-Type"]) == (413, "text/html")


def test_a_visitor_passes_csrf_and_cannot_choose_their_address(stack, api):
    with Client(api.site, None) as visitor:
        token = visitor.get(f"{api.site}/test/sign-out").json()["csrf"]
        visitor.headers.update({"X-CSRFToken": token, "Origin": api.site, "X-Forwarded-For": "203.0.113.9"})
        session = visitor.session()
        run = session.send("Hello")
    assert stack.sql("SELECT account FROM chatkit_django_run WHERE uid = %s", run) == [(f"anonymous:{HOST}",)]


def test_static_files_are_served_and_searches_are_not_logged(stack, api):
    api.call("GET", "sessions?q=confidential")
    assert httpx.get(f"{api.site}/static/a.js", verify=False).text == "// a"
    logged = (stack.folder / "shop.log").read_text() + stack.processes["web"].output()
    assert "/api/chat/sessions" in logged
    assert "confidential" not in logged


def test_a_restarted_process_is_used_at_once(stack, api):
    stack.processes["web"].stop()
    assert api.get("agents").status_code == 502
    stack.processes["web"].start()
    assert api.get("agents").status_code == 200
