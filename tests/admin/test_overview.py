import re
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from chatkit_django import chat
from chatkit_django.admin.charts import Chart, Series
from chatkit_django.commands import forks
from chatkit_django.models import Feedback, Run, Usage
from chatkit_django.protocol.requests import Fork, validate
from chatkit_django.protocol.values import first_key
from chatkit_django.testing import call


def figures(staff, **query):
    """Return each series' values by its label, the oldest day first."""
    charts = staff.page("overview/", **query).context["charts"]
    return {each.label: [each.values.get(day) for day in chart.days] for chart in charts for each in chart.series}


def test_an_empty_site_has_an_overview(staff):
    assert staff.read("overview/", days="nonsense").count("None in this period.") == 7


@pytest.mark.parametrize("use_tz", [True, False])
def test_days_are_those_of_the_sites_time_zone(chatkit, staff, settings, use_tz):
    settings.TIME_ZONE, settings.USE_TZ = "Asia/Tokyo", use_tz
    zone = ZoneInfo("Asia/Tokyo") if use_tz else None
    midnight = datetime.combine(datetime.now(zone).date(), time.min, zone)
    session, second = chat.create_session(chatkit.user), timedelta(seconds=1)

    def add(at, wait=None, **fields):
        times = {"created_at": at, "started_at": at, "first_token_at": wait and at + wait * second}
        key = first_key(at.timestamp())
        Run.objects.create(id=key, uid=key.hex, session=session, account="a", input={}, **times, **fields)
        Usage.objects.create(id=key, account="a", input_tokens=100, output_tokens=7, created_at=at)

    for number in range(20):
        add(midnight - second * (number + 1), wait=number + 1)
    add(midnight, status="failed", error_code="model_auth")
    add(midnight - timedelta(days=6))
    add(midnight - timedelta(days=6) - second)

    found = figures(staff)
    assert found["Runs"] == [1, 0, 0, 0, 0, 20, 1]
    assert found["Failed runs"] == [0, 0, 0, 0, 0, 0, 1]
    assert (found["Median"][-2:], found["95th percentile"][-2:]) == ([10_000, None], [19_000, None])
    assert (found["Input"][-2:], found["Output"][-2:]) == ([2000, 100], [140, 7])
    assert sum(figures(staff, days=14)["Runs"]) == 23


def test_a_fork_counts_nothing_twice_and_a_deletion_keeps_its_tokens(chatkit, staff):
    turn = chatkit.send("Hello.")
    Feedback.objects.create(message=turn.run.messages.first(), rating="down")
    before = figures(staff)
    forks.fork(turn.actor, chatkit.session, validate(Fork, {"messageId": turn.messages[-1]["id"]}))

    assert figures(staff) == before and (before["Runs"][-1], before["Up"][-1], before["Down"][-1]) == (1, 0, 1)
    chat.delete_session(chatkit.session)
    assert figures(staff)["Input"] == before["Input"]


def test_it_ranks_users_and_errors_and_counts_the_queue(chatkit, talk, staff):
    talk("A", {"status": 401})
    talk("B", call("refund", name="x"))
    session = chat.create_session(chatkit.user)
    for text in "CDE":
        chat.send(session, text)
    for account, tokens in (("anonymous:192.0.2.1", 5000), ("user:not-a-key", 1)):
        Usage.objects.create(account=account, input_tokens=tokens, output_tokens=0)

    text = staff.read("overview/")
    assert "anonymous:192.0.2.1 5,000 chatkit@example.com 10 user:not-a-key 1 Top errors model_auth 1" in text
    assert re.search(
        "a worker 1 the oldest for .* Executing 0 Waiting for an answer 1 Queued behind another run 2", text
    )


def test_bars_are_drawn_to_scale_in_any_language(chatkit, staff, settings):
    chart = Chart("", [1, 2], [Series("", "main", {1: 30, 2: 0}), Series("", "bad", {1: 45})])
    assert chart.scale == ["80", "40", "0"]
    assert [[(bar["y"], bar["height"]) for bar in column["bars"]] for column in chart.columns] == [
        [("6.25%", "56.25%"), ("62.50%", "37.50%")],
        [],
    ]

    settings.LANGUAGE_CODE, settings.USE_THOUSAND_SEPARATOR = "de", True
    chatkit.send("Hello.")
    bars = re.findall(r"<rect[^>]*>", staff.page("overview/").content.decode())
    assert bars and not any("," in bar for bar in bars)
