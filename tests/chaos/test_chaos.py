from .harness import open_site, play
from .soak import find_growth


def test_nothing_is_lost_in_a_short_spell_of_chaos():
    with open_site() as stack:
        record = play(stack, seed=15, clients=20, runs=250, fault_count=6)

    assert record.violations == []
    assert record.counts["faults"] == 6
    assert all(record.counts[action] for action in ("steer", "abort", "edit", "approve", "fork", "reconnections"))


def test_the_checker_notices_a_broken_product():
    with open_site("tests.host.sabotage.agent", webs=["web1"], workers=["worker1"]) as stack:
        record = play(stack, seed=1, clients=10, runs=100)

    assert {kind for kind, _ in record.violations} >= {
        "missing",
        "repeated",
        "history differs",
        "terminal events",
        "tool ran twice",
        "tool ran unapproved",
        "malformed request",
    }


def test_the_soak_tells_a_leak_from_warming_up():
    samples = [{"web MB": 100 + minute, "worker MB": 100 + 10 * min(minute, 4)} for minute in range(20)]

    assert list(find_growth(samples)) == [("growth", "web MB went from 107 to 117")]
