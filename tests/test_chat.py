"""The Python API, under the fixture that hosts use."""

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.utils.translation import gettext_lazy

from chatkit_django import Refused, chat
from chatkit_django.exceptions import Conflict, InvalidInput, NotAuthenticated, NotFound, RateLimited
from chatkit_django.models import Event, Feedback, Run
from chatkit_django.signals import feedback_given
from chatkit_django.subscriptions.turn import AnswerText
from chatkit_django.testing import call
from chatkit_django.testing.chat import PausedExecutor

from .host.agents import staff_only
from .host.models import Effect, Member
from .support.client import folded, text_of


@pytest.fixture
def session(chatkit):
    return chat.create_session(chatkit.user)


def by_tenant(request):
    return f"{request.tenant}:{request.user.pk}"


def by_staff(request):
    return request.user.is_staff and "staff"


def by_header(request):
    return request.headers["X-Team"]


def path_context(request):
    return {"path": request.path}


def test_wait_returns_the_answer_and_the_calls(chatkit, session):
    chatkit.model.will({"text": ["Let me see."], **call("add", a=1, b=2)}, "It is 3.")
    run = chat.send(session, "1 + 2?", context={"plan": "pro"}, client_context={"page": "/"})
    result = chat.wait(run, timeout=30)

    assert (result.status, result.text) == ("completed", "Let me see.\n\nIt is 3.")
    assert [(each.tool_name, each.args, each.result) for each in result.calls] == [("add", {"a": 1, "b": 2}, 3)]
    assert (result.run.context, result.run.client_context) == ({"plan": "pro"}, {"page": "/"})
    assert "".join(chat.stream_text(run)) == result.text
    assert chat.wait(Run.objects.get(), timeout=0).text == result.text


def test_a_failed_run_is_a_result_too(chatkit, session):
    chatkit.model.will({"text": ["Half", " of it"], "finish": "cut"})
    run = chat.send(session, "Hello")
    result = chat.wait(run)

    assert (result.status, result.run.error_code, result.text) == ("failed", "model_interrupted", "Half of it")
    assert "".join(chat.stream_text(run)) == "Half of it"


def test_text_that_is_told_again_in_pieces_is_given_once():
    part = {"id": "p", "type": "text", "text": "ab"}
    opening = {"type": "message", "message": {"id": "m", "role": "assistant", "parts": []}}
    telling = [opening, {"type": "part", "messageId": "m", "part": part}]
    telling.append({"type": "delta", "messageId": "m", "partId": "p", "text": "cd"})

    assert "".join(map(AnswerText().added_by, telling * 2)) == "abcd"


def test_waiting_and_streaming_stop_only_at_the_approval_that_is_open(chatkit, session):
    chatkit.model.will(call("refund", name="first"), call("refund", name="second"), "Done.")
    run = chat.send(session, "Refund both")
    first = list(chat.stream(run))
    [waiting] = chat.wait(run).waiting
    assert (first[-1]["phase"], list(chat.stream(run, after=first[-1]["eventId"]))) == ("waiting", [])

    chat.answer(run, waiting, approved=True)
    second = list(chat.stream(run, after=first[-1]["eventId"]))
    assert list(chat.stream(run)) == first + second
    chat.answer(run, chat.wait(run).waiting[0].uid, approved=False, reason="Too much")
    result = chat.wait(run)

    assert [(each.state, each.answered_by) for each in result.calls] == [("ok", chatkit.user), ("denied", chatkit.user)]
    assert list(Effect.objects.values_list("name", flat=True)) == ["first"]
    assert folded(chat.stream(run)) == chat.history(session)["messages"]


def test_a_client_tool_can_be_answered_with_none(chatkit, session):
    chatkit.model.will(call("locate"), "Nowhere.")
    run = chat.send(session, "Where am I?", tools=[{"name": "locate"}])
    [waiting] = chat.wait(run).waiting
    with pytest.raises(TypeError, match="'aproved'"):
        chat.answer(run, waiting, aproved=True, result=1)
    chat.answer(run, waiting, result=None)

    assert chat.wait(run).text == "Nowhere."


