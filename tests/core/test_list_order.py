"""A worker that is woken early can publish a run's end before the sender has published its start."""

import asyncio
import json

from chatkit_django import chat
from chatkit_django.bus.loop import background
from chatkit_django.store import events
from chatkit_django.subscriptions import get_hub


def test_a_late_hint_does_not_put_an_ended_run_back_on_the_list(chatkit, chatkit_user, monkeypatch):
    session, held = chat.create_session(chatkit_user), []
    publish = events.publish
    monkeypatch.setattr(events, "publish", held.append)
    chat.wait(chat.send(session, "Hello"))

    async def watch():
        frames = []
        with get_hub().watching(session.scope, frames.append):
            await asyncio.wrap_future(background().run(asyncio.sleep(0)))  # The hub listens from here on.
            for grown in [*held[1:], held[0]]:
                publish(grown)
            await asyncio.sleep(0)
        return [json.loads(frame)["session"]["status"] for frame in frames]

    assert asyncio.run(watch())[-1] == "completed"
