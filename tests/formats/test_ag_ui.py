"""The real `@ag-ui/client`, through the module in docs/ag-ui.md."""

import json
from functools import partial

import pytest

from chatkit_django.testing import script
from tests.support.client import Conversation, text_of
from tests.support.stack import eventually

from .browser import Rejected, Remote
from .scripts import BROKEN, ENDLESS, LOCATE, NOTE, SLOW, SLOW_TEXT, calls, unique

both_versions = pytest.mark.parametrize("legacy", [False, True])


class Agent(Remote):
    def add(self, content):
        self.addMessage({"id": unique(), "role": "user", "content": content})

    def say(self, content, **parameters):
        self.add(content)
        self.runAgent(parameters)
        return self.messages[-1]

    @property
    def messages(self):
        return self.read()["messages"]

    @property
    def ending(self):
        return self.read()["events"][-1]

    def contents(self, role):
        return [message["content"] for message in self.messages if message["role"] == role and "content" in message]

    def until_text(self, text):
        eventually(lambda: any(text in content for content in self.contents("assistant")))

    def resume(self, *payloads):
        pairs = zip(self.read()["interrupts"], payloads, strict=True)
        return [
            {"interruptId": each["id"], **({"status": "resolved", "payload": payload} if payload else CANCELLED)}
            for each, payload in pairs
        ]

    def give_result(self, **fields):
        [id] = self.ending["outcome"]["pendingToolCallIds"]
        self.addMessage({"id": f"{id}:result", "role": "tool", "toolCallId": id, **fields})


CANCELLED = {"status": "cancelled"}
YES, NO = {"approved": True}, {"approved": False, "reason": "Too much."}


def action(name, **fields):
    return {"forwardedProps": {"chatkit": {"action": name, **fields}}}


@pytest.fixture
def legacy():
    return False


@pytest.fixture
def session(api):
    return Conversation(api, unique())


@pytest.fixture
def open_agent(browser, session, legacy):
    return partial(browser.create, Agent, "agUi", threadId=session.id, legacy=legacy)


@pytest.fixture
def history(api, session):
    return lambda: api.call("GET", f"ag-ui/{session.id}/messages")["messages"]


@pytest.fixture
def check(history):
    def check(agent, ending="RUN_FINISHED"):
        assert agent.ending["type"] == ending
        assert agent.messages == history()

    return check


@both_versions
def test_two_turns_with_reasoning_and_tools(open_agent, check):
    agent = open_agent()
    agent.connectAgent()
    agent.say(script({"reasoning": ["Let me ", "see."], "text": ["Hé ", '"llo"\n', "😀"]}))
    agent.say(script(calls(("add", {"a": 1, "b": 2}), ("record", {"name": unique()}), text=["On it."]), "Done."))
    assert agent.contents("reasoning") == ["Let me see."]
    assert agent.contents("assistant") == ['Hé "llo"\n😀', "On it.", "Done."]
    assert agent.contents("tool") == ["3", ""]
    assert [call["function"]["arguments"] for call in agent.messages[-4]["toolCalls"]] == ['{"a":1,"b":2}', "{}"]
    check(agent)


def test_a_failed_call_has_a_result(open_agent, check):
    agent = open_agent()
    agent.say(script(calls(("fail", {"politely": True})), "Sorry."))
    assert (agent.messages[-2]["content"], agent.messages[-2]["metadata"]) == ("Out of stock.", {"state": "error"})
    assert agent.ending["usage"] == [{"inputTokens": 20, "outputTokens": 1, "totalTokens": 21}]
    check(agent)


def test_activities_agent_and_context(open_agent, check):
    agent, context = open_agent(agent="librarian"), [{"description": "page", "value": "/cart"}]
    for _ in range(2):
        agent.say(script(calls(("look_up", {}), ("look_up", {})), "See [1]."), context=context, forwardedProps={"a": 1})
    assert json.loads(agent.contents("tool")[0]) == {"context": context, "forwardedProps": {"a": 1}, "state": {}}
    assert agent.contents("activity")[:2] == agent.contents("activity")[7:9] == [{"done": 2}, {"value": 3}]
    check(agent)


def test_results_are_in_the_order_in_which_calls_ended(open_agent, check):
    agent, refund = open_agent(), ("refund", {"name": unique()})
    agent.say(script(calls(refund, refund, ("locate", {}), ("add", {"a": 1, "b": 2})), "Done."), tools=[LOCATE])
    check(agent)
    id = agent.messages[1]["toolCalls"][2]["id"]
    agent.addMessage({"id": f"{id}:result", "role": "tool", "toolCallId": id, "content": "Oslo"})
    agent.runAgent({"resume": agent.resume(YES, NO)})
    assert agent.contents("tool") == ["3", "Oslo", "The call was denied.", ""]
    check(agent)


