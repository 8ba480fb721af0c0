import re
from pathlib import Path

from playwright.sync_api import expect

from chatkit_django.testing import script
from tests.support.client import Conversation
from tests.support.stack import eventually


def test_the_open_chat_survives_a_reload_and_follows_back(chat):
    chat.open().ask("First chat")
    chat.button("New chat").click()
    expect(chat.questions).to_have_count(0)
    chat.ask("Second chat")
    expect(chat.titles).to_have_text(["Second chat", "First chat"])
    chat.page.reload()
    expect(chat.questions).to_have_text(["Second chat"])
    chat.page.go_back()
    expect(chat.questions).to_have_text(["First chat"])


def test_rename_pin_archive_and_delete(chat, api):
    first = api.session(title="Apples")
    api.session(title="Pears")
    chat.open(first).choose("Apples", "Rename")
    chat.page.keyboard.type("Quinces\n")
    expect(chat.titles).to_contain_text(["Quinces"])
    chat.choose("Pears", "Pin")
    expect(chat.sidebar.get_by_role("heading").first).to_have_text("Pinned")
    expect(chat.titles).to_have_text(["Pears", "Quinces"])

    chat.choose("Pears", "Archive")
    expect(chat.titles).to_have_text(["Quinces"])
    chat.button("Archived").click()
    expect(chat.titles).to_have_text(["Pears"])
    chat.button("Back to chats").click()

    chat.choose("Quinces", "Delete")
    chat.button("Cancel").click()
    assert api.call("GET", first.path)["title"] == "Quinces"
    chat.choose("Quinces", "Delete")
    chat.button("Delete", chat.page.get_by_role("dialog")).click()
    expect(chat.page.get_by_role("heading", name="How can I help?")).to_be_visible()
    expect(chat.titles).to_have_count(0)
    api.call("GET", first.path, status=404)


def test_search_finds_message_text_and_export_downloads_it(chat, api):
    api.session(title="Apples").ask("我的订单在哪里")
    api.session(title="Pears")
    search = chat.open().page.get_by_role("searchbox")
    search.fill("nothing")
    expect(chat.sidebar).to_contain_text("No chats match.")
    search.fill("订单")
    expect(chat.titles).to_have_text(["Apples"])
    with chat.page.expect_download() as download:
        chat.choose("Apples", "Export")
    assert "我的订单在哪里" in Path(download.value.path()).read_text(encoding="utf-8")


def test_an_answer_elsewhere_is_unread_until_it_is_opened(chat, api):
    session = api.session(title="Elsewhere")
    expect(chat.open().titles).to_have_count(1)
    session.ask("Hi")
    expect(chat.sidebar.get_by_role("img", name="Unread")).to_be_visible()
    chat.titles.click()
    eventually(lambda: api.call("GET", session.path)["status"] == "idle")
    chat.button("New chat").click()
    expect(chat.sidebar.get_by_role("img")).to_have_count(0)


def test_a_chat_deleted_elsewhere_says_so_and_passes_on_its_draft(chat, session):
    session.ask("Hi")
    chat.open(session).expect_text("ok")
    chat.box.fill("Unsent")
    chat.api.call("DELETE", session.path)
    expect(chat.alert).to_contain_text("This chat has been deleted")
    expect(chat.questions).to_have_count(0)
    chat.button("Start a new chat").click()
    expect(chat.box).to_have_value("Unsent")


def test_a_link_to_another_users_chat_shows_nothing_of_it(chat, stack):
    with stack.client() as other:
        theirs = other.session()
        theirs.ask("Private")
    expect(chat.open(theirs).alert).to_contain_text("not yours")
    expect(chat.log).not_to_contain_text("Private")


def test_an_embedded_chat_creates_its_session_and_leaves_the_page_alone(chat, api):
    chat.open(session="order-7", sidebar=False, agent="librarian", greeting="About order 7", suggestions=["Where?"])
    expect(chat.page.get_by_role("heading", name="About order 7")).to_be_visible()
    expect(chat.box).not_to_be_focused()
    chat.configure("chat.addEventListener('chatkit-run-finished', event => { document.title = event.detail.status })")
    chat.button("Where?").click()
    expect(chat.page).to_have_title("completed")
    chat.page.reload()
    expect(chat.questions).to_have_text(["Where?"])
    expect(chat.sidebar).to_have_count(0)
    expect(chat.page.get_by_role("button", name="new chat")).to_have_count(0)
    assert "#" not in chat.page.url
    assert Conversation(api, "order-7").history()["session"]["agent"] == "librarian"


def test_an_embedded_chat_with_no_session_remembers_its_own(chat):
    chat.open(sidebar=False).ask(script("Remembered"))
    chat.page.reload()
    chat.expect_text("Remembered")
    expect(chat.page).not_to_have_url(re.compile("#"))
