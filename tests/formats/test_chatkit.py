"""ChatKit's OpenAI form: as the contract's examples call it, and through the callbacks in docs/chatkit.md."""

import json
from contextlib import contextmanager

import httpx
import openai
import pytest
from openai.types.chat import ChatCompletionChunk

from chatkit_django.testing import script
from tests.support.client import Conversation, calls_in, text_of

from .browser import Rejected, Remote
from .reader import Reader, frames, texts_in
from .scripts import BROKEN, ENDLESS, LOCATE, LONG, NOTE, SLOW, SLOW_TEXT, calls, unique

TOOLS = [{"type": "function", "function": LOCATE}]


def completion(content, **fields):
    return {"model": "any", "stream": True, "messages": [{"role": "user", "content": content}], **fields}


def with_results(turn, content):
    return {"messages": [{"role": "tool", "tool_call_id": turn.tool_calls[-1].id, "content": content}]}


def has_text(chunk):
    return any(choice["delta"].get("content") for choice in chunk["choices"])


def is_waiting(chunk):
    return chunk["chatkit"].get("phase") == "waiting"


class Session(Conversation):
    def command(self, path, run, input, params=None, **fields):
        return self.client.post(
            path, json={"sessionId": self.id, "runId": run, "input": input, **fields}, params=params
        )

    def answer(self, run, input, **fields):
        response = self.command("run", run, input, **fields)
        assert response.headers["Content-Type"] == "text/event-stream", response.text
        return response.text.split("\n")

    @contextmanager
    def frames(self, run=None, input=None, **params):
        if input:
            request = self.client.stream("POST", "run", json={"sessionId": self.id, "runId": run, "input": input})
        else:
            request = self.client.stream("GET", "events", params={"sessionId": self.id, "runId": run, **params})
        with request as response:
            yield frames(response.raise_for_status().iter_lines())


@pytest.fixture
def session(api):
    return Session(api, unique())


def test_the_request_stream_equals_the_history(session):
    reader = Reader()
    first = {"reasoning": ["Let me ", "see."], **calls(("add", {"a": 1, "b": 2}), text=["On ", "it."])}
    turn = reader.read(session.answer("r1", completion(script(first, "It is 3."))))
    assert list(turn.texts.values()) == [{"reasoning": "Let me see.", "text": "On it."}, {"text": "It is 3."}]
    assert (turn.reasons, turn.tool_calls, turn.last["usage"]["total_tokens"]) == (["stop"], [], 27)
    assert [chunk.get("type") for chunk in reader.chunks[:2]] == ["run.started", None]
    assert reader.read(session.answer("r2", completion(script({"text": ["Cut"], "finish": "length"})))).reasons == [
        "length"
    ]
    assert reader.texts == texts_in(session.messages())
    with session.follow("r1") as events:
        assert [chunk["chatkit"] for chunk in reader.chunks if chunk["run_id"] == "r1"] == list(events)


def test_openais_own_parser_reads_a_stream_with_keep_alives(session):
    body = "\n".join(session.answer("r1", completion(script("Hello there."))))
    keep_alive = body[: body.index("id: ")]
    response = httpx.Response(200, text=body.replace("\n\n", f"\n\n{keep_alive}"), request=httpx.Request("POST", "/"))
    with openai.OpenAI(api_key="unused", base_url=session.client.site) as client:
        chunks = list(openai.Stream(cast_to=ChatCompletionChunk, response=response, client=client))
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == "Hello there."


def test_a_subscription_carries_every_run(session):
    reader = Reader()
    with session.frames() as source:
        accepted = session.command("send", "r1", completion(ENDLESS))
        assert (accepted.status_code, accepted.headers["Content-Type"]) == (202, "application/json")
        reader.follow(source, has_text)
        session.send(script("From another tab."), runId="r2")
        session.send("Never mind.", runId="r3")
        for run in ("r3", "r1"):
            session.post(f"runs/{run}/abort")
            assert reader.follow(source).last["status"] == "interrupted"
        assert reader.follow(source).last["status"] == "completed"
    assert [chunk["run_id"] for chunk in reader.chunks if "type" in chunk] == ["r1", "r2", "r3"]
    assert reader.texts == texts_in(session.messages())