def test_a_run_whose_events_are_pruned_can_still_be_streamed(chatkit, session):
    run = chat.wait(chat.send(session, "Hello")).run
    Event.objects.all().delete()

    assert (chat.wait(run).text, list(chat.stream_text(run))) == ("ok", ["ok"])


def test_a_timeout_leaves_the_run_going(chatkit, session, monkeypatch):
    run = chat.send(session, "Hello")
    with monkeypatch.context() as held:
        held.delattr(PausedExecutor, "drain")
        with pytest.raises(TimeoutError):
            chat.wait(run, timeout=0.05)
        with pytest.raises(TimeoutError):
            list(chat.stream(run, timeout=0.05))

    assert chat.wait(run).status == "completed"


def test_waiting_for_what_is_gone_raises(chatkit, session):
    run = chat.abort(chat.send(session, "Hello"))
    assert chat.wait(run).status == "interrupted"
    with pytest.raises(InvalidInput, match="after"):
        list(chat.stream(run, after=10_000))
    chat.delete_session(session)

    with pytest.raises(NotFound):
        chat.wait(run)
    with pytest.raises(NotFound):
        list(chat.stream(run))


def test_waiting_inside_a_transaction_raises_at_once_and_the_run_starts_on_commit(chatkit, session):
    with transaction.atomic():
        run = chat.send(session, "Hello")
        for waiting in (chat.wait, chat.stream, chat.stream_text, async_to_sync(chat.await_)):
            with pytest.raises(transaction.TransactionManagementError, match="non_atomic_requests"):
                waiting(run)

    assert chat.wait(run).text == "ok"


def test_a_send_that_is_rolled_back_leaves_nothing(chatkit, session):
    with transaction.atomic():
        chat.send(session, "Never")
        transaction.set_rollback(True)
    chat.wait(chat.send(session, "Hello"))

    assert [text_of(message) for message in chat.history(session)["messages"]] == ["Hello", "ok"]


def test_a_task_that_is_retried_with_the_same_ids_sends_once(chatkit):
    runs = [chat.send(chat.create_session(chatkit.user, id="daily"), "Report", run_id="monday") for _ in range(2)]

    assert runs[0] == runs[1]
    with pytest.raises(Conflict):
        chat.send(chat.get_session(chatkit.user, "daily"), "Other", run_id="monday")


def test_a_posted_message_runs_nothing_and_the_model_reads_it_later(chatkit, session):
    chat.post_message(session, "Your parcel has shipped.")
    assert (chat.history(session)["session"]["status"], len(chatkit.model.requests)) == ("completed", 0)
    with pytest.raises(InvalidInput, match="role"):
        chat.post_message(session, "Hello", role="tool")
    chat.wait(chat.send(session, "When?"))

    assert {"role": "assistant", "content": "Your parcel has shipped."} in chatkit.model.requests[0].body["messages"]
    assert "runId" not in chat.history(session, cursor=chat.history(session, limit=2)["cursor"])["messages"][0]


def test_the_rules_of_the_rest_api_apply(chatkit, session, settings):
    settings.CHATKIT = {**settings.CHATKIT, "RUNS_PER_MINUTE": 1}
    with pytest.raises(InvalidInput, match="agent"):
        chat.create_session(chatkit.user, agent=staff_only)
    with pytest.raises(InvalidInput, match="empty"):
        chat.send(session, " ")
    chat.wait(chat.send(session, "NUL \x00"))
    with pytest.raises(RateLimited):
        chat.send(session, "Again")
    with pytest.raises(Refused):
        chat.send(session, "Hello", user=Member.objects.create(email="gone@example.com", is_active=False))


def test_the_async_twins(chatkit):
    chatkit.model.will(call("refund", name="async"), "All done.")

    @async_to_sync
    async def talk():
        await chat.acreate_session(chatkit.user, id="s")
        session = await chat.aget_session(chatkit.user, "s")
        await chat.apost_message(session, "Be brief.", role="system")
        run = await chat.asend(session, "Refund")
        await chat.aanswer(run, (await chat.await_(run)).waiting[0], approved=True)
        text = "".join([piece async for piece in chat.astream_text(run)])
        events = [event async for event in chat.astream(run)]
        assert folded(events) == (await chat.ahistory(session))["messages"][1:]
        status = (await chat.aabort(run)).status
        await chat.adelete_session(session)
        return text, status

    assert talk() == ("All done.", "completed")


