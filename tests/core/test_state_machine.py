"""Any order of commands, at any moment of a run: the fold of the events is the history."""

import json
from itertools import count

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from chatkit_django import ToolContext
from chatkit_django.models import Session
from chatkit_django.testing import call, script
from chatkit_django.testing.model import find_problem

from ..support.client import calls_in, folded, text_of
from ..support.local import HOLD, LocalConversation
from .support import HELD, calls

ANSWERS = st.sampled_from(
    [
        ["Plain answer."],
        [{"reasoning": ["Hm", "m"], "text": ["One ", "two ", HOLD, "three ", HOLD]}],
        [{**HELD, "finish": "cut"}],
        [{**HELD, **call("pay")}, HELD],
        [calls(("pay", {}), ("work", {}), ("pay", {}))],
        [calls(("pay", {}), ("unknown", {})), call("pay")],
        [call("work"), {"status": 400}],
    ]
)
#: Chooses among whatever there is by then, counting from the newest.
PICKS = st.integers(0, 5)


def pick(items, index):
    return items[-1 - index % len(items)] if items else None


def without_cancelling(messages):
    """Return what a fork keeps exactly: it settles the calls that were open, and marks a half-written message."""
    return [(each["role"], [part.get("text", part["type"]) for part in each["parts"]]) for each in messages]


