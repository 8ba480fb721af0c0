"""chatkit-django and its peers, side by side: the medians of alternating rounds."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from typing import Any

import uvloop

from .site import bench_dir, driver, open_site, print_table

US = "chatkit-django"
PEERS = ("agno", "openai-chatkit", "aegra", "textbook")
QUEUED_PEERS = ("aegra", "textbook")

#: Label, scenario, figure, and the peers whose best we are held against.
ROWS = (
    ("CPU per token (µs)", "paced", "cpu_us_per_token", PEERS),
    ("Lag, p50 (ms)", "paced", "lag_p50_ms", PEERS),
    ("Lag, p99 (ms)", "paced", "lag_p99_ms", PEERS),
    ("Memory (MB)", "paced", "peak_pss_mb", PEERS),
    ("Other load (cores)", "paced", "other_cores", ()),
    ("Capacity (streams)", "capacity", "clients", PEERS),
    ("First token, p50 (ms), against peers with a queue", "first-token", "first_token_p50_ms", QUEUED_PEERS),
    ("Long history, p50 (ms), against peers with a queue", "long-history", "first_token_p50_ms", QUEUED_PEERS),
)


def measure(name: str, scenarios: list[str]) -> Any:
    if name == US:
        with open_site() as site:
            return uvloop.run(driver().measure(site.target(), scenarios))
    environment = {**os.environ, "BENCH_PYTHON": os.path.realpath(sys.executable), "PYTHONDONTWRITEBYTECODE": "1"}
    environment["PATH"] = f"{os.path.dirname(sys.executable)}{os.pathsep}{environment['PATH']}"
    command = [sys.executable, str(bench_dir() / "run.py"), name, *scenarios]
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def advantage(figure: str, ours: float | None, theirs: list[float]) -> str:
    if not (ours and theirs and all(theirs)):
        return ""
    return f"{ours / max(theirs) if figure == 'clients' else min(theirs) / ours:.2f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="*", default=PEERS)
    parser.add_argument("--scenarios", nargs="+", default=driver().SCENARIOS)
    options = parser.parse_args()
    names = [US, *options.peers]
    results = defaultdict(list)
    for _ in range(options.rounds):
        for name in names:
            results[name].append(measure(name, list(options.scenarios)))
            print(name, json.dumps(results[name][-1]), file=sys.stderr, flush=True)

    rows = []
    for label, scenario, figure, rivals in ROWS:
        if scenario in options.scenarios:
            figures = {name: [each[scenario].get(figure) for each in results[name]] for name in names}
            medians = {name: statistics.median(each) for name, each in figures.items() if None not in each}
            theirs = [medians[name] for name in rivals if name in medians]
            if any(name in names and name not in medians for name in rivals):
                theirs = []  # The one that failed may have been the best.
            cells = [f"{medians[name]:g}" if name in medians else "failed" for name in names]
            rows.append([label, *cells, advantage(figure, medians.get(US), theirs)])
    # Sums, since a median would hide a bad round. `capacity` ends in overload, and reports neither.
    for label, figure in (("Tokens lost, all rounds", "tokens_lost"), ("Errors, all rounds", "errors")):
        totals = [
            sum(one.get(figure, 0) for each in results[name] for one in map(each.get, options.scenarios))
            for name in names
        ]
        rows.append([label, *map(str, totals), ""])
    print_table(["", *names, "Against the best"], rows)


if __name__ == "__main__":
    main()
