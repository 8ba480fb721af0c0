"""Breaks the product in the process that loads this agent, once for each thing that the chaos checker must notice."""

from functools import partial
from itertools import count

from chatkit_django.api.sse import Encoder
from chatkit_django.runner import prompt, toolbox
from chatkit_django.runs import lifecycle
from chatkit_django.store import events

from .agents import tester

agent = tester


def sometimes(owner, name, every):
    """Replace one call in so many of a function with the decorated one, which is given the real one first."""

    def replace(broken):
        real, calls = getattr(owner, name), count(1)
        setattr(
            owner,
            name,
            lambda *args, **kwargs: (real if next(calls) % every else partial(broken, real))(*args, **kwargs),
        )

    return replace


@sometimes(Encoder, "encode", 10)
def repeat_an_event(real, self, entries):
    return real(self, [entries[0], *entries])


@sometimes(Encoder, "encode", 3)
def show_what_is_not_stored(real, self, entries):
    return real(self, entries).replace('"text":"w', '"text":"W')


@sometimes(events, "streamed_text", 5)
def store_less_than_was_shown(real, *args):
    return real(*args)[:-1]


@sometimes(lifecycle, "complete", 5)
def end_twice(real, log, run):
    log.emit("completed", run)
    real(log, run)


@sometimes(toolbox, "call_tool", 2)
async def run_a_tool_twice(real, function, *, ended):
    await real(function, ended=lambda: None)
    return await real(function, ended=ended)


@sometimes(toolbox.Toolbox, "_needs_approval", 1)
async def skip_approval(real, *args):
    return False


@sometimes(prompt, "_repair", 5)
def leave_out_results(real, messages):
    return [message for message in real(messages) if message["role"] != "tool"]