class Conversations(RuleBasedStateMachine):
    def __init__(self, api, model, paid, reached):
        super().__init__()
        self.api, self.model, self.paid, self.reached = api, model, paid, reached
        self.session, self.left = api.session(), []
        self.numbers, self.snapshots, self.approved, self.steers, self.replaced = count(), [], set(), {}, set()
        model.requests.clear()
        paid.clear()

    def post(self, name, path, *refusals, **body):
        """Return the answer if the command is accepted. A refusal has to be a known one, and to change nothing."""
        self.session.catch_up()
        response = self.api.post(f"{self.session.path}/{path}", json=body)
        if response.is_success:
            self.reached.add(name)
            return response.json()
        assert response.json()["code"] in refusals
        assert self.session.catch_up() == []
        return None

    def input(self, steps):
        return f"<{next(self.numbers)}> {script(*steps)}"

    def runs(self):
        page = self.session.history()
        return [run["id"] for run in [*page["runSnapshots"], *page["queuedRuns"], page.get("currentRun")] if run]

    @initialize(steps=ANSWERS)
    def open(self, steps):
        """Start with something for every rule to act on."""
        self.send(["Plain answer."], at_once=True)
        self.page(50)
        self.send(steps, at_once=True)

    @rule(steps=ANSWERS, at_once=st.booleans())
    def send(self, steps, at_once):
        self.post("send", "runs", input=self.input(steps))
        if at_once:
            self.work()

    @rule()
    def work(self):
        asked = len(self.model.requests)
        self.session.release()
        for request in list(self.model.requests)[asked:]:
            assert not [tag for tag in self.replaced if tag in json.dumps(request.body)]

    @rule(index=PICKS)
    def abort(self, index):
        if run := pick(self.runs(), index):
            self.post("abort", f"runs/{run}/abort")

    @rule(index=PICKS, steps=ANSWERS)
    def steer(self, index, steps):
        run, input = pick(self.runs(), index // 3), self.input(steps)
        if run and self.post("steer", f"runs/{run}/steer", "run_finished", "run_queued", input=input):
            self.steers[input] = run

    @rule(index=PICKS, approved=st.booleans())
    def answer(self, index, approved):
        asked = [(m["runId"], each) for m in self.session.messages() for each in calls_in([m]) if "args" in each]
        if asked:
            run, part = pick(asked, index // 2)
            path = f"runs/{run}/tool-calls/{part['toolCallId']}"
            if self.post("answer", path, "already_answered", "run_finished", approved=approved) and approved:
                self.approved.add(part["toolCallId"])

    @rule(index=PICKS, steps=ANSWERS)
    def edit(self, index, steps):
        self.replace(index, "edit", input=self.input(steps))

    @rule(index=PICKS)
    def regenerate(self, index):
        self.replace(index, "regenerate")

    def replace(self, index, action, **body):
        before = self.session.messages()
        target = pick(before, index)
        if self.post(action, f"messages/{target['id']}/{action}", "run_active", "not_editable", **body):
            after = self.session.messages()
            kept = len(after) - 1
            assert after[:kept] == before[:kept]
            assert before[kept]["runId"] == target["runId"]
            gone = {text_of(each) for each in before if each["role"] == "user"} - set(map(text_of, after))
            self.replaced |= {text.split()[0] for text in gone}
            self.steers = {text: run for text, run in self.steers.items() if text not in gone}

    @rule(index=PICKS)
    def fork(self, index):
        messages = self.session.messages()
        if target := pick(messages, index):
            copy = LocalConversation(self.api, self.post("fork", "fork", messageId=target["id"])["id"])
            assert without_cancelling(copy.messages()) == without_cancelling(messages[: messages.index(target) + 1])
            assert {each["state"] for each in copy.calls()} <= {"ok", "error", "denied", "cancelled"}
            # The source is left to itself, so that later requests to the model are the copy's own.
            self.api.worker.finish()
            self.steers_are_in_the_history_once()
            self.left.append((self.session, self.session.messages()))
            self.session, self.snapshots, self.steers = copy, [], {}

    @rule(limit=st.integers(1, 4))
    def page(self, limit):
        pages = [self.session.history(limit=limit)]
        while pages[0]["hasMore"]:
            pages.insert(0, self.session.history(limit=limit, cursor=pages[0]["cursor"]))
        assert [message for page in pages for message in page["messages"]] == self.session.messages()
        self.snapshots.append((pages[-1]["eventId"], self.session.messages()))

    @rule(index=PICKS)
    def resume(self, index):
        if self.snapshots:
            after, messages = pick(self.snapshots, index)
            events = self.session.poll(after)["events"]
            if events and events[0]["type"] == "reset":
                assert "history.replaced" in [e["type"] for e in self.session.seen if int(e["eventId"]) > int(after)]
            else:
                self.reached.add("resume")
                assert folded(events, messages) == self.session.messages()

    @invariant()
    def live_equals_stored(self):
        self.session.check()

    @invariant()
    def a_call_runs_once_and_only_if_approved(self):
        assert len(set(self.paid)) == len(self.paid)
        assert set(self.paid) <= self.approved

    def steers_are_in_the_history_once(self):
        texts = [text_of(message) for message in self.session.messages()]
        assert [texts.count(text) for text in self.steers] == [1] * len(self.steers)

    def teardown(self):
        try:
            self.api.worker.finish()
            self.session.check()
            self.steers_are_in_the_history_once()
            assert not [each for each in self.model.requests if find_problem(each.body["messages"])]
            for source, messages in self.left:
                assert source.messages() == messages
        finally:
            Session.objects.all().delete()


@pytest.mark.parametrize("examples", [15, pytest.param(200, marks=pytest.mark.slow)])
def test_the_fold_of_the_events_is_the_history(api, agent, model, worker, configure, examples):
    paid, reached = [], set()
    configure(RUNS_PER_MINUTE=None, MAX_ACTIVE_RUNS=None, STEERS_PER_MINUTE=None)

    @agent.tool(requires_approval=True)
    def pay(ctx: ToolContext) -> None:
        paid.append(ctx.tool_call_id)

    @agent.tool
    async def work(ctx: ToolContext) -> None:
        await worker.hold()
        ctx.emit("card", ctx.tool_call_id, id="card")

    options = settings(
        max_examples=examples, stateful_step_count=20, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    run_state_machine_as_test(seed(1)(lambda: Conversations(api, model, paid, reached)), settings=options)
    assert reached == {"send", "abort", "steer", "answer", "edit", "regenerate", "fork", "resume"}
