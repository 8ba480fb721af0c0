"""Work on the end of a session must not grow with its length."""

from django.db import connection
from django.test.utils import CaptureQueriesContext


def test_no_query_of_a_turn_or_a_page_walks_the_whole_session(api, session):
    for number in range(3):
        session.ask("Hello", messageId=f"m{number}")

    with CaptureQueriesContext(connection) as queries:
        session.post("runs", 202, input="More")
        session.post(f"runs/{session.history()['activeRun']['runId']}/abort", 200)
        session.post("messages/m2/edit", 202, input="Edited")
        for wire in ("ai-sdk", "ag-ui"):
            api.call("GET", f"{wire}/{session.id}/messages?limit=2")

    with connection.cursor() as cursor:
        statements = [query["sql"] for query in queries if query["sql"].startswith(("SELECT", "UPDATE"))]
        plans = [(step[-1], each) for each in statements for step in cursor.execute(f"EXPLAIN QUERY PLAN {each}")]
    assert any("position>?" in step for step, _ in plans)
    assert [each for step, each in plans if step.endswith("(session_id=?)")] == []
