import pytest

from ..support.stack import open_stack

LIMITS = {
    "RUNS_PER_MINUTE": 8,
    "MAX_ACTIVE_RUNS": 3,
    "MAX_STREAMS": 4,
    "TOKENS_PER_DAY": 20_000,
    "STEERS_PER_MINUTE": 3,
    "FRAMES_PER_MINUTE": 1500,
}


@pytest.fixture(scope="package")
def strict():
    """The full stack with low limits and quick access checks, and a second web process named "other"."""
    with open_stack(chatkit={**LIMITS, "ACCESS_CHECK_SECONDS": 0.2}, web=False) as stack:
        stack.web()
        stack.web("other")
        stack.wait_until_ready()
        yield stack
