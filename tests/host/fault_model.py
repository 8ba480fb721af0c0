"""The scripted model, with one more key for a step and a file that has its verdict on each request.

`gate` makes it say "w0 ", "w1 " and so on while that gate is closed.
"""

import asyncio
import json
import os
import sys
from contextlib import aclosing
from pathlib import Path

from chatkit_django.testing.model import ScriptedModel, find_problem
from chatkit_django.testing.server import serve

from .gates import is_closed

#: A test that waits for the end of such an answer by mistake fails after about two minutes.
MAX_WORDS = 2400


def say(text):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': text}}]})}\n\n".encode()


class FaultModel(ScriptedModel):
    def __init__(self, verdicts):
        super().__init__()
        self.verdicts = verdicts

    def reply(self, raw, key):
        print(find_problem(json.loads(raw)["messages"]) or "ok", file=self.verdicts, flush=True)
        return super().reply(raw, key)

    async def _stream(self, step, request):
        try:
            for index in range(MAX_WORDS if "gate" in step else 0):
                if not is_closed(step["gate"]):
                    break
                yield say(f"w{index} ")
                await asyncio.sleep(0.05)
        except BaseException:
            request.state = "dropped"
            raise
        async with aclosing(super()._stream(step, request)) as chunks:
            async for chunk in chunks:
                yield chunk


if __name__ == "__main__":
    with (Path(os.environ["DEMO_DIR"]) / "verdicts").open("a") as verdicts:
        serve(FaultModel(verdicts), int(sys.argv[1]))
