"""CPU per token of each wire format against our own, in the driver's `paced` scenario on the full stack."""

import argparse
import statistics
import uuid
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import aiohttp
import uvloop

from .site import BenchSite, driver, open_site, print_table

OURS = "Our own"


def new_id() -> str:
    return uuid.uuid4().hex


def chatkit(session: str, prompt: str) -> tuple[str, dict[str, Any]]:
    return "run", {
        "sessionId": session,
        "runId": new_id(),
        "input": {"messages": [{"role": "user", "content": prompt}]},
    }


def ai_sdk(session: str, prompt: str) -> tuple[str, dict[str, Any]]:
    message = {"id": new_id(), "role": "user", "parts": [{"type": "text", "text": prompt}]}
    return "ai-sdk", {"id": session, "trigger": "submit-message", "messages": [message]}


def ag_ui(session: str, prompt: str) -> tuple[str, dict[str, Any]]:
    messages = [{"id": new_id(), "role": "user", "content": prompt}]
    return "ag-ui", {"threadId": session, "runId": new_id(), "protocolVersion": "1.0", "messages": messages}


FORMATS = {"ChatKit's OpenAI adapter": chatkit, "AI SDK": ai_sdk, "AG-UI": ag_ui}


def target_class(encode: Callable[[str, str], tuple[str, dict[str, Any]]]) -> type:
    class Target(driver().Chatkit):
        def request(self, conversation: str, prompt: str) -> tuple[str, dict[str, Any]]:
            path, body = encode(conversation, prompt)
            return f"/api/chat/{path}", {"json": body}

    return Target


async def measure(site: BenchSite, rounds: int, clients: int) -> dict[str, list[Any]]:
    targets = [(OURS, site.target()), *((name, site.target(target_class(each))) for name, each in FORMATS.items())]
    results = defaultdict(list)
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as http:
        for _, target in targets:
            await driver().warm_up(http, target)
        for _ in range(rounds):
            for name, target in targets:
                results[name].append(await driver().paced(http, target, clients))
            targets.reverse()  # So that no format always meets the fullest tables.
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clients", type=int, default=50)
    options = parser.parse_args()
    with open_site() as site:
        results = uvloop.run(measure(site, options.rounds, options.clients))

    def median(name: str, figure: str) -> float:
        return float(statistics.median(each[figure] for each in results[name]))

    print_table(
        ["Format", "CPU per token (µs)", "Against our own", "Lag, p50 (ms)", "Tokens lost", "Other load (cores)"],
        [
            [
                name,
                f"{median(name, 'cpu_us_per_token'):g}",
                f"{median(name, 'cpu_us_per_token') / median(OURS, 'cpu_us_per_token') - 1:+.0%}",
                f"{median(name, 'lag_p50_ms'):g}",
                sum(each["tokens_lost"] for each in results[name]),
                f"{median(name, 'other_cores'):g}",
            ]
            for name in results
        ],
    )


if __name__ == "__main__":
    main()
