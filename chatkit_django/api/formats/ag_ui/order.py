"""A client keeps results and data in the order of their arrival, whereas a stored result is in its call's place."""

from collections.abc import Sequence

from ....models import Part, Session
from ....protocol.shapes import MessageInfo, PartInfo
from ....store import sql


def as_they_happened(session: Session, messages: Sequence[MessageInfo]) -> list[MessageInfo]:
    """Return messages in which a settled call comes twice: pending where it was made, and again when it ended."""
    # With one call there is one possible order.
    several = [each["id"] for each in messages if sum(part["type"] == "tool-call" for part in each["parts"]) > 1]
    parts = Part.objects.using(sql.alias()).filter(
        message__session=session, message__superseded=False, message__uid__in=several, finished_at__isnull=False
    )
    times = {
        (message, id): at.timestamp()
        for message, id, at in parts.values_list("message__uid", "uid", "finished_at")
        if at
    }
    return [_reorder(message, times) for message in messages]


def _reorder(message: MessageInfo, times: dict[tuple[str, str], float]) -> MessageInfo:
    made: list[PartInfo] = []
    outcomes: list[PartInfo] = []
    for part in message["parts"]:
        if part["type"] == "tool-call" and part["state"] in Part.SETTLED:
            made.append({**part, "state": "pending"})
            outcomes.append(part)
        else:
            (outcomes if part["type"] == "data" and message["role"] == "assistant" else made).append(part)

    def moment(part: PartInfo) -> tuple[float, bool, bool]:
        # Within a transaction a call's data precedes its result, and the client has its own results before ours.
        return times.get((message["id"], part["id"]), 0), part["type"] != "data", not part.get("client")

    return {**message, "parts": made + sorted(outcomes, key=moment)}
