"""Counting tokens."""

from dataclasses import dataclass

from ..models import Run, Usage
from ..store.log import Log

# High for English, about right for Chinese. No tokenizer would be exact for every provider.
BYTES_PER_TOKEN = 3


@dataclass(frozen=True, kw_only=True)
class Tokens:
    input: int
    output: int
    cached: int = 0


def estimate_tokens(size: int) -> int:
    return -(-size // BYTES_PER_TOKEN)


def record_usage(log: Log, run: Run, reported: Tokens | None, output_size: int) -> None:
    """Charge the model request that was in flight: what the provider reported, or else an estimate."""
    tokens = reported or Tokens(input=run.request_tokens or 0, output=estimate_tokens(output_size))
    run.request_tokens = None
    run.input_tokens += tokens.input
    run.output_tokens += tokens.output
    run.cached_tokens += tokens.cached
    run.usage_estimated |= reported is None
    log.add(
        Usage(
            account=run.account,
            agent=log.session.agent,
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            estimated=reported is None,
        )
    )
