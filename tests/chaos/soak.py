"""Chat steadily with no faults, and report memory, threads and connections over time."""

import argparse
import asyncio
import sys
from statistics import median

import psutil

from .harness import WEBS, WORKERS, keep_evidence, open_site, play, report

SAMPLES = 120
SHOWN = 10
#: How far the last quarter's median may be above the second's: a share of it, and a margin. The first is warm-up.
SHARE = 0.03
MARGINS = {"MB": 2, "threads": 10, "files": 10, "connections": 5}


def measure(stack):
    figures = {}
    for kind, names in (("web", WEBS), ("worker", WORKERS)):
        processes = [psutil.Process(stack.processes[name].pid) for name in names]
        figures[f"{kind} MB"] = sum(process.memory_info().rss for process in processes) / 1e6
        figures[f"{kind} threads"] = sum(process.num_threads() for process in processes)
        figures[f"{kind} files"] = sum(process.num_fds() for process in processes)
    [(connections,)] = stack.sql("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'")
    return {**figures, "database connections": connections}


def find_growth(samples):
    quarter = len(samples) // 4
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        early, late = median(values[quarter : 2 * quarter]), median(values[-quarter:])
        if late > early * (1 + SHARE) + MARGINS[name.split()[1]]:
            yield "growth", f"{name} went from {early:.0f} to {late:.0f}"


def print_table(samples, runs, minutes):
    print(f"| Minute | Runs | {' | '.join(samples[0])} |\n{'|---' * (len(samples[0]) + 2)}|")
    size = max(1, len(samples) // SHOWN)
    for end in range(size, len(samples) + 1, size):
        medians = [f"{median(sample[name] for sample in samples[end - size : end]):.0f}" for name in samples[0]]
        print(f"| {minutes * end / SAMPLES:.3g} | {runs[end - 1]:,} | {' | '.join(medians)} |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    seconds, samples, runs = options.minutes * 60, [], []

    async def sample(record):
        loop = asyncio.get_running_loop()
        began = loop.time()
        for number in range(SAMPLES):
            await asyncio.sleep(began + seconds * (number + 0.5) / SAMPLES - loop.time())
            runs.append(record.counts["runs"])
            samples.append(await asyncio.to_thread(measure, stack))

    with open_site(lease=20) as stack:
        record = play(
            stack, seed=options.seed, clients=50, runs=float("inf"), seconds=seconds, pause=8, meanwhile=sample
        )
        record.violations += find_growth(samples)
        print_table(samples, runs, options.minutes)
        report(record)
        if record.violations:
            keep_evidence(stack)
    return bool(record.violations)


if __name__ == "__main__":
    sys.exit(main())
