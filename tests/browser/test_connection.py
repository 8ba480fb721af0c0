import json
import sys

import pytest
from playwright.sync_api import expect

from chatkit_django.testing import script
from project.processes import HOST, free_port
from tests.support.client import text_of

from .chat import ENDLESS, words


@pytest.fixture(scope="module")
def wsgi_site(browser_stack):
    """The same site under gunicorn, with manifest storage, an unreadable CSRF cookie and a low limit."""
    stack = browser_stack
    folder, port = stack.folder / "collected", free_port()
    settings = json.loads(stack.env["TEST_SETTINGS"]) | {
        "STATIC_URL": "/collected/",
        "STATIC_ROOT": str(folder),
        "STORAGES": {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}},
        "CSRF_COOKIE_HTTPONLY": True,
        "CSRF_HEADER_NAME": "HTTP_X_XSRF_TOKEN",
    }
    chatkit = json.loads(stack.env["TEST_CHATKIT"]) | {"RUNS_PER_MINUTE": 1}
    env = stack.env | {"TEST_SETTINGS": json.dumps(settings), "TEST_CHATKIT": json.dumps(chatkit)}
    collecting = stack.spawn("collectstatic", [sys.executable, "manage.py", "collectstatic", "--no-input"], env=env)
    assert collecting.popen.wait(120) == 0, collecting.output()
    for name in ("chat.js", "highlighter.js"):  # Only the hashed names may be used.
        (folder / "chatkit_django/chat" / name).unlink()
    command = [sys.executable, "-m", "gunicorn", "--threads=4", f"--bind={HOST}:{port}", "project.wsgi"]
    server = stack.spawn("wsgi", command, port=port, env=env).wait_until_ready()
    yield stack.url("wsgi")
    server.kill()


def expect_unbroken_answer(chat):
    """See the endless answer grow past what is stored now, stop it, and check every word."""

    def stored():
        return len(text_of(chat.session.messages()[-1]).split())

    expect(chat.answer).to_contain_text(f"w{stored() + 25} ")
    chat.button("Stop").click()
    expect(chat.answer).to_contain_text("Stopped")
    chat.expect_text(words(stored()))


def record_requests(chat):
    urls = []
    chat.page.on("request", lambda request: urls.append(request.url))
    return urls


@pytest.mark.parametrize(("socket", "uses_sse"), [(None, False), ("/ws/not-routed", True)])
def test_a_reload_in_mid_answer_misses_and_repeats_nothing(chat, socket, uses_sse):
    urls = record_requests(chat)
    chat.open(socket=socket).send(ENDLESS)
    expect(chat.answer).to_contain_text("w5 ")
    chat.page.reload()
    expect_unbroken_answer(chat)
    assert any("/events" in url for url in urls) == uses_sse


def test_one_socket_serves_the_list_and_every_chat(chat, api):
    for title in ("One", "Two"):
        api.session(title=title)
    sockets = []
    chat.page.on("websocket", lambda socket: sockets.append(socket))
    chat.open()
    for title in ("One", "Two"):
        chat.titles.filter(has_text=title).click()
        chat.ask(script(title))
        chat.expect_text(title)
    assert len(sockets) == 1


def test_two_tabs_show_the_same_chat(chat, new_chat):
    other = new_chat(beside=chat).open()
    chat.open().send(ENDLESS)
    other.titles.click()
    expect(other.answer).to_contain_text("w5 ")
    other.button("Stop").click()
    for tab in (chat, other):
        expect(tab.answer).to_contain_text("Stopped")
    other.expect_text(chat.answer.locator(".markdown").inner_text())

    other.button("Edit").click()
    other.page.get_by_role("textbox", name="Your text").fill("Edited")
    other.button("Save").click()
    expect(chat.questions).to_have_text(["Edited"])
    chat.expect_text("ok")


def test_an_answer_goes_on_through_a_server_restart(chat, stack):
    chat.open().send(ENDLESS)
    expect(chat.answer).to_contain_text("w5 ")
    stack.processes["web"].kill()
    try:
        expect(chat.page.get_by_role("status")).to_contain_text("Reconnecting")
    finally:
        stack.processes["web"].start()
    expect_unbroken_answer(chat)
    expect(chat.page.get_by_role("status")).to_be_empty()
    chat.ask(script("Still here"))
    chat.expect_text("Still here")


def test_a_message_sent_offline_comes_back_and_can_be_retried(chat, session):
    session.ask("Hi")
    chat.open(session).expect_text("ok")
    chat.page.context.set_offline(True)
    chat.send("Are you there?")
    expect(chat.alert).to_contain_text("could not be reached")
    expect(chat.box).to_have_value("Are you there?")
    expect(chat.questions).to_have_count(1)
    chat.page.context.set_offline(False)
    chat.button("Retry").click()
    expect(chat.answers.locator(".markdown")).to_have_text(["ok", "ok"])


def test_a_send_whose_answer_is_lost_is_not_doubled(chat, session):
    def lose_answer(route):
        route.fetch()
        route.abort()

    chat.page.route("**/runs", lose_answer, times=1)
    with chat.page.expect_response("**/runs"):
        chat.open(session).send("Once")
    chat.expect_text("ok")
    assert [text_of(message) for message in session.messages()] == ["Once", "ok"]


def test_signing_out_is_explained_and_a_token_signs_in(chat, session):
    session.ask("Hi")
    chat.open(session).expect_text("ok")
    chat.page.context.clear_cookies()
    chat.send("Kept")
    expect(chat.alert).to_contain_text("You are not signed in")
    chat.configure(f"chat.headers = async () => ({{Authorization: 'Token {chat.api.token}'}})")
    expect(chat.box).to_have_value("Kept")
    chat.button("Send").click()
    expect(chat.answers.locator(".markdown")).to_have_text(["ok", "ok"])


def test_under_wsgi_with_manifest_storage_it_polls(chat, wsgi_site):
    urls = record_requests(chat)
    chat.open(site=wsgi_site).ask(script({"text": ["```python\n", "pass\n", "```"], "pause": 0.3}))
    expect(chat.answer.locator(".hljs-keyword")).to_have_text("pass")
    assert any("poll=1" in url for url in urls)


def test_a_rate_limit_says_how_long_to_wait_and_keeps_the_text(chat, wsgi_site):
    chat.open(site=wsgi_site).ask("One")
    chat.send("Two")
    expect(chat.alert).to_contain_text("Too many requests")
    expect(chat.page.get_by_role("button", name="Retry in")).to_be_disabled()
    expect(chat.box).to_have_value("Two")