def test_a_file_reaches_the_model(open_agent, history, stack, api, check):
    agent, tag = open_agent(), unique()
    source = {"type": "data", "value": NOTE, "mimeType": "text/plain"}
    agent.say(
        [{"type": "text", "text": tag}, {"type": "document", "source": source, "metadata": {"filename": "a.txt"}}]
    )
    assert "4711" in json.dumps(stack.model_requests(tag)[0]["body"])
    file = history()[0]["content"][1]
    assert file["metadata"] == {"filename": "a.txt"}
    assert api.get(api.site + file["source"]["value"]).text == "The gate code is 4711."
    agent.connectAgent()
    check(agent)


@both_versions
def test_interrupts_survive_a_reload_and_resume(open_agent, check, stack):
    first, yes, no = open_agent(), unique(), unique()
    first.say(script(calls(("refund", {"name": no}), ("refund", {"name": yes}), text=["May I?"]), "Done."))
    check(first)
    agent = open_agent()
    agent.connectAgent()
    assert agent.read()["interrupts"] == first.read()["interrupts"]
    agent.runAgent({"resume": agent.resume(NO, YES)})
    assert agent.contents("tool") == ["The call was denied.", ""]
    assert not [event for event in agent.read()["events"] if event["type"] in ("TOOL_CALL_START", "MESSAGES_SNAPSHOT")]
    check(agent)

    # The first tab knows nothing of this, and answers another way.
    first.runAgent({"resume": first.resume(YES, YES)})
    assert (len(stack.effects(yes)), stack.effects(no)) == (1, [])
    check(first)


@pytest.mark.parametrize("payload", [{"yes": 1}, {"approved": "yes"}, {"approved": True, "editedArgs": {"amount": 9}}])
def test_an_unclear_approval_is_refused(open_agent, stack, session, payload):
    agent, name = open_agent(), unique()
    agent.say(script(calls(("refund", {"name": name}))))
    with pytest.raises(Rejected) as refusal:
        agent.runAgent({"resume": agent.resume(payload)})
    assert (refusal.value.status, refusal.value.payload["code"]) == (400, "invalid_input")
    assert session.history()["currentRun"]["status"] == "waiting"


@pytest.mark.parametrize(("payload", "result", "runs"), [(None, "The call was cancelled.", 0), (YES, "", 1)])
def test_a_new_message_beside_a_resume(open_agent, check, stack, payload, result, runs):
    agent, name = open_agent(), unique()
    agent.say(script(calls(("refund", {"name": name}))))
    assert agent.say(script("Moving on."), resume=agent.resume(payload))["content"] == "Moving on."
    assert (agent.contents("tool"), len(stack.effects(name))) == ([result], runs)
    check(agent)


def test_a_retry_of_a_message_that_is_queued_joins_its_run(open_agent, check, session, api):
    api.session(id=session.id)
    first, agent = session.send(ENDLESS), open_agent()
    agent.add(script("Queued."))
    session.wait(first, until=lambda event: "far" in json.dumps(event.get("part", event.get("text"))))
    agent.start("runAgent")
    eventually(lambda: agent.read()["events"])
    agent.disconnect()
    agent.join()
    agent.start("runAgent")
    agent.until_text("So far")
    session.post(f"runs/{first}/abort")
    agent.join()
    assert agent.contents("assistant") == ["So far", "Queued."]
    check(agent)


def test_client_tools_continue_one_run(open_agent, check, stack, session):
    agent, tag = open_agent(), unique()
    agent.say(
        tag + script(calls(("add", {"a": 1, "b": 1}), ("locate", {})), calls(("locate", {})), "Oslo."), tools=[LOCATE]
    )
    for place in ("Norway", "Oslo"):
        agent.give_result(content=place)
        agent.runAgent({"tools": [LOCATE]})
        assert stack.model_requests(tag)[-1]["body"]["messages"][-1]["content"] == place
    assert len(session.history()["runSnapshots"]) == 1
    check(agent)


def test_a_client_tools_error_reaches_the_model(open_agent, stack):
    agent, tag = open_agent(), unique()
    agent.say(tag + script(calls(("locate", {})), "Pity."), tools=[LOCATE])
    agent.give_result(content="", error="No signal.")
    agent.runAgent()
    assert "No signal." in stack.model_requests(tag)[-1]["body"]["messages"][-1]["content"]


