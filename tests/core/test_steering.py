import pytest

from chatkit_django.testing import call

from .support import HELD, states, texts, told


def steer(session, input="Also this", status=202, **body):
    return session.post("runs/r1/steer", status, input=input, **body)


def test_steers_enter_the_history_in_order_where_the_model_takes_them(session, model):
    model.will(HELD, "Both done.")
    session.ask("Hi", runId="r1")
    steer(session, "First")
    steer(session, {"content": "Second", "metadata": {"from": "phone"}}, messageId="s2")
    assert texts(session) == ["Hi", "Half "]

    assert session.release()[-1]["type"] == "completed"
    assert texts(session)[2:] == ["First", "Second", "Both done."]
    assert told(model)[-1] == "First\n\nSecond"
    second = session.messages()[3]
    assert (second["id"], second["runId"], second["metadata"]) == ("s2", "r1", {"from": "phone", "steer": True})


def test_a_steer_before_the_first_request_goes_out_with_it(session, model):
    session.send("Hi", runId="r1")
    steer(session)
    session.work()
    assert (texts(session), len(model.requests)) == (["Hi", "Also this", "ok"], 1)


def test_a_steer_during_a_call_follows_its_result(session, model, agent, worker):
    @agent.tool
    async def slow() -> str:
        await worker.hold()
        return "result"

    model.will(call("slow"))
    session.ask("Hi", runId="r1")
    steer(session)
    session.release()
    assert told(model)[-2:] == ["result", "Also this"]


@pytest.mark.parametrize("ending", ["interrupted", "failed"])
def test_a_steer_that_was_not_taken_ends_the_run(session, model, ending):
    model.will({**HELD, "finish": "cut"})
    session.ask("Hi", runId="r1")
    steer(session)
    if ending == "interrupted":
        session.post("runs/r1/abort")

    assert session.release()[-1]["type"] == ending
    assert texts(session)[2:] == ["Also this"]


def test_silence_is_no_answer_to_a_steer(session, model):
    model.will(HELD, {})
    session.ask("Hi", runId="r1")
    steer(session)
    assert session.release()[-1]["run"].get("error", {}).get("code") == "model_empty"


def test_a_repeated_steer_is_taken_once_and_a_late_one_is_refused(session):
    session.send("Hi", runId="r1")
    for _ in range(2):
        steer(session, messageId="s1")
    assert steer(session, "Other", 409, messageId="s1")["code"] == "id_conflict"
    session.work()

    assert steer(session, messageId="s1")["run"]["status"] == "completed"
    assert steer(session, "Late", 409)["code"] == "run_finished"
    assert texts(session) == ["Hi", "Also this", "ok"]


def test_a_queued_run_takes_no_steer(session, model):
    """If it were then aborted, its steer would land in the middle of another run, whose model would act on it."""
    session.send("Active")
    session.send("Queued", runId="r1")
    assert steer(session, status=409)["code"] == "run_queued"


def test_unread_steers_are_limited(session):
    session.send("Hi", runId="r1")
    for _ in range(20):
        steer(session)
    assert steer(session, status=429)["code"] == "rate_limited"


def test_a_steer_cancels_the_calls_that_wait_and_resumes_the_run(session, model, refunds):
    model.will(call("refund"))
    session.ask("Hi", runId="r1")

    assert steer(session)["run"]["status"] == "running"
    assert session.answer("r1", session.calls()[0], 409, approved=True)["code"] == "already_answered"
    assert session.work()[-1]["type"] == "completed"
    assert (states(session), refunds) == (["cancelled"], [])


def test_a_run_does_not_park_with_a_steer_unread(session, model, refunds):
    model.will({**HELD, **call("refund")})
    session.ask("Hi", runId="r1")
    steer(session)

    assert session.release()[-1]["type"] == "completed"
    assert (states(session), refunds, told(model)[-1]) == (["cancelled"], [], "Also this")


def test_a_steer_is_regenerated_with_its_turn_but_not_edited(session):
    session.send("Hi", runId="r1")
    steer(session, messageId="s1")
    session.work()

    assert session.post("messages/s1/edit", 409, input="x")["code"] == "not_editable"
    session.post("messages/s1/regenerate", 202)
    session.work()
    assert texts(session) == ["Hi", "ok"]
