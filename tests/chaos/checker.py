"""Compares what clients saw with the database. Each check gives violations: a kind, and its details."""

import json
from collections import Counter, defaultdict

from chatkit_django.protocol.events import TERMINAL
from chatkit_django.protocol.fold import fold

from ..support.client import folded, text_of
from .record import WORDS

ANSWER = "".join(f"w{index} " for index in range(WORDS))
#: A script cuts some answers off, and three crashes in a row fail a run.
EXPECTED_FAILURES = ("model_interrupted", "worker_lost")


def check(record, connection, verdicts):
    for visit in record.visits:
        for kind, details in check_visit(visit, connection):
            yield kind, f"{visit.session}: {details}"
    yield from check_tools(record, connection)
    for uid, status, code in connection.execute("SELECT uid, status, error_code FROM chatkit_django_run"):
        if status not in TERMINAL:
            yield "terminal events", f"run {uid} is still {status}"
        elif code and code not in EXPECTED_FAILURES:
            yield "failed run", f"{uid}: {code}"
    yield from (("malformed request", verdict) for verdict in verdicts if verdict != "ok")


def check_visit(visit, connection):
    def rows(table, columns):
        in_session = "session_id = (SELECT id FROM chatkit_django_session WHERE uid = %s)"
        query = f"SELECT {columns} FROM chatkit_django_{table} WHERE {in_session} ORDER BY 1"
        return connection.execute(query, [visit.session]).fetchall()

    log = {number: json.loads(body) for number, body in rows("event", "number, body")}
    yield from check_views(visit, log)
    yield from check_runs(visit, log)
    yield from check_answers(log)
    stored = Counter(uid for (uid,) in rows("message", "uid"))
    for uid in visit.steers:
        if stored[uid] != 1:
            yield "repeated" if stored[uid] else "missing", f"steer {uid} is stored {stored[uid]} times"
    for uid in visit.refused & (stored.keys() | {uid for (uid,) in rows("run", "uid")}):
        yield "refused but stored", uid


def check_views(visit, log):
    """Each history that was loaded is the log up to its event, and the events after it are the log's next ones."""
    first = json.loads(visit.views[0].history)
    messages, at = folded([], first["messages"]), int(first["eventId"])
    for view in visit.views:
        history = json.loads(view.history)
        cursor = int(history["eventId"])
        for number in range(at + 1, cursor + 1):
            if number not in log:
                yield "missing", f"the log has no event {number}"
                return
            fold(messages, log[number])
        at = cursor
        if history["messages"] != (messages[-len(history["messages"]) :] if history["hasMore"] else messages):
            yield "history differs", f"from the log at event {at}"
        for event in map(json.loads, view.events):
            number = int(event["eventId"])
            if number != cursor + 1:
                yield "repeated" if number <= cursor else "skipped", f"event {number} came after {cursor}"
            if event != log.get(number):
                yield "missing", f"shown {event}, but stored {log.get(number)}"
            cursor = number
    if max(log, default=at) != at:
        yield "history differs", f"it ends at event {at}, and the log goes on"


def check_runs(visit, log):
    """An accepted run ends once, with its last event, and its message is added once if it started."""
    by_run = defaultdict(list)
    for event in log.values():
        by_run[event.get("runId")].append(event)
    for run, message in visit.runs.items():
        types = [event["type"] for event in by_run[run]]
        if sum(type in TERMINAL for type in types) != 1 or types[-1] not in TERMINAL:
            yield "terminal events", f"run {run} has {types}"
        added = sum(event["type"] == "message" and event["message"]["id"] == message for event in by_run[run])
        if message and added != ("run.started" in types):
            yield "repeated" if added else "missing", f"message {message} was added {added} times"
    for run, seen in visit.run_streams.items():
        # A run that was replaced before its stream opened is not found, and gives nothing.
        if list(map(json.loads, seen)) != by_run[run][: len(seen)]:
            yield "run stream differs", run


def check_answers(log):
    """Every answer, replaced or not, is what the model said, or else the start of that and marked as incomplete."""
    messages = folded(event for event in log.values() if event["type"] != "history.replaced")
    for message in messages:
        text = text_of(message)
        is_cut = message.get("metadata", {}).get("incomplete") and ANSWER.startswith(text)
        if message["role"] == "assistant" and text not in (ANSWER, "ok", "") and not is_cut:
            yield "wrong answer", f"{message['id']} is {text!r}"


def check_tools(record, connection):
    approved = set().union(*(visit.approved for visit in record.visits))
    effects = Counter(connection.execute("SELECT tool_call_id, name FROM host_effect"))
    for (call, tool), times in effects.items():
        if times > 1:
            yield "tool ran twice", call
        if tool == "refund" and call not in approved:
            yield "tool ran unapproved", call
    calls = "SELECT uid, tool_name, state FROM chatkit_django_part WHERE type = 'tool-call' AND NOT runs_on_client"
    ran = defaultdict(set)
    for call, tool, state in connection.execute(calls):
        ran[call, tool].add(state)
    for call, states in ran.items():
        # A fork's copy of a call has the same id, and may have been cancelled while the original went on.
        if ("ok" in states and call not in effects) or (call in effects and not states & {"ok", "error"}):
            yield "wrong call state", f"{call} is {states} and ran {effects[call]} times"
