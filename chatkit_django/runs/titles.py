"""Automatic titles. One is made from a session's first turn alone, so replacing that turn is what removes it."""

from dataclasses import dataclass
from typing import Any

from ..conf import get_settings
from ..models import Message, Part, Run, Session
from ..protocol.shapes import InputInfo
from ..store import sql
from ..store.log import Log, locked
from .transcript import excerpt

MAX_TITLE_CHARACTERS = 80
#: How much of the question, and of the answer, the model reads.
SAMPLE_CHARACTERS = 2000

_FIRST = "session_id = %s AND superseded = false AND opens_turn ORDER BY position LIMIT 1"
_WRAPPING = " \t\"'`*#“”„‘’«»「」『』《》.。"


@dataclass(frozen=True)
class Sample:
    first: Message
    question: str
    answer: str


def restore(log: Log) -> None:
    """Go back to the automatic title."""
    log.session.set_title("", "")
    for first in log.select(Message, _FIRST, log.session.pk) if get_settings().AUTO_TITLE else []:
        log.session.set_title(excerpt(_as_input(first)), Session.TitleSource.EXCERPT)


def forget_replaced(log: Log) -> None:
    """Keep the turns that have just been replaced out of an automatic title."""
    source = log.session.title_source
    # An excerpt is of a later turn if AUTO_TITLE was turned on after the first.
    if source == Session.TitleSource.EXCERPT or (
        source == Session.TitleSource.MODEL and not log.select(Message, _FIRST, log.session.pk)
    ):
        restore(log)


def _as_input(message: Message) -> InputInfo:
    parts = sql.select(Part, "message_id = %s ORDER BY position", message.pk)
    content: list[dict[str, Any]] = [{"type": "text", "text": part.text} for part in parts if part.type == "text"]
    return {"content": content, "attachments": [part.data for part in parts if part.type == "media"]}


def read_sample(run: Run) -> Sample | None:
    """Return what to make a title of, if the run has completed and its session still needs one."""
    wanted = "id = %s AND status = 'completed' AND (SELECT title_source FROM {Session} WHERE id = %s) = 'excerpt'"
    if not sql.select(Run, wanted, run.pk, run.session_id):
        return None
    for first in sql.select(Message, _FIRST, run.session_id):
        answers = Part.objects.using(sql.alias()).filter(
            message__role="assistant", message__withheld=False, type="text"
        )
        in_turn = answers.filter(message__run=first.run_id) if first.run_id else answers.none()
        answer = in_turn.order_by("message__position", "position").values_list("text", flat=True).last() or ""
        if not first.withheld:
            return Sample(first, excerpt(_as_input(first), SAMPLE_CHARACTERS), answer[:SAMPLE_CHARACTERS])
    return None


def store(sample: Sample, reply: str) -> None:
    """Make the model's reply the title, unless a person has given one, or the turn was replaced, meanwhile."""
    lines = (" ".join(line.strip(_WRAPPING).split()) for line in reply.rpartition("</think>")[2].splitlines())
    title = next(filter(None, lines), "")[:MAX_TITLE_CHARACTERS]
    with locked(sample.first.session_id, by_runner=True) as log:
        session = log.session
        is_current = log.select(Message, "id = %s AND NOT superseded", sample.first.pk)
        if is_current and session.title_source == Session.TitleSource.EXCERPT:
            # An empty reply settles it too, or each later turn would pay for another.
            session.set_title(title or session.title, Session.TitleSource.MODEL)
