"""The real `ai` clients, through the module in docs/ai-sdk.md."""

import json
from functools import partial

import pytest

from chatkit_django.testing import script
from tests.support.client import TIMEOUT, Conversation, calls_in, text_of
from tests.support.stack import eventually

from .browser import Remote
from .scripts import BROKEN, ENDLESS, LOCATE, LONG, NOTE, SLOW, SLOW_TEXT, calls, unique

with_approvals = pytest.mark.parametrize("major", [6, 7])
once = pytest.mark.parametrize("major", [7])
WITH_TOOLS = {"body": {"tools": [LOCATE]}}
IN_OSLO = {"locate": {"output": {"city": "Oslo"}}}


class Chat(Remote):
    def say(self, text, options=None, **message):
        self.sendMessage({"text": text, **message}, options or {})
        return self.messages[-1]

    @property
    def messages(self):
        return self.read()["messages"]

    @property
    def calls(self):
        return [part for part in self.messages[-1]["parts"] if "toolCallId" in part]

    def until_text(self, text):
        def reached():
            # The question has the text too, in its script.
            return any(each["role"] == "assistant" and text in text_of(each) for each in self.messages[-1:])

        eventually(reached, TIMEOUT)

    def until_status(self, status):
        def reached():
            state = self.read()
            return state["status"] == "ready" and state["messages"][-1].get("metadata", {}).get("status") == status

        eventually(reached)

    def approve(self, call, approved=True, **fields):
        self.addToolApprovalResponse({"id": call["approval"]["id"], "approved": approved, **fields})


@pytest.fixture(params=[5, 6, 7])
def major(request):
    return request.param


@pytest.fixture
def session(api):
    return Conversation(api, unique())


@pytest.fixture
def open_chat(browser, major, session):
    return partial(browser.create, Chat, "aiSdk", major=major, id=session.id)


@pytest.fixture
def history(api, session):
    return lambda **params: api.call("GET", f"ai-sdk/{session.id}/messages", params=params)


@pytest.fixture
def check(history, major):
    """Assert that a chat has ended with the messages of the history endpoint, which the SDK finds valid."""

    def check(chat, error=None, ignore=()):
        state, stored = chat.read(), history()["messages"]
        assert (state["status"], state.get("error")) == ("error" if error else "ready", error)
        chat.validate(stored)
        for message in [*stored, *state["messages"]]:
            for part in message["parts"]:
                # Not every major keeps a reasoning part's id.
                for name in [*ignore, *(["id"] if part["type"] == "reasoning" and major < 7 else [])]:
                    part.pop(name, None)
        assert state["messages"] == stored

    return check


@pytest.mark.parametrize("stock", [False, True])
def test_two_turns_with_reasoning(open_chat, check, stock):
    chat = open_chat(stock=stock)
    answer = chat.say(script({"reasoning": ["Let me ", "see."], "text": ["Hé ", '"llo"\n', "😀"]}), metadata={"k": 1})
    assert [(part["type"], part.get("text")) for part in answer["parts"]] == [
        ("step-start", None),
        ("reasoning", "Let me see."),
        ("text", 'Hé "llo"\n😀'),
    ]
    assert text_of(chat.say(script({"text": ["Cut"], "finish": "length"}))) == "Cut"
    assert chat.read()["finishReason"] == "length"
    check(chat)


def test_server_tools_show_only_what_they_allow(open_chat, check, browser):
    chat = open_chat(stock=True)
    step = calls(
        ("add", {"a": 1, "b": 2}), ("record", {"name": unique()}), ("fail", {"politely": True}), text=["On it."]
    )
    chat.say(script(step, "Done."))
    assert [(call["state"], call["input"], call.get("output"), call.get("errorText")) for call in chat.calls] == [
        ("output-available", {"a": 1, "b": 2}, 3, None),
        ("output-available", {}, None, None),
        ("output-error", {"politely": True}, None, "Out of stock."),
    ]
    assert (chat.read()["toolCalls"], len(browser.posts())) == ([], 1)
    check(chat)


