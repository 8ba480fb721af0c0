"""Whatever a provider does, the run ends with a safe code and the next turn works."""

import json

import pytest
from bumblehive.providers.base import RetryConfig

from chatkit_django.testing import call, script

from .support import calls, states, texts, told

KEY = "sk-a-secret"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    from chatkit_django.runner.model import RETRY

    monkeypatch.setenv("BUMBLEHIVE_API_KEY", KEY)
    monkeypatch.setattr("chatkit_django.runner.model.RETRY", RetryConfig(RETRY.max_retries, retry_delays=()))


def error(status, body="", **more):
    return {"status": status, "body": f"provider-text $KEY {body}", **more}


FAULTS = {
    "400": (error(400), "model_refused", 1),
    "401": (error(401), "model_auth", 1),
    "402": (error(402), "model_quota", 1),
    "404": (error(404), "model_not_found", 1),
    "429": (error(429), "model_rate_limited", 4),
    "429 for long": (error(429, headers={"Retry-After": "3600"}), "model_rate_limited", 1),
    "429 for good": (error(429, "insufficient_quota"), "model_quota", 1),
    "500": (error(500), "model_unavailable", 4),
    "redirect": (error(307), "model_unavailable", 4),
    "overflow": ({"window": 10}, "context_overflow", 1),
    "cut at once": ({"finish": "cut"}, "model_unavailable", 4),
    "cut in text": ({"text": ["Half"], "finish": "cut"}, "model_interrupted", 1),
    "cut in a call": ({**call("refund"), "finish": "cut"}, "model_interrupted", 1),
    "no end": ({"text": ["Half"], "finish": "none"}, "model_interrupted", 1),
    "no chunk": ({"finish": "none"}, "model_empty", 1),
    "no content": ({}, "model_empty", 1),
    "broken arguments": (calls(("refund", '{"amount": ')), "model_invalid_response", 1),
    "a list of arguments": (calls(("refund", "[1]")), "model_invalid_response", 1),
    "deep arguments": (calls(("refund", '{"a":' * 2000 + "1" + "}" * 2000)), "model_invalid_response", 1),
    "too many calls": (calls(*[("refund", {})] * 129), "model_invalid_response", 1),
    "not text": ({"reasoning": [{"a": 1}]}, "model_invalid_response", 1),
}


