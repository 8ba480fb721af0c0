"""What the tests of every format ask of the model."""

import base64
import uuid

from chatkit_django.testing import script

#: Says a little, and then goes on until it is stopped.
ENDLESS = script({"text": ["So ", "far"], "linger": 300})
#: Lasts long enough for a client to leave and come back.
SLOW = {"reasoning": ["Hm", "m."], "words": 40, "pause": 0.04}
SLOW_TEXT = "".join(f"w{index} " for index in range(40))
#: So long that, when it is stopped, its message is sent again in pieces.
LONG = script({"words": 80_000, "linger": 300})
#: Fails in mid-answer.
BROKEN = script({"text": ["Half "], "finish": "cut"})

LOCATE = {"name": "locate", "description": "Where the user is.", "parameters": {"type": "object", "properties": {}}}
NOTE = base64.b64encode(b"The gate code is 4711.").decode()


def calls(*each, **step):
    """Return a step with these calls, each a name and its arguments."""
    return {"calls": [{"name": name, "args": args} for name, args in each], **step}


def unique():
    return uuid.uuid4().hex
