"""What clients send, and its limits. Every wire validates with these models."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from ..exceptions import InvalidInput, TooLarge
from .values import ID_PATTERN, is_id, size_of

MAX_BODY_BYTES = 8_000_000
MAX_INPUT_BYTES = 1_000_000
MAX_METADATA_BYTES = 64_000
MAX_CONTEXT_BYTES = 256_000
MAX_PAGE_ITEMS = 200


def at_most(limit: int, field: str) -> AfterValidator:
    def check(value: Any) -> Any:
        if size_of(value) > limit:
            raise TooLarge(field, limit)
        return value

    return AfterValidator(check)


def check_id(value: str) -> str:
    if not is_id(value):
        raise ValueError("an id has 1 to 128 letters, digits or _.:- and is not only dots")
    return value


def check_item(item: dict[str, Any]) -> dict[str, Any]:
    kind = item.get("type")
    if not isinstance(kind, str) or not 0 < len(kind) <= 128:
        raise ValueError("an item needs a type of 1 to 128 characters")
    required = {"text": "text", "attachment": "attachmentId"}.get(kind)
    if required and not isinstance(item.get(required), str):
        raise ValueError(f"an item of type {kind} needs the string {required}")
    if kind == "attachment" and size_of(item) > 2000:
        raise TooLarge("placement", 2000)
    return item


Id = Annotated[str, AfterValidator(check_id), Field(json_schema_extra={"pattern": ID_PATTERN})]
Title = Annotated[str, Field(max_length=500)]
Remark = Annotated[str, Field(max_length=10_000)]
Metadata = Annotated[dict[str, Any], at_most(MAX_METADATA_BYTES, "metadata")]


class Request(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, strict=True)


class AttachmentReference(Request):
    id: str


class Input(Request):
    content: Annotated[list[Annotated[dict[str, Any], AfterValidator(check_item)]], Field(max_length=1000)]
    attachments: Annotated[list[AttachmentReference], Field(max_length=100)] | None = None
    metadata: Metadata | None = None

    @model_validator(mode="before")
    @classmethod
    def expand(cls, value: Any) -> Any:
        if size_of(value) > MAX_INPUT_BYTES:
            raise TooLarge("input", MAX_INPUT_BYTES)
        if isinstance(value, str):
            value = {"content": value}
        if isinstance(value, dict) and isinstance(value.get("content"), str):
            value = {**value, "content": [{"type": "text", "text": value["content"]}]}
        return value

    @model_validator(mode="after")
    def check_content(self) -> Self:
        if not self.attachments and all(item["type"] == "text" and not item["text"].strip() for item in self.content):
            raise ValueError("the message is empty")
        if len(self.attachment_ids) > 100:
            raise ValueError("a message has at most 100 attachments")
        return self

    @property
    def attachment_ids(self) -> list[str]:
        placed = [item["attachmentId"] for item in self.content if item["type"] == "attachment"]
        return list(dict.fromkeys([*placed, *(attachment.id for attachment in self.attachments or ())]))


class ClientTool(Request):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    description: Remark = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}


class CreateSession(Request):
    id: Id | None = None
    title: Title | None = None
    agent: str | None = None
    metadata: Metadata | None = None


class UpdateSession(Request):
    title: Title | None = None
    pinned: bool | None = None
    archived: bool | None = None
    metadata: Metadata | None = None


class Fork(Request):
    message_id: str


class GiveFeedback(Request):
    rating: Literal["up", "down"]
    comment: Remark | None = None


class Query(BaseModel):
    """A query string, in which every value is text."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Page(Query):
    cursor: str | None = None
    limit: Annotated[int, Field(ge=1), AfterValidator(lambda limit: min(limit, MAX_PAGE_ITEMS))] = 50


class ListSessions(Page):
    archived: bool = False
    agent: str | None = None
    q: Title | None = None


class Export(Query):
    format: Annotated[Literal["json", "markdown"], Field(alias="as")] = "json"


class NewRun(Request):
    run_id: Id | None = None
    context: Annotated[Any, at_most(MAX_CONTEXT_BYTES, "context")] = None
    tools: Annotated[list[ClientTool], Field(max_length=100), at_most(MAX_CONTEXT_BYTES, "tools")] | None = None
    on_disconnect: Literal["abort", "continue"] | None = None


class Regenerate(NewRun):
    pass


class Send(NewRun):
    """The body of a send or an edit."""

    input: Input
    message_id: Id | None = None


class Steer(Request):
    input: Input
    message_id: Id | None = None


class Answer(Request):
    """An approval or denial, or a client tool's result or error."""

    approved: bool | None = None
    reason: Remark | None = None
    result: Annotated[Any, at_most(MAX_INPUT_BYTES, "result")] = None
    error: Remark | None = None

    @model_validator(mode="after")
    def check_one_kind(self) -> Self:
        kinds = (self.approved is not None) + (self.error is not None) + (self.result is not None)
        # A client tool may return null.
        if kinds > 1 or not (kinds or "result" in self.model_fields_set):
            raise ValueError("give exactly one of approved, result and error")
        return self


R = TypeVar("R", bound=BaseModel)


def validate(model: type[R], data: Any) -> R:
    """Validate data that `values.parse` or `values.clean` returned, and name the first field that is wrong."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        problem = "should be an object" if first["type"] == "model_type" else first["msg"].removeprefix("Value error, ")
        raise InvalidInput(".".join(map(str, first["loc"])) or "body", problem) from error
