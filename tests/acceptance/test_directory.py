"""The session list, search, feedback and export."""

import uuid

import pytest

from chatkit_django.testing import call, script

from ..support.client import Conversation, calls_in, is_delta, is_waiting, text_of


def listed(api, **params):
    return [session["id"] for session in api.call("GET", "sessions", params=params)["sessions"]]


def change(session, **body):
    return session.client.call("PATCH", session.path, body)


def info(session):
    return session.client.call("GET", session.path)


def test_the_list_has_pinned_sessions_first_then_the_latest_and_pages_without_repeats(api):
    sessions = {id: api.session(id=id) for id in "abcdefg"}
    change(sessions["b"], pinned=True)
    change(sessions["e"], pinned=True)
    change(sessions["d"], archived=True)
    change(sessions["c"], title="Renaming is not activity")
    sessions["a"].ask("Hello")

    for limit in (1, 2, 3, 6):
        pages = [api.call("GET", "sessions", params={"limit": limit})]
        while pages[-1]["hasMore"]:
            pages.append(api.call("GET", "sessions", params={"limit": limit, "cursor": pages[-1]["cursor"]}))
        assert [session["id"] for page in pages for session in page["sessions"]] == list("ebagfc")
        assert (len(pages), "cursor" in pages[-1]) == (6 // limit, False)
    assert listed(api, archived="true") == ["d"]
    assert (listed(api, agent="shop"), len(listed(api, agent="tester"))) == ([], 6)


@pytest.mark.parametrize(
    "query", [{"cursor": "17"}, {"cursor": "h1-2"}, {"limit": "0"}, {"archived": "maybe"}, {"q": "x" * 501}]
)
def test_a_bad_query_names_its_field(api, query):
    assert api.call("GET", "sessions", params=query, status=400)["details"] == {"field": next(iter(query))}


def test_a_title_is_the_start_of_the_first_message_until_a_user_gives_one(session):
    session.ask("  Where is\nmy " + "very " * 20 + "late parcel?", messageId="m1")
    session.ask("Second", messageId="m2")
    excerpt = info(session)["title"]

    assert excerpt == "Where is my " + "very " * 9 + "ve…"
    assert change(session, title=" Parcel ")["title"] == "Parcel"
    session.wait(session.post("messages/m1/edit", input="Edited", messageId="m3")["run"]["id"])
    assert info(session)["title"] == "Parcel"
    assert change(session, title="")["title"] == "Edited"
    session.ask("Later")
    assert info(session)["title"] == "Edited"
    session.wait(session.post("messages/m3/edit", input="Again")["run"]["id"])
    assert info(session)["title"] == "Again"


def test_a_change_touches_only_the_fields_that_it_names(api):
    session = api.session(title="Mine", metadata={"a": 1})
    before = info(session)

    assert change(session, pinned=True) == {**before, "pinned": True}
    assert change(session, pinned=False, metadata={"b": 2}) == {**before, "metadata": {"b": 2}}
    assert api.call("PATCH", session.path, {"title": "New", "pinned": "yes"}, 400)["details"] == {"field": "pinned"}
    assert info(session)["title"] == "Mine"


def test_a_result_is_unread_until_it_is_read(api, session):
    def status():
        [in_list] = api.call("GET", "sessions")["sessions"]
        assert in_list == info(session) == session.history()["session"]
        return in_list["status"]

    assert status() == "idle"
    session.ask("Hello")
    assert status() == "completed"
    assert session.post("read")["status"] == status() == "idle"
    session.ask(script({"status": 401}))
    assert status() == "error"
    session.ask(script(call("refund", name="unread")), until=is_waiting, runId="r1")
    assert session.post("read")["status"] == status() == "running"
    session.post("runs/r1/abort")
    assert status() == "idle"


def test_watch_tells_of_each_change_to_the_scopes_list_and_of_no_other(stack, api):
    def heard(condition):
        return socket.events.until(lambda frame: frame["type"] == "session.updated" and condition(frame["session"]))

    with api.socket() as socket, stack.client() as stranger:
        socket.call("watch")
        stranger.session(id="theirs").ask("Secret")
        session = api.session(id="mine")
        created = {"type": "session.updated", "watch": True, "sessionId": "mine", "session": info(session)}
        assert heard(bool) == created
        session.send("Hello", messageId="m1")
        heard(lambda session: (session["status"], session.get("title")) == ("completed", "Hello"))
        session.post("read")
        heard(lambda session: session["status"] == "idle")
        change(session, archived=True)
        heard(lambda session: session["archived"])
        copy = session.post("fork", messageId="m1")
        heard(lambda session: session == copy)
        api.call("DELETE", session.path)
        deleted = socket.events.until(lambda frame: frame["type"] == "session.deleted")

    assert deleted == {"type": "session.deleted", "watch": True, "sessionId": "mine"}
    assert {frame["sessionId"] for frame in socket.events.seen} == {"mine", copy["id"]}


def test_search_finds_titles_and_text_in_any_script_and_letter_case(stack, api):
    texts = {
        "Die Hauptstraße": ["HAUPTSTRASSE", "straß"],
        "ПРИВЕТ, мир": ["привет", "МИР"],
        "ΟΔΥΣΣΕΥΣ": ["οδυσσευς"],
        "请查询订单状态": ["订单", "查"],
        "ﾃｽﾄ ＡＢＣ": ["テスト", "abc"],
        "cafe\u0301 noir": ["CAFÉ"],
        "İZMİR ISPARTA": ["izmir", "ısparta"],
        "100% of a_b \\ 🎉": ["%", "a_b", "\\", "🎉", " 100% of "],
    }
    for text, queries in texts.items():
        titled, asked = api.session(title=text), api.session(title="-")
        asked.ask(text)
        for query in queries:
            assert listed(api, q=query) == [asked.id, titled.id], query
    assert listed(api, q="o_r") == listed(api, q="'; --") == listed(api, q="\x00") == []
    assert len(listed(api, q=" ")) == 16
    with stack.client() as stranger:
        assert listed(stranger, q="订单") == []


def test_search_finds_answers_but_nothing_replaced_or_hidden(api, session):
    # Escaped in the script, so that only the model's output has them.
    session.ask("Первый" + script(call("record", name="тайна"), "Ответ"), messageId="m1")

    assert listed(api, q="первый") == listed(api, q="ответ") == [session.id]
    assert listed(api, q="тайна") == []
    session.wait(session.post("messages/m1/edit", input="Второй")["run"]["id"])
    assert listed(api, q="первый") == listed(api, q="ответ") == []
    assert listed(api, q="второй") == [session.id]


def test_the_trigram_index_can_be_built_twice_and_dropped(full_stack):
    indexes = "SELECT COUNT(*) FROM pg_indexes WHERE strpos(indexdef, 'gin_trgm_ops') > 0"
    with full_stack.client() as api:
        session = api.session(title="-")
        session.ask("请查询订单状态 Straße")
        full_stack.manage("chatkit_search_index")
        # As an interrupted build leaves it.
        full_stack.sql("UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'chatkit_part_trigrams'::regclass")
        assert "chatkit_part_trigrams is ready." in full_stack.manage("chatkit_search_index")
        assert full_stack.sql(indexes) == [(2,)]
        assert full_stack.sql("SELECT COUNT(*) FROM pg_index WHERE NOT indisvalid") == [(0,)]
        assert listed(api, q="订单状态") == listed(api, q="STRASSE") == [session.id]
    full_stack.manage("chatkit_search_index", "--drop")
    assert full_stack.sql(indexes) == [(0,)]


def test_feedback_is_each_persons_own_and_comes_with_its_page(stack):
    team = uuid.uuid4().hex
    with stack.client(team=team) as ann, stack.client(team=team) as bob, stack.client() as stranger:
        session = ann.session()
        session.ask("One")
        session.ask("Two")
        old, new = (message["id"] for message in session.messages()[1::2])
        on_old, on_new = (f"{session.path}/messages/{id}/feedback" for id in (old, new))
        ann.call("PUT", on_old, {"rating": "up", "comment": "First thought"}, 204)
        ann.call("PUT", on_old, {"rating": "down"}, 204)
        ann.call("PUT", on_new, {"rating": "up", "comment": "好"}, 204)
        bob.call("PUT", on_new, {"rating": "down"}, 204)
        stranger.call("PUT", on_new, {"rating": "down"}, 404)
        page = session.history(limit=2)

        assert page["feedback"] == {new: {"rating": "up", "comment": "好"}}
        assert session.history(cursor=page["cursor"])["feedback"] == {old: {"rating": "down"}}
        assert ann.call("PUT", on_new, {"rating": 5}, 400)["details"] == {"field": "rating"}
        for _ in range(2):
            ann.call("DELETE", on_new, status=204)
        assert "feedback" not in session.history(limit=2)
        assert Conversation(bob, session.id).history()["feedback"] == {new: {"rating": "down"}}
        session.wait(session.post(f"messages/{old}/regenerate")["run"]["id"])
        assert "feedback" not in session.history()
        ann.call("PUT", on_old, {"rating": "up"}, 404)
        ann.call("DELETE", session.path, status=204)


def test_the_json_export_is_the_history_with_nothing_cut_hidden_or_replaced(api):
    session = api.session(title='订单 "7"/\r\nX: y')
    session.ask("Replaced", messageId="m1")
    session.wait(session.post("messages/m1/edit", input="Kept")["run"]["id"])
    session.ask(script(call("record", name="export"), call("repeat", text="x", times=300_000), "Done."))
    response = api.get(f"{session.path}/export", params={"as": "json"})
    messages = session.messages()
    large = calls_in(messages)[1]
    del large["truncated"]
    large["result"] = "x" * 300_000

    assert response.json() == {"session": info(session), "messages": messages}
    assert ("Replaced" in response.text, "recorded" in response.text) == (False, False)
    assert response.headers["Content-Disposition"] == "attachment; filename*=utf-8''%E8%AE%A2%E5%8D%95-7-X-y.json"
    assert api.call("GET", f"{session.path}/export", params={"as": "pdf"}, status=400)["details"] == {"field": "as"}


def test_an_export_in_mid_answer_has_what_was_shown(api, session):
    run = session.send(script({"words": 3000, "pause": 0.01}))
    session.wait(run, is_delta)
    shown = text_of(session.messages()[1])
    exported = api.get(f"{session.path}/export", params={"as": "markdown"})
    session.post(f"runs/{run}/abort")

    assert exported.headers["Content-Type"] == "text/markdown; charset=utf-8"
    assert shown.startswith("w0 w1 ")
    assert shown in exported.text