def test_a_session_made_for_a_user_is_in_the_scope_of_their_requests(chatkit, client):
    member = Member.objects.create(email="ann@example.com", team="red")
    client.force_login(member)

    assert client.get(f"/api/chat/sessions/{chat.create_session(member).uid}").status_code == 200


def test_a_scope_that_needs_the_request_is_never_guessed(chatkit, settings, rf):
    settings.CHATKIT = {**settings.CHATKIT, "SCOPE": f"{__name__}.by_tenant", "CONTEXT": f"{__name__}.path_context"}
    request = rf.get("/orders")
    request.user, request.tenant = chatkit.user, "acme"
    with pytest.raises(ImproperlyConfigured, match="scope="):
        chat.create_session(chatkit.user)
    session = chat.create_session(request)

    assert chat.get_session(chatkit.user, session.uid, scope=f"acme:{chatkit.user.pk}") == session
    assert chat.wait(chat.send(session, "Hello", user=request)).run.context == {"path": "/orders"}
    request.tenant = "other"
    with pytest.raises(NotFound):
        chat.send(session, "Hello", user=request)


@pytest.mark.parametrize(("function", "team"), [("by_staff", ""), ("by_header", ""), ("by_header", "a\x00")])
def test_a_user_without_a_usable_scope_is_refused(chatkit, settings, client, function, team):
    settings.CHATKIT = {**settings.CHATKIT, "SCOPE": f"{__name__}.{function}"}
    client.force_login(chatkit.user)

    assert client.get("/api/chat/sessions", headers={"X-Team": team}).json()["code"] == "no_scope"


def test_a_visitor_is_known_by_their_request_and_limited_by_their_network(chatkit, settings, rf):
    def send_from(address):
        request = rf.get("/", REMOTE_ADDR=address)
        request.user, request.session = AnonymousUser(), {}
        return chat.wait(chat.send(chat.create_session(request), "Hello", user=request)).run

    with pytest.raises(NotAuthenticated):
        send_from("192.0.2.1")
    settings.CHATKIT = {**settings.CHATKIT, "ALLOW_ANONYMOUS": True}
    runs = [send_from(address) for address in ("2001:db8::1", "2001:db8::2", "::ffff:192.0.2.1", "192.0.2.2")]

    assert [run.account.removeprefix("anonymous:") for run in runs] == [
        *["2001:db8::/64"] * 2,
        "192.0.2.1",
        "192.0.2.2",
    ]
    with pytest.raises(ValueError, match="user="):
        chat.send(runs[0].session, "Hello")


def test_feedback_given_is_sent_after_the_commit_and_once_for_each_change(chatkit, client, request):
    answer = chatkit.send("Hello").messages[1]["id"]
    heard = []

    def receiver(sender, feedback, **kwargs):
        heard.append((sender, feedback.message.uid, feedback.rating, transaction.get_connection().in_atomic_block))
        raise RuntimeError

    feedback_given.connect(receiver)
    request.addfinalizer(lambda: feedback_given.disconnect(receiver))
    client.force_login(chatkit.user)
    for rating in ("up", "up", "down"):
        path = f"/api/chat/sessions/{chatkit.session.uid}/messages/{answer}/feedback"
        assert client.put(path, {"rating": rating}, "application/json").status_code == 204

    assert heard == [(Feedback, answer, "up", False), (Feedback, answer, "down", False)]


def test_a_lazy_translation_is_text(chatkit):
    session = chat.create_session(chatkit.user, title=gettext_lazy("Parcels"))
    chat.post_message(session, gettext_lazy("It has shipped."))
    page = chat.history(session)

    assert (page["session"]["title"], text_of(page["messages"][0])) == ("Parcels", "It has shipped.")
