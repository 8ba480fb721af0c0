import re

from playwright.sync_api import expect

from chatkit_django.testing import call, script
from tests.support.client import text_of
from tests.support.stack import eventually

from .chat import ENDLESS, words


def said(session, role="user"):
    return [text_of(message) for message in session.messages() if message["role"] == role]


def clipboard(chat):
    return chat.page.evaluate("navigator.clipboard.readText()")


def test_an_answer_has_reasoning_tables_code_and_usage(chat):
    markdown = "| Item | Price |\n|---|--:|\n| Kettle | 49 |\n\n```python\ndef f():\n    return '<b>'\n```"
    chat.open()
    expect(chat.page.get_by_role("heading", name="How can I help?")).to_be_visible()
    expect(chat.button("Send")).to_be_disabled()
    chat.box.fill(script({"reasoning": ["Let me ", "think."], "text": list(markdown)}))
    chat.button("Send").click()

    expect(chat.answer.get_by_role("cell")).to_have_text(["Kettle", "49"])
    expect(chat.answer.locator(".hljs-keyword")).to_have_text(["def", "return"])
    expect(chat.answer).to_contain_text(re.compile(r"\d+ tokens"))
    expect(chat.answer).not_to_contain_text("Let me think.")
    chat.answer.get_by_text("Reasoning").click()
    expect(chat.answer).to_contain_text("Let me think.")
    chat.button("Copy code").click()
    assert clipboard(chat) == "def f():\n    return '<b>'"
    chat.button("Copy", chat.answer).click()
    assert clipboard(chat) == markdown


def test_text_stays_text_and_images_wait_for_a_click(chat):
    image = "/static/demo/icon.svg"
    text = f"<img src=x onerror=alert(1)> [link](javascript:alert(1)) ![a bubble]({image})"
    requested = []
    chat.page.on("request", lambda request: requested.append(request.url))
    chat.open().ask(f"<b>Hi</b> {script(text)}")

    expect(chat.answer).to_contain_text("<img src=x onerror=alert(1)> [link](javascript:alert(1))")
    expect(chat.questions).to_contain_text("<b>Hi</b>")
    expect(chat.titles).to_contain_text("<b>Hi</b>")
    expect(chat.log.locator("img, a, b")).to_have_count(0)
    assert not any(url.endswith(image) for url in requested)
    chat.page.get_by_role("button", name="Show image from").click()
    expect(chat.log.get_by_role("img", name="a bubble")).to_be_visible()
    eventually(lambda: chat.page.title() and any(url.endswith(image) for url in requested))


def test_stop_keeps_what_was_shown(chat):
    chat.open().send(ENDLESS)
    expect(chat.answer).to_contain_text("w5 ")
    chat.button("Stop").click()
    expect(chat.answer).to_contain_text("Stopped")
    chat.expect_text(said(chat.session, "assistant")[0])
    expect(chat.box).to_be_focused()


def test_a_double_click_on_send_neither_sends_twice_nor_stops(chat):
    chat.open().box.fill(script({"words": 20, "pause": 0.02}))
    chat.button("Send").dblclick(delay=80)
    chat.expect_text(words(20))
    chat.wait_for_end()
    assert [run["status"] for run in chat.session.history()["runSnapshots"]] == ["completed"]


def test_edit_replaces_the_later_turns_and_regenerate_the_answer(chat, session):
    reference = {"type": "quote", "quote": "long " * 54_000}  # So large that the page has only a preview.
    session.ask({"content": [reference, {"type": "text", "text": "One"}]})
    session.ask("Two")
    chat.open(session).button("Edit", chat.questions.first).click()
    chat.page.get_by_role("textbox", name="Your text").fill(script("Changed"))
    chat.button("Save").click()
    chat.expect_text("Changed")
    expect(chat.questions).to_have_count(1)
    kept = session.messages()[0]["parts"][0]
    assert chat.api.get(chat.api.site + kept["truncated"]["url"]).json()["data"] == reference

    chat.button("Regenerate").click()
    eventually(lambda: [run["origin"] for run in session.history()["runSnapshots"]] == ["regenerate"])
    expect(chat.answers.locator(f"[data-message='{session.messages()[-1]['id']}']")).to_have_text("Changed")
    expect(chat.answers).to_have_count(1)


def test_an_edit_refused_during_an_answer_keeps_its_text(chat):
    chat.open().send(ENDLESS)
    chat.button("Edit").click()
    editor = chat.page.get_by_role("textbox", name="Your text")
    editor.fill("Better")
    editor.press("Enter")
    expect(chat.alert).to_contain_text("Wait for the answer to finish")
    chat.button("Stop").click()
    chat.wait_for_end()
    editor.press("Enter")
    expect(chat.questions).to_have_text(["Better"])
    expect(chat.alert).to_be_hidden()


def test_messages_queue_behind_an_answer_and_can_be_taken_back(chat):
    chat.open().send(ENDLESS)
    expect(chat.answer).to_contain_text("w1 ")
    chat.send("Second")
    chat.send("Third")
    queue = chat.page.get_by_role("list", name="Queued").get_by_role("listitem")
    expect(queue).to_contain_text(["Second", "Third"])
    chat.button("Cancel", queue.last).click()
    expect(chat.box).to_have_value("Third")
    chat.button("Stop").click()
    chat.expect_text("ok")
    expect(queue).to_have_count(0)
    assert said(chat.session) == [ENDLESS, "Second"]


def test_a_steer_joins_the_run(chat, gate):
    chat.open(agent="librarian").send(script(call("wait", gate=gate.name)))
    expect(chat.answer).to_contain_text("Running")
    chat.box.fill(script("Steered"))
    chat.button("Steer").click()
    expect(chat.page.get_by_role("list", name="Queued")).to_contain_text("Steering")
    gate.unlink()
    chat.expect_text("Steered")
    expect(chat.page.get_by_role("list", name="Queued")).to_be_hidden()
    assert len({message["runId"] for message in chat.session.messages()}) == 1


def test_a_fork_opens_as_a_new_chat(chat, session):
    session.ask("One")
    session.ask("Two")
    chat.open(session).button("Fork into a new chat", chat.answers.first).click()
    expect(chat.titles).to_have_count(2)
    expect(chat.questions).to_have_text(["One"])
    assert chat.session.id != session.id
    chat.page.go_back()
    expect(chat.questions).to_have_text(["One", "Two"])


def test_feedback_is_kept(chat, session):
    session.ask("Hi")
    chat.open(session).button("Bad answer").click()
    chat.page.get_by_role("textbox", name="What went wrong?").fill("Too short")
    chat.button("Submit").click()
    expect(chat.button("Submit")).to_be_hidden()
    assert list(session.history()["feedback"].values()) == [{"rating": "down", "comment": "Too short"}]
    chat.page.reload()
    expect(chat.button("Bad answer")).to_have_attribute("aria-pressed", "true")
    chat.button("Bad answer").click()
    expect(chat.button("Bad answer")).to_have_attribute("aria-pressed", "false")
    assert "feedback" not in session.history()


def test_a_failed_run_says_why_and_can_be_retried(chat, api):
    chat.open().send(f"{api.user_id} {script({'status': 401, 'times': 1, 'text': ['Better']})}")
    expect(chat.alert).to_contain_text("did not accept this site's credentials")
    assert chat.accessibility_problems() == []
    chat.button("Retry").click()
    chat.expect_text("Better")
    expect(chat.alert).to_be_hidden()
    expect(chat.questions).to_have_count(1)
