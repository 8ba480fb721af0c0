"""Runs that are held at a known point while something breaks."""

import re
import signal
import uuid
from contextlib import contextmanager

from chatkit_django.testing import call, script

from ..support.client import folded, is_delta, is_terminal, text_of
from ..support.stack import eventually

LEASE = 6
GRACE = 4
#: What a loaded machine may add to a promised delay.
SLACK = 2

CHATKIT = {
    "AGENTS": ["tests.host.faults.agent", "tests.host.agents.tester"],
    "LEASE_SECONDS": LEASE,
    "SHUTDOWN_GRACE_SECONDS": GRACE,
    # Longer than a client's timeout, so that a stream that stays quiet fails its test.
    "KEEPALIVE_SECONDS": 600,
}
MODEL = "tests.host.fault_model"


@contextmanager
def frozen(*processes):
    for process in processes:
        process.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.signal(signal.SIGCONT)


def logged_exceptions(output):
    """Return the log records that have a traceback, but for Celery's about an acknowledgement that Redis missed."""
    records = re.split(r"^(?=\[?\d{4}-\d\d-\d\d )", output, flags=re.MULTILINE)
    return [record for record in records if "Traceback" in record and "Couldn't ack" not in record]


class Scene:
    """A new user's session, a stream of all its events, and a gate that is closed."""

    def __init__(self, stack, exits, web="web"):
        self.stack, self.gate, self._exits = stack, uuid.uuid4().hex, exits
        self.session = exits.enter_context(stack.client(web)).session()
        self.events = exits.enter_context(self.session.follow())
        (stack.folder / self.gate).touch()
        exits.callback(self.open_gate)

    def open_gate(self):
        (self.stack.folder / self.gate).unlink(missing_ok=True)

    def send(self, *steps, **body):
        self.run = self.session.send(script(*steps), **body)
        return self

    def send_answer(self):
        return self.send({"gate": self.gate, "text": ["end"]})

    def in_answer(self):
        self.send_answer().events.until(is_delta)
        return self

    def in_tool(self, name="hold"):
        self.send(call(name, gate=self.gate), "end")
        eventually(self.traces)
        return self

    def before_start(self):
        self.send("end", context={"gate": self.gate})
        eventually(self.traces)
        return self

    def reconnect(self):
        self.events, seen = self._exits.enter_context(self.session.follow(after=self.cursor)), self.events.seen
        self.events.seen = seen

    @property
    def cursor(self):
        return self.events.seen[-1]["eventId"] if self.events.seen else "0"

    def row(self, columns, table="session"):
        key = "id" if table == "session" else "session_id"
        [row] = self.stack.sql(
            f"SELECT {columns} FROM chatkit_django_{table} WHERE {key} ="
            " (SELECT id FROM chatkit_django_session WHERE uid = %s)",
            self.session.id,
        )
        return row

    def traces(self):
        """Return the processes in which the tool, or the instructions, came to the gate."""
        return [pid for (pid,) in self.stack.sql("SELECT tool_call_id FROM host_effect WHERE name = %s", self.gate)]

    def askers(self):
        """Return the process that made each of the model's requests."""
        requests = self.stack.model_requests(self.gate)
        return [int(re.search(r"Process (\d+)", each["body"]["messages"][0]["content"])[1]) for each in requests]

    def catch_up(self):
        """Wait until the stream has all that is stored by now, and then for more of the answer."""
        [newest] = self.row("last_event_id")
        self.events.until(lambda event: is_delta(event) and int(event["eventId"]) > newest)

    def keep_streaming(self, seconds):
        """Read on while the run's lease is renewed by this much."""
        self.catch_up()
        # From the next renewal. The last may date from before an outage, whose length would then count.
        last = self.row("lease_until")
        while self.row("lease_until") == last:
            self.catch_up()
        [began] = self.row("lease_until")
        while self.row("lease_until") < (began + seconds * 1000,):
            self.catch_up()

    def until_cut(self):
        self.events.until(lambda event: "incomplete" in event.get("message", {}).get("metadata", {}))

    def finish(self, status="completed"):
        """Let the run end, check that what was shown is what is stored, and return the assistant's messages."""
        self.open_gate()
        assert self.events.until()["type"] == status
        seen, messages = self.events.seen, self.session.messages()
        assert [int(event["eventId"]) for event in seen] == list(range(1, self.row("last_event_id")[0] + 1))
        assert sum(map(is_terminal, seen)) == 1
        assert folded(seen) == messages
        return messages[1:]

    def finish_undisturbed(self):
        """The same, for an answer that must have come whole, from one request."""
        [answer] = self.finish()
        assert text_of(answer) == words(text_of(answer)) + "end"
        assert len(self.askers()) == 1

    def finish_continued(self):
        """The same, for an answer that was cut short and given again."""
        cut, again = self.finish()
        assert (cut["metadata"], text_of(cut)) == ({"incomplete": True}, words(text_of(cut)))
        assert text_of(again) == words(text_of(again)) + "end"


def words(text):
    """Return what the model would have said in as many words."""
    return "".join(f"w{index} " for index in range(text.count("w")))