def test_data_sources_agent_and_context(open_chat, check):
    chat = open_chat(agent="librarian")
    parts = chat.say(script(calls(("look_up", {})), "See [1]."), {"body": {"page": "/cart"}})["parts"]
    by_type = {part["type"]: part for part in parts}
    assert by_type["tool-look_up"]["output"] == {"page": "/cart"}
    assert (by_type["data-progress"]["data"], by_type["data-count"]["data"]) == ({"done": 2}, 3)
    assert by_type["source-url"]["url"] == "https://example.com/page"
    assert by_type["source-document"]["providerMetadata"]["chatkit"]["marker"] == "[2]"
    check(chat)


def test_a_file_reaches_the_model_and_survives_an_edit(open_chat, check, history, stack, api):
    chat, tag = open_chat(), unique()
    file = {"type": "file", "mediaType": "text/plain", "filename": "note.txt", "url": f"data:text/plain;base64,{NOTE}"}
    chat.say(tag, files=[file])
    check(chat, ignore=["url"])
    question = history()["messages"][0]
    assert api.get(api.site + question["parts"][0]["url"]).text == "The gate code is 4711."

    reloaded = open_chat()
    reloaded.say(f"{tag} again", files=question["parts"][:1], messageId=question["id"])
    check(reloaded)
    assert ["4711" in json.dumps(each["body"]) for each in stack.model_requests(tag)] == [True, True]


def test_edit_and_regenerate_replace_later_turns(open_chat, check, session):
    chat = open_chat(stock=True)
    for text in ("one", "two", "three"):
        chat.say(script(text))
    chat.say(script("TWO"), messageId=chat.messages[2]["id"])
    assert [text_of(message) for message in session.messages()[1::2]] == ["one", "TWO"]
    check(chat)
    for target, length in [
        ({}, 4),
        ({"messageId": chat.messages[1]["id"]}, 2),
        ({"messageId": chat.messages[0]["id"]}, 2),
    ]:
        before = chat.messages[length - 1]["id"]
        chat.regenerate(target)
        assert len(chat.messages) == length
        assert chat.messages[-1]["id"] != before
        check(chat)


def test_cutting_the_list_edits_and_regenerates(open_chat, check, session):
    chat = open_chat()
    for text in ("one", "two", "three"):
        chat.say(script(text))
    for kept, text, answers in [(2, "TWO", ["one", "TWO"]), (1, None, ["one"]), (1, None, ["one"]), (0, "1", ["1"])]:
        before = chat.messages
        chat.setMessages(before[:kept])
        chat.say(script(text)) if text else chat.regenerate()
        assert [text_of(message) for message in session.messages()[1::2]] == answers
        assert chat.messages[-1] not in before
        check(chat)


@once
def test_a_list_that_drops_its_oldest_messages_replaces_nothing(open_chat, session):
    chat = open_chat()
    for text in ("one", "two", "three"):
        chat.setMessages([chat.say(script(text))])
    assert [text_of(message) for message in session.messages()[1::2]] == ["one", "two", "three"]


@pytest.mark.parametrize("stock", [False, True])
def test_client_tools_continue_one_message(open_chat, check, stack, stock, browser):
    chat, tag = open_chat(results=IN_OSLO, stock=stock), unique()
    chat.say(tag + script(calls(("locate", {}), ("add", {"a": 1, "b": 1})), calls(("locate", {})), "Oslo."), WITH_TOOLS)
    chat.until_status("completed")
    assert (chat.read()["toolCalls"], len(browser.posts())) == (["locate", "locate"], 3)
    assert json.loads(stack.model_requests(tag)[-1]["body"]["messages"][-1]["content"]) == {"city": "Oslo"}
    check(chat)


def test_a_client_tools_error_reaches_the_model(open_chat, check, stack):
    chat, tag = open_chat(results={"locate": {"state": "output-error", "errorText": "No signal."}}), unique()
    chat.say(tag + script(calls(("locate", {})), "Pity."), {"body": {"tools": {"locate": {"description": "Where."}}}})
    chat.until_status("completed")
    assert "No signal." in stack.model_requests(tag)[-1]["body"]["messages"][-1]["content"]
    check(chat)