@pytest.mark.parametrize(("step", "code", "requests"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_only_its_own_turn(session, model, refunds, caplog, step, code, requests):
    run = session.ask(script(step))

    assert (run["status"], run["error"]["code"], len(model.requests)) == ("failed", code, requests)
    assert session.history()["session"]["status"] == "error"
    assert set(states(session)) <= {"cancelled"}
    assert all(message["metadata"] == {"incomplete": True} for message in session.messages()[1:])
    assert "provider-text" not in json.dumps([run["error"], session.messages()[1:]])
    assert KEY not in json.dumps(session.seen) + caplog.text
    assert session.ask(script("Fine."))["status"] == "completed"
    assert texts(session)[-1] == "Fine."


def test_a_passing_fault_is_retried_after_the_time_that_the_provider_names(session, model):
    model.will(error(500), error(429, headers={"Retry-After": "0.3"}), "Fine.")
    session.ask("Hi")

    assert texts(session) == ["Hi", "Fine."]
    assert model.requests[2].ended - model.requests[1].ended >= 0.29


def test_what_a_refused_request_added_is_left_out_of_later_ones(session, model, agent):
    agent.tool(name="look")(lambda: "poisoned result")
    session.ask("Harmless")
    model.will(error(400), call("look"), error(400))
    session.ask("poisoned question")
    session.ask("Look")
    session.ask("Next")

    assert "poisoned" not in json.dumps(model.requests[-1].body)
    assert told(model)[:2] == ["Harmless", "ok"]
    assert "The call to look ended as: ok." in told(model, "assistant")[-1]
    assert "poisoned question" in texts(session)


def test_repeated_refusals_cost_the_model_one_old_answer_at_most(session, model):
    for number in range(3):
        model.will(f"answer {number}")
        session.ask(f"question {number}")
    for _ in range(4):
        model.will(error(400))
        session.ask("Again")
    session.ask("Next")

    assert told(model)[:5] == ["question 0", "answer 0", "question 1", "answer 1", "question 2"]


@pytest.mark.parametrize(
    ("said", "code"), [("Your credit balance is too low.", "model_quota"), ("API key not valid.", "model_auth")]
)
def test_a_400_about_the_account_is_not_blamed_on_the_message(session, model, said, code):
    model.will(error(400, said))
    assert session.ask("Remember this.")["error"]["code"] == code
    session.ask("Next")

    assert "Remember this." in told(model)[0]


def test_the_long_files_of_a_message_and_its_steers_share_the_window(session, model, api, agent):
    def with_file(word):
        file = api.call("POST", "attachments", files={"file": ("notes.txt", f"{word} ".encode() * 10_000)})
        return {"content": "Read this.", "attachments": [{"id": file["id"]}]}

    agent.config = {"runtime": {"context_window_tokens": 8000}}
    session.send(with_file("first"), runId="run")
    for word in ("second", "third"):
        session.post("runs/run/steer", 202, input=with_file(word))
    session.work()

    assert session.run("run")["status"] == "completed"
    assert all(told(model)[0].count(word) > 100 for word in ("first", "second", "third"))


def test_an_overflow_is_retried_with_fewer_turns(session, model):
    for number in range(4):
        session.ask(f"q{number} " + "x" * 1000)

    assert session.ask(script({"window": 2000, "text": ["Fits."]}))["status"] == "completed"
    assert [text[:2] for text in told(model, "user")] == ["q3", "[["]


def test_a_message_too_long_for_any_request_spoils_no_later_turn(session, model):
    session.ask("Remember this.")
    assert session.ask("x" * 900_000)["error"]["code"] == "context_overflow"
    assert session.ask("Next")["status"] == "completed"
    assert told(model)[0] == "Remember this."


def test_a_provider_that_does_not_know_stream_options_is_asked_without(session, model):
    model.will(error(400, "Unknown field stream_options"))
    assert session.ask("Hi")["status"] == "completed"
    assert "stream_options" not in model.requests[1].body


@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_an_answer_that_the_provider_stopped_is_marked_and_its_calls_dropped(session, model, refunds, reason):
    model.will({"text": ["Half"], **call("refund"), "finish": reason})

    assert session.ask("Hi")["status"] == "completed"
    assert (session.messages()[1]["metadata"], states(session)) == ({"finishReason": reason}, ["cancelled"])
    assert session.ask("Go on")["status"] == "completed"


@pytest.mark.parametrize("name", ["exec", "read_file", "no such/tool", "工具" * 200])
def test_a_call_to_an_unknown_tool_is_answered_with_an_error(session, model, name):
    model.will(call(name))
    assert session.ask("Hi")["status"] == "completed"
    assert (states(session), told(model)[-1]) == (["error"], "Error: No such tool is available.")


@pytest.mark.parametrize("id", ["call_0", ""])
def test_repeated_and_missing_call_ids_are_made_unique(session, model, agent, id):
    @agent.tool
    def echo(number: int) -> int:
        return number

    for turn in (0, 4):
        steps = [[{"name": "echo", "args": {"number": turn + n}, "id": id} for n in pair] for pair in [(0, 1), (2, 3)]]
        model.will(*[{"calls": step} for step in steps])
        assert session.ask("Hi")["status"] == "completed"

    assert len({call["toolCallId"] for call in session.calls()}) == 8
    assert told(model, "tool") == list("01234567")


def test_reasoning_goes_back_only_beside_its_calls(session, model, agent):
    agent.tool(name="look")(lambda: 1)
    model.will({"reasoning": ["I look."], **call("look")}, {"reasoning": ["I answer."], "text": ["Done."]})
    run = session.ask("Hi")
    session.ask("Next")

    answers = [each for each in model.requests[-1].body["messages"] if each["role"] == "assistant"]
    assert [each.get("reasoning_content") for each in answers] == ["I look.", None]
    assert run["usage"] == {"inputTokens": 20, "outputTokens": 3, "totalTokens": 23}
