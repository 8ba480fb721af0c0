import json
import uuid

from ..support.client import Conversation, text_of

COMMAND = """
import asyncio, json
from chatkit_django import chat
from chatkit_django.testing import call, script
from tests.host.models import Member

session = chat.create_session(Member.objects.get(pk={user!r}), id="report")
run = chat.send(session, script(call("refund", name={name!r}), {{"words": 40, "pause": 0.01}}))
[refund] = chat.wait(run, timeout=60).waiting
chat.answer(run, refund, approved=True)
pieces = list(chat.stream_text(run, timeout=60))

async def stop_one():
    run = await chat.asend(session, script({{"words": 3000, "pause": 0.01}}))
    async for event in chat.astream(run, timeout=60):
        if event["type"] == "delta":
            await chat.aabort(run)
    return (await chat.await_(run, timeout=60)).status

print(json.dumps([pieces, asyncio.run(stop_one())]))
chat.send(session, "Sent just before the command exits.", run_id="last")
"""


def test_a_management_command_can_talk_to_an_agent_through_the_python_api(stack, api):
    name = uuid.uuid4().hex
    output = stack.manage("shell", "--verbosity=0", "-c", COMMAND.format(user=api.user_id, name=name))
    pieces, stopped = json.loads(output)
    session = Conversation(api, "report")

    assert "".join(pieces) == text_of(session.messages()[2]) == "".join(f"w{index} " for index in range(40))
    assert (len(pieces) > 1, stopped, len(stack.effects(name))) == (True, "interrupted", 1)
    assert session.wait("last")["type"] == "completed"