@both_versions
@pytest.mark.parametrize("reload", [False, True])
def test_rejoin_a_running_run(open_agent, check, reload):
    agent, run = open_agent(), {"runId": unique()}
    agent.say(script("Earlier."))
    agent.add(script(calls(("add", {"a": 1, "b": 1})), SLOW))
    agent.start("runAgent", run)
    agent.until_text("w2 ")
    agent.disconnect()
    agent.join()
    if reload:
        agent = open_agent()
        agent.connectAgent()
    else:
        agent.runAgent(run)
    assert agent.contents("assistant") == ["Earlier.", SLOW_TEXT]
    check(agent)


@both_versions
def test_stop_after_an_approval_reaches_the_run(open_agent, check, legacy, session):
    agent = open_agent()
    agent.say(script(calls(("refund", {"name": unique()})), {"text": ["So far"], "linger": 300}))
    agent.start("runAgent", {"resume": agent.resume(YES)})
    agent.until_text("So far")
    session.post(f"runs/{session.history()['activeRun']['runId']}/steer", input="Shorter.")
    agent.abortRun()
    agent.join()
    assert (agent.ending["code"] if legacy else agent.ending["outcome"]["type"]) == "cancelled"
    assert agent.contents("user")[-1] == "Shorter."
    check(agent, "RUN_ERROR" if legacy else "RUN_FINISHED")


def test_a_disconnect_aborts_when_asked_to(open_agent, session):
    agent = open_agent()
    agent.add(ENDLESS)
    agent.start("runAgent", {"runId": "r1", "forwardedProps": {"chatkit": {"onDisconnect": "abort"}}})
    agent.until_text("So far")
    agent.disconnect()
    assert session.wait("r1")["type"] == "interrupted"


@both_versions
def test_a_failure_keeps_what_was_shown(open_agent, check):
    agent = open_agent()
    assert agent.say(BROKEN)["content"] == "Half "
    assert agent.ending["code"] == "model_interrupted"
    check(agent, "RUN_ERROR")


def test_deleting_the_session_ends_the_stream(open_agent, session, api):
    agent = open_agent()
    agent.add(ENDLESS)
    agent.start("runAgent")
    agent.until_text("So far")
    api.call("DELETE", session.path)
    agent.join()
    # A subscription that missed the hint for the interruption finds only that the session is gone.
    assert agent.ending.get("outcome") == {"type": "cancelled"} or agent.ending["code"] == "session.deleted"


def test_edit_and_regenerate_need_an_action(open_agent, check, session):
    agent = open_agent(stock=True)
    for text in ("one", "two", "three"):
        agent.say(script(text))
    messages, stored = agent.messages, session.messages()
    edited = [*messages[:2], messages[2] | {"content": script("TWO")}]

    agent.setMessages(messages[:1])
    agent.runAgent()
    check(agent)
    agent.setMessages(edited)
    with pytest.raises(Rejected, match="id_conflict"):
        agent.runAgent()
    assert session.messages() == stored

    agent.runAgent(action("edit"))
    assert agent.contents("assistant") == ["one", "TWO"]
    check(agent)
    agent.setMessages([*messages[:2], {"id": "new", "role": "user", "content": script("2")}])
    agent.runAgent(action("edit", targetId=messages[2]["id"]))
    assert agent.contents("assistant") == ["one", "2"]
    check(agent)
    agent.setMessages(messages[:1])
    agent.runAgent(action("regenerate"))
    assert len(agent.messages) == 2
    assert agent.messages[1]["id"] != messages[1]["id"]
    check(agent)


@both_versions
def test_the_documented_agent_edits_and_regenerates_at_a_cut(open_agent, check):
    agent = open_agent()
    for text in ("one", "two", "three"):
        agent.say(script(text))
    messages = agent.messages
    agent.setMessages([*messages[:2], messages[2] | {"content": script("TWO")}])
    agent.runAgent()
    assert agent.contents("assistant") == ["one", "TWO"]
    check(agent)
    agent.setMessages(messages[:1])
    agent.runAgent()
    assert agent.contents("assistant") == ["one"]
    assert agent.messages[1]["id"] != messages[1]["id"]
    check(agent)


def test_a_stale_tab_appends_and_replaces_nothing(open_agent, session):
    stale = open_agent()
    stale.say(script("one"))
    open_agent().say(script("two"))
    stale.setMessages(stale.messages[:1])
    with pytest.raises(Rejected, match="stale_history"):
        stale.runAgent()
    stale.say(script("three"))
    assert [text_of(message) for message in session.messages()[1::2]] == ["one", "two", "three"]


def test_a_snapshot_keeps_messages_older_than_its_page(open_agent, history):
    agent = open_agent()
    agent.say(script("first"))
    for _ in range(3):
        agent.say(script(calls(("repeat", {"text": "x", "times": 900_000})), "more"))
    before = agent.messages
    assert len(history()) < len(before)
    agent.runAgent()
    assert agent.messages == before
