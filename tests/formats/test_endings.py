"""A stream that cannot go on says so, since these clients take a clean close for success."""

import json

import pytest

from chatkit_django.api.formats.ag_ui.encoder import AgentEncoder
from chatkit_django.api.formats.ag_ui.requests import RunAgentInput
from chatkit_django.api.formats.ai_sdk.encoder import UIMessageEncoder
from chatkit_django.api.formats.history import Progress
from chatkit_django.exceptions import NotAuthenticated
from chatkit_django.models import Run
from chatkit_django.protocol.events import notice

from .reader import frames

RUN = Run(uid="r1", status="running")
HALF = [{"id": "m1", "role": "assistant", "parts": [{"id": "p1", "type": "text", "text": "Half"}]}]


def ai_sdk():
    return UIMessageEncoder(Progress(RUN, HALF, None))


def ag_ui():
    return AgentEncoder(RunAgentInput(threadId="s", runId="r1", messages=[]), RUN, HALF)


@pytest.mark.parametrize(
    ("make", "types"), [(ai_sdk, ["text-end", "error"]), (ag_ui, ["TEXT_MESSAGE_END", "RUN_ERROR"])]
)
@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (notice("reset", "s"), "Load it again"),
        (notice("session.deleted", "s"), "deleted"),
        (notice("error", "s", error=NotAuthenticated().as_error()), "Sign in again"),
        (None, "too long"),
    ],
)
def test_open_text_is_closed_before_the_error(make, types, ending, words):
    encoder = make()
    assert "Half" in encoder.open()
    text = encoder.encode([ending]) if ending else encoder.overflow()
    assert [json.loads(data)["type"] for _, data in frames(text.split("\n"))] == types
    assert words in text
    assert encoder.done
