"""Chat at random while processes are killed and frozen, and check that nothing was lost."""

import argparse
import asyncio
import sys
import time

from .harness import keep_evidence, open_site, play, report

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=10_000)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--clients", type=int, default=50)
parser.add_argument("--minutes", type=float, default=float("inf"), help="stop early after this long")
options = parser.parse_args()


async def show_progress(record):
    began = time.monotonic()
    while True:
        await asyncio.sleep(30)
        runs, faults = record.counts["runs"], record.counts["faults"]
        print(f"{time.monotonic() - began:.0f} s: {runs:,} runs, {faults} faults", file=sys.stderr)


with open_site() as stack:
    record = play(
        stack,
        seed=options.seed,
        clients=options.clients,
        runs=options.runs,
        fault_count=options.faults,
        seconds=options.minutes * 60,
        meanwhile=show_progress,
    )
    report(record)
    if record.violations:
        keep_evidence(stack)
sys.exit(bool(record.violations))
