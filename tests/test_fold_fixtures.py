"""The TypeScript client's fold is checked against the same file, in frontend/test/fold.test.ts."""

import copy
import json
from pathlib import Path

import pytest

from chatkit_django.protocol.fold import fold

CASES = json.loads((Path(__file__).parent / "fixtures/fold.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_fold(case):
    messages, events = copy.deepcopy((case["before"], case["events"]))
    for event in events:
        fold(messages, event)
    assert messages == case["after"]
    assert events == case["events"]
