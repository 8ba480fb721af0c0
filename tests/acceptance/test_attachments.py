import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx

from chatkit_django.testing.model import text_of

from ..support import files


def upload(api, name, content):
    return api.call("POST", "attachments", status=201, files={"file": (name, content)})


def send(session, text, *uploads):
    input = {"content": [{"type": "text", "text": text}], "attachments": [{"id": each["id"]} for each in uploads]}
    assert session.ask(input)[-1]["type"] == "completed"


def test_each_kind_of_file_reaches_the_model_and_comes_back(stack, api, session):
    tag = uuid.uuid4().hex
    contents = {
        "a.png": files.image(),
        "b.pdf": files.pdf("in the PDF"),
        "c.docx": files.word("in the DOCX"),
        "d.csv": "姓名,城市\r\n张三,北京\r\n".encode("gbk"),
    }
    send(session, tag, *(upload(api, name, content) for name, content in contents.items()))
    request = stack.model_requests(tag)[0]["body"]
    parts = session.messages()[0]["parts"][1:]
    link = api.call("GET", f"attachments/{parts[0]['attachmentId']}/link")["url"]

    assert files.images_in(request) == [contents["a.png"]]
    assert all(text in text_of(request["messages"][-1]) for text in ("in the PDF", "in the DOCX", "张三,北京"))
    assert {part["name"]: api.get(api.site + part["url"]).content for part in parts} == contents
    assert httpx.get(api.site + link, timeout=30).content == contents["a.png"]


def test_a_file_over_the_limit_is_refused(api):
    refusal = api.call("POST", "attachments", status=413, files={"file": ("a.txt", b"a" * 20_100_000)})

    assert refusal["details"] == {"field": "file", "limit": 20_000_000}


def test_forks_share_a_file_until_the_last_is_deleted_even_at_once(stack, api, session):
    tag = uuid.uuid4().hex
    file = upload(api, "a.txt", tag.encode())
    send(session, "Look.", file)
    message = session.messages()[-1]["id"]
    forks = [f"sessions/{session.post('fork', 201, messageId=message)['id']}" for _ in range(4)]
    api.call("DELETE", session.path, status=204)
    assert api.get(f"attachments/{file['id']}").text == tag
    assert list(stack.folder.rglob(file["id"]))

    with ThreadPoolExecutor(4) as pool:
        assert {response.status_code for response in pool.map(api.delete, forks)} == {204}
    assert api.get(f"attachments/{file['id']}").status_code == 404
    assert not list(stack.folder.rglob(file["id"]))
