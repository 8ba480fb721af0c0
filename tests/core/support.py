from ..support.client import text_of
from ..support.local import HOLD

#: An answer that stops after "Half ".
HELD = {"text": ["Half ", HOLD]}


def calls(*named):
    """Return a step with several calls, each given as a name and its arguments."""
    return {"calls": [{"name": name, "args": args} for name, args in named]}


def texts(session):
    return [text_of(message) for message in session.messages()]


def states(session):
    return [call["state"] for call in session.calls()]


def told(model, role=None):
    """Return the content of the messages in the model's latest request."""
    return [each["content"] for each in model.requests[-1].body["messages"] if role in (None, each["role"])]


def offered(model):
    return [tool["function"]["name"] for tool in model.requests[-1].body.get("tools", [])]
