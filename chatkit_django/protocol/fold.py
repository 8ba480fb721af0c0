"""What an event does to a list of messages."""

from typing import Any


def _find(items: list[Any], id: str) -> int | None:
    # Events nearly always concern the last item.
    return next((index for index in reversed(range(len(items))) if items[index]["id"] == id), None)


def _put(items: list[Any], item: dict[str, Any]) -> None:
    index = _find(items, item["id"])
    if index is None:
        items.append(item)
    else:
        items[index] = item


def fold(messages: list[Any], event: dict[str, Any]) -> None:
    """Apply `event` to `messages`, which are the newest of a session, in place. The event is left unchanged."""
    kind = event["type"]
    if kind == "message":
        _put(messages, {**event["message"], "parts": [dict(part) for part in event["message"]["parts"]]})
    elif kind == "history.replaced":
        # A target that is not here is older than all that is.
        del messages[_find(messages, event["messageId"]) or 0 :]
    elif kind in ("part", "delta") and (index := _find(messages, event["messageId"])) is not None:
        parts = messages[index]["parts"]
        if kind == "part":
            _put(parts, dict(event["part"]))
        elif (index := _find(parts, event["partId"])) is not None:
            parts[index]["text"] += event["text"]