@with_approvals
@pytest.mark.parametrize("stock", [False, True])
def test_approve_one_and_deny_another_after_a_reload(open_chat, check, stack, stock):
    first, yes, no = open_chat(), unique(), unique()
    first.say(script(calls(("refund", {"name": yes}), ("refund", {"name": no}), text=["May I?"]), "Done."))
    check(first)
    chat = open_chat(stock=stock)
    chat.mount()
    chat.approve(chat.calls[0])
    chat.approve(chat.calls[1], False, reason="Too much.")
    chat.until_status("completed")
    assert [call["state"] for call in chat.calls] == ["output-available", "output-denied"]
    assert (len(stack.effects(yes)), stack.effects(no)) == (1, [])
    check(chat)

    # The first tab knows nothing of this, and answers the other way. It is told what happened, once.
    first.approve(first.calls[0])
    first.approve(first.calls[1])
    first.until_status("completed")
    assert (len(stack.effects(yes)), stack.effects(no)) == (1, [])
    check(first, ignore=["approval"])


@with_approvals
def test_data_and_sources_are_not_doubled_by_an_approval(open_chat, check):
    chat = open_chat(agent="librarian")
    chat.say(script(calls(("look_up", {}), ("borrow", {})), "Lent."))
    chat.approve(chat.calls[1])
    chat.until_status("completed")
    assert sum(part["type"].startswith("source") for part in chat.messages[-1]["parts"]) == 3
    check(chat)


@with_approvals
@pytest.mark.parametrize("stock", [False, True])
def test_an_approval_beside_a_client_tool_starts_no_loop(open_chat, check, browser, stock):
    chat = open_chat(results=IN_OSLO, stock=stock)
    chat.say(script(calls(("locate", {}), ("refund", {"name": unique()})), "Done."), WITH_TOOLS)
    if stock:
        eventually(lambda: chat.read().get("error") == "A tool call is still waiting for an answer.")
    chat.approve(chat.calls[1])
    chat.until_status("completed")
    assert len(browser.posts()) == (4 if stock else 2)
    check(chat)


@pytest.mark.parametrize("major", [5])
def test_a_client_without_approvals_runs_nothing_and_can_go_on(open_chat, stack):
    chat, name = open_chat(), unique()
    chat.say(script(calls(("refund", {"name": name}))))
    assert chat.read()["status"] == "error"
    assert text_of(chat.say(script("Next."))) == "Next."
    assert stack.effects(name) == []


def test_resume_after_a_reload_runs_no_tool_again(open_chat, check, history):
    first = open_chat(results=IN_OSLO)
    first.start("sendMessage", {"text": script(calls(("locate", {})), SLOW | {"linger": 1})}, WITH_TOOLS)
    first.until_text("w2 ")
    first.stop()
    chat = open_chat()
    chat.mount()
    assert (text_of(chat.messages[-1]), chat.read()["toolCalls"]) == (SLOW_TEXT, [])
    check(chat)
    chat.resumeStream({"body": {"runId": ""}})
    check(chat)


def test_an_answer_that_ends_between_history_and_resume_is_not_lost(open_chat, check, session):
    first = open_chat()
    first.start("sendMessage", {"text": ENDLESS})
    first.until_text("So far")
    chat = open_chat()
    assert [message["role"] for message in chat.messages] == ["user"]
    first.stopChat()
    first.join()
    chat.mount()
    assert text_of(chat.messages[-1]) == "So far"
    check(chat)


def test_the_stock_transport_resumes_the_active_run(open_chat, check, session, api):
    api.session(id=session.id)
    run = session.send(ENDLESS)
    chat = open_chat(stock=True)
    chat.start("mount")
    chat.until_text("So far")
    session.post(f"runs/{run}/abort")
    chat.join()
    check(chat)


