import json
import re

from django.urls import include, path, resolve
from drf_spectacular.validation import validate_schema

from chatkit_django import urls
from chatkit_django.api.views.schema import SCHEMA_FILE
from openapi.generator import render

DOCUMENT = json.loads(SCHEMA_FILE.read_text())
urlpatterns = [path("v2/talk/", include(urls))]


def test_the_file_is_current_and_valid():
    assert json.loads(render()) == DOCUMENT, "Run `make schema`."
    validate_schema(DOCUMENT)


def test_the_file_describes_every_method_of_every_route():
    described = {
        (resolve(re.sub(r"\{\w+\}", "x", template), urls).url_name, method)
        for template, operations in DOCUMENT["paths"].items()
        for method, operation in operations.items()
        if operation["description"]
    }
    methods = ("get", "post", "put", "patch", "delete")

    assert described == {
        (route.name, method) for route in urls.urlpatterns for method in methods if hasattr(route.callback.cls, method)
    }


def test_the_served_file_names_where_the_api_is_mounted(chatkit, client, settings):
    settings.ROOT_URLCONF = __name__
    assert client.get("/v2/talk/schema").status_code == 401
    client.force_login(chatkit.user)

    for address in ("/v2/talk/schema", "/v2/talk/schema/"):
        assert client.get(address).json() == {**DOCUMENT, "servers": [{"url": "/v2/talk"}]}
