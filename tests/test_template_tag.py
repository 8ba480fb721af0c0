import json
import sys
from decimal import Decimal
from html.parser import HTMLParser

import pytest
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ImproperlyConfigured
from django.template import Context, RequestContext, Template, TemplateSyntaxError
from django.test import RequestFactory
from django.urls import include, path
from django.utils.functional import SimpleLazyObject
from django.utils.safestring import mark_safe

from chatkit_django.models import Session
from tests.host.models import Member

urlpatterns = [path("elsewhere/", include("chatkit_django.urls"))]


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


def render(arguments="", user=None, **variables):
    """Return the attributes of the script and of the element, which must be all that the tag writes."""
    request = RequestFactory().get("/")
    request.user = user or AnonymousUser()
    html = Template(f"{{% load chatkit %}}{{% chatkit {arguments} %}}").render(RequestContext(request, variables))
    found = Tags(html).found
    assert [tag for tag, _ in found] == ["script", "chatkit-chat"]
    return found[0][1], found[1][1]


def test_with_no_arguments_it_finds_the_api_wherever_that_is(settings):
    settings.ROOT_URLCONF = __name__
    script, element = render()
    assert script == {"defer": None, "src": "/static/chatkit_django/chat/chat.js"}
    assert (element["url"], element["csrf-cookie"], len(element["csrf-token"])) == ("/elsewhere/", "csrftoken", 64)
    assert not element.keys() & {"agent", "session", "context", "sidebar"}


def test_arguments_become_attributes():
    _, element = render(
        'agent="shop" session=session context=data sidebar=False',
        session=Session(uid="order-7", title="Not the id"),
        data={"total": Decimal("1.50")},
    )
    assert (element["agent"], element["session"], element["sidebar"]) == ("shop", "order-7", "false")
    assert json.loads(element["context"]) == {"total": "1.50"}


def test_even_safe_strings_stay_inside_their_attributes():
    text = mark_safe('"><script>alert(1)</script>')
    _, element = render("greeting=text context=data suggestions=texts", text=text, data={"a": text}, texts=[text])
    assert element["greeting"] == json.loads(element["context"])["a"] == json.loads(element["suggestions"])[0] == text


def test_the_script_carries_the_nonce():
    assert render(csp_nonce=SimpleLazyObject(lambda: "abc"))[0]["nonce"] == "abc"


def test_users_get_different_keys_for_their_drafts():
    one, other = Member(), Member()
    keys = [render(user=user)[1]["user"] for user in (one, one, other)]
    assert keys[0] == keys[1] != keys[2]


def test_the_socket_is_tried_only_where_it_is_routed(monkeypatch):
    monkeypatch.delitem(sys.modules, "chatkit_django.routing", raising=False)
    assert render()[1]["socket"] == "false"
    assert render('socket="wss://example.com/ws"')[1]["socket"] == "wss://example.com/ws"
    monkeypatch.setitem(sys.modules, "chatkit_django.routing", object())
    assert render()[1]["socket"] == "/ws/chat"


def test_it_renders_without_a_request():
    assert "<chatkit-chat" in Template("{% load chatkit %}{% chatkit %}").render(Context())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('agent="nobody"', "no agent 'nobody'. The agents are: tester"),
        ('session="a/b"', "is not an id"),
        ('context="text"', "context must be a dictionary"),
        ('suggestions="Hi"', "suggestions must be a list"),
        ('theme="blue"', "theme must be"),
        ("side_bar=False", "no argument 'side_bar'"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(TemplateSyntaxError, match=message):
        render(arguments)


def test_missing_routes_are_explained(settings):
    settings.ROOT_URLCONF = "django.contrib.auth.urls"
    with pytest.raises(ImproperlyConfigured, match=r"chatkit_django\.urls"):
        render()