def test_stop_reaches_the_run_and_closes_its_calls(open_chat, check, session):
    chat = open_chat()
    chat.start("sendMessage", {"text": script(calls(("add", {"a": 1, "b": 1}), text=["So far"], linger=300))})
    chat.until_text("So far")
    eventually(lambda: chat.calls)
    chat.stopChat()
    chat.join()
    assert chat.messages[-1]["metadata"]["status"] == "interrupted"
    assert chat.calls[0]["errorText"] == "The call was cancelled."
    check(chat)


def test_a_run_stopped_after_a_client_tool_starts_no_loop(open_chat, check, session, browser):
    chat = open_chat(results=IN_OSLO, stock=True)
    chat.start("sendMessage", {"text": script(calls(("locate", {})), {"wait": 300})}, WITH_TOOLS)
    eventually(lambda: len(browser.posts()) == 2 and calls_in(session.messages())[0]["state"] == "ok")
    chat.stopChat()
    chat.until_status("interrupted")
    check(chat)
    assert len(browser.posts()) == 2


def test_the_sdks_own_stop_aborts_when_asked_to(open_chat, session):
    chat = open_chat()
    chat.start("sendMessage", {"text": ENDLESS}, {"body": {"onDisconnect": "abort"}})
    chat.until_text("So far")
    chat.stop()
    assert session.wait(chat.messages[-1]["metadata"]["runId"])["type"] == "interrupted"


@once
def test_a_long_answer_that_is_stopped_is_not_repeated(open_chat, check):
    chat = open_chat()
    chat.start("sendMessage", {"text": LONG})
    chat.until_text("w79999")
    chat.stopChat()
    chat.join()
    check(chat)


def test_a_failure_keeps_what_was_shown(open_chat, check):
    chat = open_chat()
    assert text_of(chat.say(BROKEN)) == "Half "
    check(chat, error="The model's answer was cut off.")
    chat.say(script({"status": 401}))
    check(chat, error="The model's provider did not accept this site's credentials.")


@once
@pytest.mark.parametrize("padding", [0, 600_000])
def test_a_steer_is_a_part_of_the_answer(open_chat, check, session, padding):
    chat = open_chat()
    chat.start("sendMessage", {"text": ENDLESS})
    chat.until_text("So far")
    session.post(f"runs/{chat.messages[-1]['metadata']['runId']}/steer", input="Shorter." + " " * padding)
    chat.stopChat()
    chat.join()
    assert text_of(chat.messages[-1]["parts"][-1]["data"]) == "Shorter." + " " * padding
    check(chat)


@once
def test_a_stale_tab_replaces_nothing(open_chat, session):
    stale = open_chat()
    stale.say(script("one"))
    open_chat().say(script("two"))
    stored = session.messages()
    stale.regenerate()
    assert stale.read()["error"] == "The conversation has moved on. Load it again."
    stale.sendMessage()
    assert stale.read()["status"] == "error"
    stale.setMessages([])
    stale.say("An edit of the first message")
    assert stale.read()["error"] == "The conversation has moved on. Load it again."
    assert session.messages() == stored


def test_a_refusal_is_a_sentence_and_can_be_retried(open_chat, check, api):
    api.change_user(is_staff=False)
    chat = open_chat(agent="staff")
    chat.say(script("Welcome."))
    assert chat.read()["error"] == "agent: no such agent"
    api.change_user(is_staff=True)
    chat.regenerate()
    assert text_of(chat.messages[-1]) == "Welcome."
    check(chat)


@once
def test_pages_hold_whole_turns(open_chat, history):
    chat = open_chat()
    for _ in range(2):
        chat.say(script(calls(("add", {"a": 1, "b": 1})), calls(("add", {"a": 2, "b": 2})), "Four."))
    newest = history(limit=1)
    oldest = history(limit=2, cursor=newest["cursor"])
    assert (len(newest["messages"]), oldest["hasMore"], "cursor" in oldest) == (2, False, False)
    assert oldest["messages"] + newest["messages"] == chat.messages