def test_resume_from_every_frame(session):
    steps = {"reasoning": ["a", "b", "c"], "pause": 0.06, **calls(("add", {"a": 1, "b": 2}), text=["d", "e"])}, "f g"
    whole = list(frames(session.answer("r1", completion(script(*steps)))))

    def without_time(each):
        return [(id, json.loads(data) | {"created": 0}) for id, data in each if id]

    for index, (id, _) in enumerate(whole[:-2], 1):
        with session.frames("r1", after=id) as source:
            assert without_time(source) == without_time(whole[index:])
    past_the_end = {"sessionId": session.id, "runId": "r1", "after": whole[-2][0]}
    assert session.client.get("events", params=past_the_end).status_code == 204


def test_resume_from_the_history(session):
    with session.frames("r1", completion(script(SLOW | {"linger": 1}))) as source:
        Reader().follow(source, has_text)
    reader = Reader(session.history())
    with session.frames("r1", after=reader.cursor) as source:
        assert list(reader.follow(source).texts.values()) == [{"reasoning": "Hmm.", "text": SLOW_TEXT}]


def test_the_tool_loop_stays_in_one_run(session, stack):
    reader, tag = Reader(), unique()
    steps = calls(("add", {"a": 1, "b": 1}), ("locate", {"exact": True})), calls(("locate", {})), "Oslo."
    turn = reader.read(session.answer("r1", completion(tag + script(*steps), tools=TOOLS)))
    assert [(call.index, call.function.name, call.function.arguments) for call in turn.tool_calls] == [
        (0, "locate", '{"exact":true}')
    ]
    first = with_results(turn, "Norway")
    reader.read(session.answer("r1", first))
    reader.read(session.answer("r1", with_results(turn, "Oslo")))
    assert turn.reasons == ["tool_calls", "tool_calls", "stop"]
    assert [each["body"]["messages"][-1]["content"] for each in stack.model_requests(tag)[1:]] == ["Norway", "Oslo"]
    assert reader.texts == texts_in(session.messages())

    # Neither a replay nor a repeat asks for a tool again.
    with session.frames("r1") as source:
        assert Reader().follow(source).reasons == ["stop"]
    repeated = "\n".join(session.answer("r1", first))
    assert '"content":"Oslo."' in repeated
    assert '"tool_calls"' not in repeated


def test_a_client_tool_and_an_approval_on_a_subscription(session, stack):
    reader, name = Reader(), unique()
    with session.frames() as source:
        steps = script(calls(("locate", {}), ("refund", {"name": name})), "Done.")
        session.command("send", "r1", completion(steps, tools=TOOLS))
        turn = reader.follow(source)
        session.post(f"runs/r1/tool-calls/{calls_in(session.messages())[1]['id']}", approved=True)
        reader.follow(source, is_waiting)
        assert session.command("send", "r1", with_results(turn, "Oslo")).status_code == 202
        reader.follow(source)
    assert (turn.reasons, len(turn.tool_calls), len(stack.effects(name))) == (["tool_calls", "stop"], 1, 1)


def test_a_request_stream_stays_open_through_an_approval(session):
    reader = Reader()
    with session.frames("r1", completion(script(calls(("refund", {"name": unique()})), "Done."))) as source:
        reader.follow(source, is_waiting)
        session.post(f"runs/r1/tool-calls/{reader.chunks[-2]['chatkit']['part']['toolCallId']}", approved=True)
        assert reader.follow(source).reasons == ["stop"]
    assert reader.texts == texts_in(session.messages())


def test_a_long_answer_that_is_stopped_is_not_repeated(session):
    reader = Reader()
    with session.frames("r1", completion(LONG)) as source:
        reader.follow(source, lambda chunk: "w79999" in json.dumps(chunk["choices"]))
        session.post("runs/r1/abort")
        assert reader.follow(source).texts == texts_in(session.messages())


def test_a_run_whose_events_were_pruned_is_retold(session, stack):
    input = completion(script({"reasoning": ["Hm."], **calls(("add", {"a": 1, "b": 1}))}, "Two."))
    live = Reader().read(session.answer("r1", input))
    key = "(SELECT id FROM chatkit_django_session WHERE uid = %s)"
    stack.sql(f"DELETE FROM chatkit_django_event WHERE session_id = {key}", session.id)
    assert Reader().read(session.answer("r1", input)).texts == live.texts


def test_a_failure_has_an_error_and_no_finish_reason(session):
    turn = Reader().read(session.answer("r1", completion(BROKEN)))
    assert (turn.last["error"]["code"], turn.reasons) == ("model_interrupted", [])
    assert turn.texts == texts_in(session.messages())


