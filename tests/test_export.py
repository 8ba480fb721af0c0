import json
import tracemalloc

import pytest
from django.db import OperationalError
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from chatkit_django import chat
from chatkit_django.commands import turns
from chatkit_django.commands.actor import Actor
from chatkit_django.protocol.requests import Send
from chatkit_django.store import export, history
from chatkit_django.testing import call

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`*_#<>[]()!&;|~=-+\\ \t\n\ra1.",
    "```",
    "````\n",
    "\n\n",
    "<img src=x>",
    "![](x)",
    "&lt;",
    "\n## User",
    "\n---",
]
markup = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)
INERT = {"paragraph", "inline", "text", "softbreak", "hardbreak", "fence", "code_block", "list_item"}
INERT |= {"bullet_list", "ordered_list"}


def kinds(tokens):
    return {
        kind
        for token in tokens
        for kind in (token.type.removesuffix("_open").removesuffix("_close"), *kinds(token.children or ()))
    }


def written(session, format):
    return b"".join(export.FORMATS[format].write(session)).decode()


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(export, "PAGE_MESSAGES", 2)


@given(markup)
@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
def test_a_messages_text_is_kept_whole_and_can_pose_as_nothing(text):
    [block] = export._part_blocks({"id": "p", "type": "text", "text": text})
    *tokens, _, following, _ = MARKDOWN.parse(f"{block}\n\n## Next\n")

    assert text in block
    assert kinds(tokens) <= INERT
    assert following.content == "Next"


@given(markup)
@settings(max_examples=500, derandomize=True, deadline=None, database=None)
def test_a_title_stays_text(title):
    _, inline, _ = MARKDOWN.parse(f"# {export._inline(title)}\n")

    assert kinds(inline.children) <= {"text"}
    assert "".join(token.content for token in inline.children) == " ".join(title.split())


def test_the_markdown_export_reads_as_a_transcript(chatkit):
    chatkit.model.will(call("add", a=1, b=2), {"reasoning": ["Easy."], "text": ["It is **3**."], "finish": "cut"})
    turn = chatkit.send("What is 1 + 2?")
    times = [f"{message.created_at:%Y-%m-%d %H:%M} UTC" for message in turn.run.messages.order_by("position")]

    assert written(history.refresh(chatkit.session), "markdown").split("\n\n") == [
        "# What is 1 + 2?",
        f"## User, {times[0]}",
        "What is 1 + 2?",
        f"## Assistant, {times[1]}",
        "**Tool call:** add (ok)",
        f"```json\n{json.dumps({'args': {'a': 1, 'b': 2}, 'result': 3}, indent=2)}\n```",
        f"## Assistant, {times[2]}",
        "**Reasoning:**",
        "```text\nEasy.\n```",
        "```text\nIt is **3**.\n```",
        "*This answer was cut short.*\n",
    ]


def test_an_empty_session_can_be_exported(chatkit):
    session = chat.create_session(chatkit.user, id="empty")

    assert json.loads(written(session, "json")) == {"session": chat.history(session)["session"], "messages": []}
    assert written(session, "markdown") == "# empty\n"


def test_an_export_has_all_its_pages_and_nothing_that_came_later(chatkit, small_pages):
    for text in "abc":
        chatkit.send(text)
    messages = chat.history(chatkit.session)["messages"]
    pieces = export.write_json(chatkit.session)
    begun = next(pieces) + next(pieces)
    chatkit.send("later")
    exported = json.loads(begun + b"".join(pieces))

    assert (exported["messages"], "incomplete" in exported) == (messages, False)


@pytest.mark.parametrize("mishap", ["edit", "delete", "outage"])
def test_an_export_that_is_cut_short_says_so(chatkit, small_pages, monkeypatch, mishap):
    for text in "abc":
        chatkit.send(text, messageId=text)
    session = chatkit.session
    as_json, as_markdown = export.write_json(session), export.write_markdown(session)
    begun = next(as_json) + next(as_json)
    next(as_markdown), next(as_markdown)

    def fail(session):
        raise OperationalError

    if mishap == "edit":
        turns.edit(Actor.for_user(chatkit.user), session, "b", Send.model_validate({"input": "new"}))
    elif mishap == "delete":
        chat.delete_session(session)
    else:
        monkeypatch.setattr(history, "refresh", fail)
    exported = json.loads(begun + b"".join(as_json))

    assert (exported["incomplete"], len(exported["messages"])) == (True, 2)
    assert export.CUT_SHORT in b"".join(as_markdown).decode()


def test_under_wsgi_an_export_needs_far_less_memory_than_its_size(chatkit, client):
    session = chat.create_session(chatkit.user)
    for _ in range(60):
        chat.post_message(session, "x" * 900_000)
    client.force_login(chatkit.user)
    client.get("/api/chat/sessions")
    tracemalloc.start()
    try:
        size = sum(map(len, client.get(f"/api/chat/sessions/{session.uid}/export").streaming_content))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert size > 54_000_000
    assert peak < size / 3
