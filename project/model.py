"""What the demo's scripted model says when no real one is configured: `python -m project.model PORT`."""

import json
import re
import sys
from typing import Any

from chatkit_django.testing import ScriptedModel, Step, call
from chatkit_django.testing.model import text_of
from chatkit_django.testing.server import serve

NOTE = "\n\n*This answer is scripted. Set the `BUMBLEHIVE_*` variables to talk to a real model.*"
HELP = """I am the demo's **scripted model**, so I know only a few things:

| Say | To see |
|---|---|
| Where is order 1042? | a tool call and an order card |
| Refund 20 on order 1042 | a call that waits for your approval |

For real answers, start the demo with a model:

```bash
BUMBLEHIVE_MODEL=llama3.2 BUMBLEHIVE_BASE_URL=http://localhost:11434/v1 make run
```"""


def say(text: str) -> Step:
    return {"text": re.findall(r"\S+\s*", text), "pause": 0.02}


def respond(messages: list[dict[str, Any]]) -> Step:
    text = text_of(messages[-1])
    if messages[-1]["role"] == "tool":
        if text.startswith("{"):
            order = json.loads(text)
            text = f"Order {order['id']} is **{order['status']}**, and came to ${order['total']}."
        return say(("Understood. Nothing was refunded." if text.startswith("The user denied") else text) + NOTE)
    order = re.search(r"\b\d{4}\b", text)
    order_id = int(order[0]) if order else 1042
    if "refund" in text.lower():
        amount = re.search(r"\b\d{1,3}(\.\d\d)?\b", text)
        return call("refund", order_id=order_id, amount=amount[0] if amount else "20.00")
    if "order" in text.lower():
        return {"reasoning": ["I should ", "look this order up."], **call("order_status", order_id=order_id)}
    return say(HELP)


if __name__ == "__main__":
    serve(ScriptedModel(respond), int(sys.argv[1]))