def test_agent_context_and_original_input(session):
    original = {"content": [{"type": "text", "text": script(calls(("look_up", {})))}, {"type": "order", "id": 7}]}
    input = completion("Flattened.", knowledge_base_id="kb")
    session.answer("r1", input, params={"agent": "librarian"}, original=original, messageId="m1", page="/cart")
    question, answer, _ = session.messages()
    assert (question["id"], question["parts"][1]["kind"]) == ("m1", "order")
    assert answer["parts"][0]["result"] == {"knowledge_base_id": "kb", "page": "/cart"}


def test_a_retry_with_files_joins_the_run(session, stack):
    tag = unique()
    files = [
        {"type": "file", "file": {"file_data": data, "filename": "a.txt"}} for data in (NOTE, "data:,Percent%20too")
    ]
    input = completion([{"type": "text", "text": tag}, *files])
    assert Reader().read(session.answer("r1", input)).texts == Reader().read(session.answer("r1", input)).texts
    [request] = stack.model_requests(tag)
    assert all(text in json.dumps(request["body"]) for text in ("4711", "Percent too"))
    assert stack.sql("SELECT count(*) FROM chatkit_django_attachment WHERE user_id = %s", session.client.user_id) == [
        (2,)
    ]


def test_repeats_of_edit_and_steer_change_nothing(session):
    session.answer("r1", completion("one"))
    steer = completion([{"type": "file", "file": {"file_data": NOTE, "filename": "a.txt"}}])
    for _ in range(2):
        assert session.command("edit", "r2", completion(ENDLESS), targetRunId="r1").status_code == 202
        assert session.command("steer", "r2", steer, messageId="s1").status_code == 202
    session.post("runs/r2/abort")
    assert [message["runId"] for message in session.messages() if message["role"] == "user"] == ["r2", "r2"]


class Callbacks(Remote):
    def source(self):
        while True:
            frame = self.next()["value"]
            yield frame["eventId"], json.dumps(frame["data"])


@pytest.mark.parametrize("mode", ["request", "subscription"])
def test_the_documented_callbacks_send_edit_and_regenerate(browser, session, mode):
    callbacks, reader, ids = browser.create(Callbacks, "chatkit", mode=mode), Reader(), {"sessionId": session.id}
    assert callbacks.call("history", ids)["messages"] == []
    if mode == "subscription":
        callbacks.subscribe(ids)

    def command(name, run, text=None, **args):
        body = {"body": completion(text), "input": {"content": [{"type": "text", "text": text}]}} if text else {}
        response = callbacks.call(name, {**ids, "runId": run, **body, **args})
        if mode == "request":
            return reader.read(response["body"].split("\n"))
        assert (response["status"], response["type"]) == (202, "application/json")
        return reader.follow(callbacks.source())

    first = command("run", "r1", script("one"))
    command("run", "r2", script("two"))
    edited = command("edit", "r3", script("TWO"), targetRunId="r2")
    assert texts_in(callbacks.call("history", ids)["messages"]) == first.texts | edited.texts
    again = command("regenerate", "r4", targetRunId="r1")
    assert texts_in(callbacks.call("history", ids)["messages"]) == again.texts != first.texts
    if mode == "request":
        replay = callbacks.call("resume", {**ids, "runId": "r4"})["body"].split("\n")
        assert Reader().read(replay).texts == again.texts


def test_the_documented_resume_feeds_the_open_subscription(browser, session, api):
    callbacks, ids = browser.create(Callbacks, "chatkit", mode="subscription"), {"sessionId": session.id, "runId": "r1"}
    with session.frames("r1", completion(script(SLOW | {"linger": 300}))) as source:
        Reader().follow(source, has_text)
        reader = Reader(session.history())
    session.wait("r1", until=lambda event: "w39" in event.get("text", "") + event.get("part", {}).get("text", ""))
    # Opened too late for those words.
    callbacks.subscribe(ids)
    assert callbacks.call("resume", {**ids, "eventId": reader.cursor}) == {"status": 202, "type": None, "body": ""}
    assert callbacks.call("steer", {**ids, "body": completion("Shorter.")})["status"] == 202
    browser.dropConnections()
    assert callbacks.call("abort", ids)["status"] == 200
    assert list(reader.follow(callbacks.source()).texts.values()) == [{"reasoning": "Hmm.", "text": SLOW_TEXT}]
    assert text_of(session.messages()[-1]) == "Shorter."

    callbacks.start("next")
    callbacks.release()
    assert callbacks.join() == {"done": True}
    callbacks.subscribe(ids)
    api.call("DELETE", session.path)
    with pytest.raises(Rejected, match="deleted"):
        callbacks.next()
