import base64
import re

from playwright.sync_api import expect

from tests.support.client import text_of

PNG = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC")
GIVE_FILE = """(box, how) => {
    const data = new DataTransfer();
    data.items.add(new File([`Text by ${how}`], `${how}.txt`, {type: "text/plain"}));
    const options = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
    box.dispatchEvent(new (how === "paste" ? ClipboardEvent : DragEvent)(how, options));
}"""


def pick(chat, name, content, media_type):
    with chat.page.expect_file_chooser() as chooser:
        chat.button("Attach files").click()
    chooser.value.set_files({"name": name, "mimeType": media_type, "buffer": content})


def test_enter_sends_except_with_shift_or_during_composition(chat):
    expect(chat.open().box).to_be_focused()
    chat.page.keyboard.type("  One")
    chat.page.keyboard.press("Shift+Enter")
    input_method = chat.page.context.new_cdp_session(chat.page)
    input_method.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
    input_method.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    input_method.send("Input.insertText", {"text": "你"})
    expect(chat.box).to_have_value("  One\n你")
    chat.page.keyboard.press("Enter")
    chat.expect_text("ok")
    assert [text_of(message) for message in chat.session.messages()] == ["  One\n你", "ok"]


def test_each_chat_and_each_user_has_their_own_draft(chat, api, stack):
    session = api.session(title="Old")
    chat.open(session).box.fill("For the old one")
    chat.button("New chat").click()
    expect(chat.box).to_have_value("")
    chat.box.fill("For a new one")
    chat.titles.click()
    chat.page.reload()
    expect(chat.box).to_have_value("For the old one")
    chat.button("New chat").click()
    expect(chat.box).to_have_value("For a new one")

    with stack.client() as other:
        chat.page.request.get(f"{api.site}/test/members/{other.user_id}/sign-in")
    chat.page.reload()
    expect(chat.box).to_have_value("")


def test_files_come_by_button_paste_and_drop_and_stay_through_an_edit(chat, stack):
    pick(chat.open(), "dot.png", PNG, "image/png")
    for how in ("paste", "drop"):
        chat.box.evaluate(GIVE_FILE, how)
    pick(chat, "unwanted.txt", b"no", "text/plain")
    chat.button("Remove unwanted.txt").click()
    expect(chat.button("Send")).to_be_enabled()
    chat.page.reload()
    chat.ask("Look")

    chat.button("Edit").click()
    chat.page.keyboard.type(f" {chat.api.user_id}\n")
    expect(chat.page.get_by_role("textbox", name="Your text")).to_be_hidden()
    chat.expect_text("ok")
    expect(chat.questions.get_by_role("img", name="dot.png")).to_have_js_property("naturalWidth", 1)
    names = [part["name"] for part in chat.session.messages()[0]["parts"] if part["type"] == "media"]
    assert names == ["dot.png", "paste.txt", "drop.txt"]
    with chat.page.expect_download() as download:
        chat.questions.get_by_role("button", name="paste.txt").click()
    assert download.value.path().read_text() == "Text by paste"


def test_an_upload_shows_progress_and_holds_back_sending(chat):
    held = []
    chat.page.route("**/attachments", lambda route: held.append(route))
    chat.open().box.fill("With a file")
    with chat.page.expect_request("**/attachments"):
        pick(chat, "slow.txt", b"slow", "text/plain")
    expect(chat.page.get_by_role("progressbar", name="Uploading slow.txt")).to_be_visible()
    expect(chat.button("Send")).to_be_disabled()
    held[0].continue_()
    expect(chat.button("Send")).to_be_enabled()


def test_a_refused_file_says_why(chat):
    pick(chat.open(), "blank.txt", b"", "text/plain")
    expect(chat.alert).to_contain_text(re.compile("blank.txt was not attached.*empty"))
    expect(chat.page.get_by_role("progressbar")).to_have_count(0)
