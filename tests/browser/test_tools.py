from playwright.sync_api import expect

from chatkit_django.testing import call, script
from tests.support.client import calls_in


def test_a_tool_shows_its_state_and_then_its_result(chat, gate):
    chat.open(agent="librarian").send(script(call("wait", gate=gate.name), "End"))
    step = chat.answer.locator("summary").first
    expect(step).to_contain_text("Running")
    gate.unlink()
    expect(step).to_contain_text("Done")
    chat.expect_text("End")
    step.click()
    expect(chat.answer.get_by_role("definition")).to_have_text(gate.name)
    expect(chat.answer).to_contain_text("opened")


def test_a_failed_tool_says_why(chat):
    chat.open().ask(script(call("fail", politely=True), "Sorry"))
    expect(chat.answer.locator("summary")).to_contain_text("Failed")
    expect(chat.answer).to_contain_text("Out of stock.")


def test_an_approval_shows_its_arguments_and_survives_a_reload(chat, stack):
    name = chat.api.user_id
    chat.open().send(script(call("refund", name=name, amount="12.50"), "Refunded"))
    card = chat.page.get_by_role("group", name="Approval needed: refund")
    expect(card).to_be_visible()
    chat.page.reload()
    expect(card.get_by_role("definition")).to_have_text([name, "12.50"])
    assert chat.accessibility_problems() == []
    assert stack.effects(name) == []
    chat.button("Approve").dblclick()
    chat.expect_text("Refunded")
    assert len(stack.effects(name)) == 1
    expect(chat.alert).to_be_hidden()


def test_a_denial_and_its_reason_reach_the_model(chat, stack):
    name = chat.api.user_id
    chat.open().send(script(call("refund", name=name), "Understood"))
    chat.page.get_by_role("textbox", name="Reason").fill("Wrong order")
    chat.button("Deny").click()
    chat.expect_text("Understood")
    expect(chat.answer).to_contain_text("Denied")
    assert stack.effects(name) == []
    assert "Wrong order" in stack.model_requests(name)[-1]["body"]["messages"][-1]["content"]


def test_arguments_that_came_truncated_are_shown_whole(chat, session):
    session.send(script(call("refund", name="long " * 54_000 + "END")))
    expect(chat.open(session).log.get_by_role("definition").first).to_contain_text("long END")
    assert "truncated" in calls_in(session.messages())[0]
    expect(chat.button("Approve")).to_be_enabled()


def test_sources_are_footnotes(chat):
    lookups = [call("look_up", url=url) for url in ("https://example.com/returns", "javascript:alert(1)")]
    chat.open(agent="librarian").ask(script(*lookups, "Free [1], really [2], see [3]."))
    expect(chat.answer.locator("sup")).to_have_text(["1", "2"])
    expect(chat.answer.get_by_role("list", name="Sources").get_by_role("listitem")).to_have_count(2)
    hrefs = chat.answer.get_by_role("link").evaluate_all("links => links.map(link => link.href)")
    assert hrefs == ["https://example.com/returns"] * 2


def test_the_host_draws_cards_and_sends_context(chat):
    chat.open(agent="librarian", context={"page": '"7" <b>'}).configure("""
        chat.renderers = {
            card: (data, {send}) => Object.assign(
                document.createElement("button"), {textContent: `Page ${data.page}`, onclick: () => send("Clicked")}),
        };
    """)
    chat.ask(script(call("show", kind="card"), call("show", kind="unknown"), "End"))
    chat.answer.locator("summary", has_text="unknown").click()
    expect(chat.answer.get_by_role("definition")).to_have_text('"7" <b>')
    chat.box.fill("A draft")
    chat.button('Page "7" <b>').click()
    expect(chat.questions.last).to_have_text("Clicked")
    expect(chat.box).to_have_value("A draft")


def test_a_client_tool_runs_in_the_tab_that_sent_the_message(chat, new_chat, session):
    tabs = [chat.open(session), new_chat(beside=chat).open(session)]
    for tab in tabs:
        tab.configure("""
            window.calls = [];
            chat.tools = [{
                name: "double", description: "Doubles.", parameters: {type: "object"},
                execute: async ({n}) => { calls.push(n); return 2 * n; },
            }];
        """)
    chat.send(script(call("double", n=21), "End"))
    for tab in tabs:
        tab.expect_text("End")
    assert [tab.page.evaluate("calls") for tab in tabs] == [[21], []]
    assert calls_in(session.messages())[0]["result"] == 42


def test_the_demo_page_shows_an_order_card(chat, api):
    session = api.session(agent="shop")
    session.ask(script(call("order_status", order_id=1042), "Shipped"))
    chat.page.goto(f"{api.site}/#chat={session.id}")
    expect(chat.page.locator(".order")).to_contain_text("Pour-over kettle")
    assert chat.accessibility_problems() == []
