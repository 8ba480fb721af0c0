"""drf-spectacular walks the routes, and asks the table of operations what a serializer would tell it."""

import json
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.settings import patched_settings
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from pydantic import BaseModel

from chatkit_django.urls import urlpatterns

from .components import Components, Generator
from .operations import JSON, OPERATIONS, SSE, Operation, Resume

SETTINGS = {
    "TITLE": "chatkit-django",
    "DESCRIPTION": (
        "Times are milliseconds since the epoch. An absent field is omitted, never null, except `activeRun`."
        " The schema of a `text/event-stream` response is that of each of its events."
    ),
    "VERSION": version("chatkit-django"),
    "OAS_VERSION": "3.1.0",
    "SERVERS": [{"url": "/api/chat"}],
    "SCHEMA_PATH_PREFIX": "/",
    "CAMELIZE_NAMES": True,
    "POSTPROCESSING_HOOKS": [],
    "APPEND_COMPONENTS": {
        "securitySchemes": {
            "header": {
                "type": "apiKey",
                "in": "header",
                "name": "Authorization",
                "description": "As the site's DRF authentication takes it, such as `Token ...` or `Bearer ...`.",
            },
            "cookie": {
                "type": "apiKey",
                "in": "cookie",
                "name": "sessionid",
                "description": "Django's session. Requests other than GET also need the X-CSRFToken header.",
            },
        }
    },
}


class OperationSchema(AutoSchema):
    def __init__(self, tag: str, operation: Operation, components: Components) -> None:
        super().__init__()
        self._tag, self._operation, self._describe = tag, operation, components.describe

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        described: Any = super().get_operation(*args, **kwargs)
        if "requestBody" in described:
            described["requestBody"]["required"] = True
        return described

    def get_operation_id(self) -> str:
        return self._operation.id

    def get_tags(self) -> list[str]:
        return [self._tag]

    def get_auth(self) -> list[dict[str, Any]]:
        return [{}] if self._operation.is_public else [{"header": []}, {"cookie": []}]

    def get_override_parameters(self) -> Any:
        parameters = [parameter for model in self._operation.query for parameter in _parameters(model)]
        if Resume in self._operation.query:
            parameters.append(OpenApiParameter("Last-Event-ID", str, OpenApiParameter.HEADER))
        wait = OpenApiParameter("Retry-After", int, OpenApiParameter.HEADER, description="Seconds.", response=[429])
        return [*parameters, wait]

    def get_request_serializer(self) -> Any:
        body = self._operation.body
        return body and {self._operation.body_type: self._describe(body)}

    def get_response_serializers(self) -> Any:
        responses: dict[Any, Any] = {}
        refusals = dict.fromkeys((429, "4XX", 503), self._operation.refusal)
        for status, forms in [*self._operation.responses.items(), *refusals.items()]:
            description = HTTPStatus(status).phrase if isinstance(status, int) else "Refused"
            if status == 200 and SSE in forms and 202 in self._operation.responses:
                description = f"With `Accept: {SSE}`, the run's events"
            for media_type, shape in forms.items():
                schema = _frame(self._describe(shape)) if media_type == SSE else self._describe(shape)
                responses[status, media_type] = OpenApiResponse(schema, description)
            if not forms:
                responses[status] = OpenApiResponse(None, description)
        return responses


def _frame(data: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of a server-sent event, in the form that OpenAPI 3.2 gives it."""
    content = {"contentMediaType": JSON, "contentSchema": data} if data else {}
    fields = {"id": {"type": "string"}, "data": {"type": "string", **content}}
    return {"type": "object", "properties": fields, "required": ["data"]}


def _parameters(model: type[BaseModel]) -> list[OpenApiParameter]:
    schema, parameters = model.model_json_schema(schema_generator=Generator), []
    for name, field in schema["properties"].items():
        description = field.pop("description", "")
        # A query string has no null.
        value = field.get("anyOf", [field])[0]
        parameters.append(
            OpenApiParameter(name, value, required=name in schema.get("required", ()), description=description)
        )
    return parameters


class RouteGenerator(SchemaGenerator):
    def __init__(self) -> None:
        super().__init__(patterns=urlpatterns)  # type: ignore[no-untyped-call]
        self.components = Components()

    def coerce_path(self, path: str, method: str, view: Any) -> str:
        return path.rstrip("/")

    def create_view(self, callback: Any, method: str, request: Any = None) -> Any:
        view = super().create_view(callback, method, request)  # type: ignore[no-untyped-call]
        route = f"{method} {next(pattern.name for pattern in urlpatterns if pattern.callback is callback)}"
        for tag, operations in OPERATIONS.items():
            if route in operations:
                schema = OperationSchema(tag, operations[route], self.components)
                self._set_schema_to_view(view, schema)  # type: ignore[no-untyped-call]
                return view
        raise LookupError(f"Add {route!r} to openapi/operations.py.")


def render() -> str:
    with patched_settings(SETTINGS):
        generator = RouteGenerator()
        document = generator.get_schema(public=True)  # type: ignore[no-untyped-call]
    if GENERATOR_STATS:
        raise ValueError("drf-spectacular could not describe everything. Its warnings say what.")
    return json.dumps(generator.components.finish(document), indent=2) + "\n"
