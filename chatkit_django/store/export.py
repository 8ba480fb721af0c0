"""A session as a file, written a page at a time. No query or transaction stays open between two pieces.

An export holds what a client may see of the messages that there were when it began, with no value cut to a preview.
"""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

from ..exceptions import NotFound
from ..models import Message, Run, Session
from ..protocol.shapes import MessageInfo, PartInfo
from . import history, sql
from .shapes import message_info, session_info

logger = logging.getLogger("chatkit_django")

PAGE_MESSAGES = 500
CUT_SHORT = "This export is incomplete: the session was changed or became unavailable meanwhile."

#: What Markdown would read as markup, a link, an image or HTML. Plain lists are let through.
_MARKUP = re.compile(r"[\\`*_~<>\[\]|#$]|&#?\w+;|(?:^|\r)[-= \t]*[-=][ \t]*(?:\r|$)", re.MULTILINE)


class Pages:
    """A session's messages, oldest first. Once they are read, `complete` says whether all of them were there."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.complete = False

    def __iter__(self) -> Iterator[list[MessageInfo]]:
        try:
            yield from self._read()
        except (NotFound, *sql.PASSING_ERRORS) as error:
            # The response has begun, so only the file itself can still say so.
            logger.warning("An export of session %s was cut short: %s", self._session.uid, type(error).__name__)

    def _read(self) -> Iterator[list[MessageInfo]]:
        [(end,)] = sql.execute(
            "SELECT COALESCE(MAX(position), 0) FROM {Message} WHERE session_id = %s AND superseded = false",
            self._session.pk,
        )
        after = 0
        while after < end:
            page, after = self._read_page(after, end)
            if not page:
                return
            yield page
        self.complete = True

    def _read_page(self, after: int, end: int) -> tuple[list[MessageInfo], int]:
        def read(session: Session) -> tuple[list[MessageInfo], int]:
            following = "session_id = %s AND superseded = false AND position > %s AND position <= %s ORDER BY position"
            messages = history.fit(sql.select(Message, f"{following} LIMIT %s", session.pk, after, end, PAGE_MESSAGES))
            parts = history.read_parts(session, messages)
            run_uids = _run_uids(messages)
            page = [message_info(each, parts[each.pk], run_uids.get(each.run_id), whole=True) for each in messages]
            return page, messages[-1].position if messages else after

        return history.snapshot(history.refresh(self._session), read)


def _run_uids(messages: list[Message]) -> dict[Any, str]:
    keys = {message.run_id for message in messages if message.run_id}
    return dict(Run.objects.using(sql.alias()).filter(pk__in=keys).values_list("pk", "uid"))


def write_json(session: Session) -> Iterator[bytes]:
    """Give `{session, messages}` in the shapes of the history, with `incomplete: true` if it was cut short."""
    pages, separator = Pages(session), b"\n"
    yield b'{"session":' + to_json(session_info(session)) + b',"messages":['
    for page in pages:
        yield separator + b",\n".join(map(to_json, page))
        separator = b",\n"
    yield b"\n]}\n" if pages.complete else b'\n],"incomplete":true}\n'


def write_markdown(session: Session) -> Iterator[bytes]:
    """Give a transcript. Text that has markup in it is fenced, so that it can pose as nothing and load nothing."""
    pages = Pages(session)
    yield f"# {_inline(str(session))}\n".encode()
    for page in pages:
        yield "".join(f"\n{block}\n" for message in page for block in _message_blocks(message)).encode()
    if not pages.complete:
        yield f"\n**{CUT_SHORT}**\n".encode()


def _message_blocks(message: MessageInfo) -> Iterator[str]:
    sent = datetime.fromtimestamp(message["createdAt"] // 1000, UTC)
    yield f"## {message['role'].capitalize()}, {sent:%Y-%m-%d %H:%M} UTC"
    for part in message["parts"]:
        yield from _part_blocks(part)
    if message["role"] == "assistant" and message.get("metadata", {}).get("incomplete"):
        yield "*This answer was cut short.*"


def _part_blocks(part: PartInfo) -> Iterator[str]:
    if part["type"] == "tool-call":
        yield f"**Tool call:** {_inline(part['toolName'])} ({part['state']})"
        shown: dict[str, Any] = dict(part)
        if details := {name: shown[name] for name in ("args", "approval", "result", "error") if name in shown}:
            yield _fence(to_json(details, indent=2).decode(), "json")
    elif part["type"] == "media":
        yield f"**Attachment:** {_inline(part.get('name', ''))} ({_inline(part['mediaType'])})"
    elif part["type"] == "data":
        yield f"**Data:** {_inline(part['kind'])}"
        yield _fence(to_json(part["data"], indent=2).decode(), "json")
    elif part["type"] == "reasoning":
        yield "**Reasoning:**"
        yield _fence(part["text"], "text")
    else:
        yield _fence(part["text"], "text") if _MARKUP.search(part["text"]) else part["text"]


def _fence(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _inline(text: str) -> str:
    # An underscore inside a word is not markup.
    return re.sub(r"[\\`*~<>\[\]|#$&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


@dataclass(frozen=True, kw_only=True)
class Format:
    media_type: str
    extension: str
    write: Callable[[Session], Iterator[bytes]]

    def filename(self, session: Session) -> str:
        words = "-".join(re.findall(r"\w+", session.title))[:60]
        return f"{words or 'chat'}.{self.extension}"


FORMATS = {
    "json": Format(media_type="application/json", extension="json", write=write_json),
    "markdown": Format(media_type="text/markdown; charset=utf-8", extension="md", write=write_markdown),
}
