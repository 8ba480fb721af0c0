import pytest
from playwright.sync_api import expect

from chatkit_django.testing import call, script
from tests.support.stack import eventually

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
RICH = (
    "## Title\n\n[A link](https://example.com) and `code`, " + "unbroken" * 30 + "\n\n> Quote\n\n- [x] Task\n\n"
    f"|{'Column|' * 12}\n|{'-|' * 12}\n|{'cell|' * 12}\n\n"
    f"```python\n@wraps\ndef f(x=1):  # Why\n    return len('{'wide ' * 40}')\n```"
)


def test_it_follows_the_answer_until_the_reader_scrolls_up(chat):
    chat.open().send(script({"text": [f"Line {number}.\n\n" for number in range(3000)], "pause": 0.05}))
    expect(chat.answer).to_contain_text("Line 20.")
    eventually(lambda: chat.distance_from_end() < 2)
    chat.log.hover()
    chat.page.mouse.wheel(0, -300)
    expect(chat.button("Jump to latest")).to_be_visible()
    eventually(lambda: chat.distance_from_end() > 600)
    top = chat.log.evaluate("log => log.scrollTop")
    eventually(lambda: chat.distance_from_end() > 1000)
    assert chat.log.evaluate("log => log.scrollTop") == top

    chat.button("Jump to latest").click()
    eventually(lambda: chat.log.evaluate("log => log.scrollTop") > top + 1400 and chat.distance_from_end() < 2)
    chat.button("Stop").click()


def test_older_pages_load_with_no_jump(chat, session):
    # Three messages in the last turn make the first page begin in the middle of one.
    for text in [*(f"Question {number}" for number in range(30)), script(call("add", a=1, b=2), "Three")]:
        session.ask(text)
    held = []
    chat.page.route("**/history?cursor=*", lambda route: held.append(route))
    chat.open(session).expect_text("Three")
    eventually(lambda: chat.distance_from_end() < 2)
    with chat.page.expect_request("**/history?cursor=*"):
        chat.log.evaluate("log => { log.scrollTop = 0 }")
    oldest = chat.log.get_by_text("Question 7", exact=True)
    before = oldest.bounding_box()["y"]
    held[0].continue_()
    expect(chat.questions).to_have_count(31)
    assert oldest.bounding_box()["y"] == pytest.approx(before, abs=1)
    expect(chat.button("Show earlier")).to_be_hidden()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing(new_chat, api, scheme):
    api.session(title="Unread").ask("Hi")
    chat = new_chat(color_scheme=scheme).open(suggestions=["Hello"])
    expect(chat.titles).to_have_count(1)
    assert chat.accessibility_problems() == []
    chat.ask(script(call("add", a=1, b=2), {"reasoning": ["Hm."], "text": [RICH]}))
    expect(chat.answer.locator(".hljs-keyword").first).to_be_visible()
    chat.answer.get_by_text("Reasoning").click()
    chat.titles.last.hover()
    chat.button("Options for Unread").click()
    assert chat.accessibility_problems() == []


def test_on_a_phone_nothing_overflows_and_the_list_is_a_drawer(new_chat, api):
    api.session(title="Wide").ask(script(RICH))
    chat = new_chat(**PHONE).open()
    expect(chat.sidebar).to_be_hidden()
    chat.button("Show sidebar").tap()
    chat.titles.tap()
    expect(chat.sidebar).to_be_hidden()
    expect(chat.answer.get_by_role("table")).to_be_visible()
    assert chat.log.evaluate("log => log.scrollWidth <= log.clientWidth && document.body.scrollWidth <= 360")
    chat.box.fill("One")
    chat.box.press("Enter")
    expect(chat.box).to_have_value("One\n")
    assert chat.accessibility_problems() == []


def test_the_keyboard_reaches_an_approval_and_the_session_menu(chat):
    def tab_back_to(target):
        for _ in range(20):
            chat.page.keyboard.press("Shift+Tab")
            if target.evaluate("element => element.matches(':focus')"):
                return chat.page.keyboard.press("Enter")
        raise AssertionError(f"The keyboard never reached {target}.")

    chat.open().page.keyboard.type(script(call("refund", name="keyboard"), "Done") + "\n")
    expect(chat.button("Approve")).to_be_visible()
    tab_back_to(chat.button("Approve"))
    chat.expect_text("Done")
    expect(chat.box).to_be_focused()

    options = chat.page.get_by_role("button", name="Options for")
    tab_back_to(options)
    chat.page.keyboard.press("ArrowDown")
    expect(chat.page.get_by_role("menuitem", name="Pin")).to_be_focused()
    chat.page.keyboard.press("Escape")
    expect(options).to_be_focused()


def test_the_host_sets_the_language_and_the_colours(new_chat):
    chat = new_chat(color_scheme="light").open(language="zh-hans", theme="dark")
    chat.configure("""
        chat.strings = {greeting: "欢迎"};
        chat.style.setProperty("--chatkit-accent", "rgb(1, 2, 3)");
        document.body.style.textTransform = "uppercase";
    """)
    expect(chat.page.get_by_role("textbox", name="消息")).to_have_css("color", "rgb(237, 237, 239)")
    expect(chat.button("发送")).to_have_css("background-color", "rgb(1, 2, 3)")
    expect(chat.page.get_by_role("heading", name="欢迎")).to_have_css("text-transform", "none")
