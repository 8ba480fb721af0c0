"""JSON Schemas of the request models and the shapes, by pydantic. drf-spectacular's own bridge knows no TypedDict."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from pydantic.alias_generators import to_pascal
from pydantic.json_schema import CoreModeRef, DefsRef, GenerateJsonSchema, JsonSchemaValue
from typing_extensions import TypedDict

from chatkit_django.protocol.event_shapes import StreamEvent, WatchHint
from chatkit_django.protocol.shapes import PartInfo

PREFIX = "#/components/schemas/"
FORMATS = "chatkit_django.api.formats."


class TextItem(TypedDict):
    type: Literal["text"]
    text: str


class AttachmentItem(TypedDict):
    type: Literal["attachment"]
    attachmentId: str
    placement: NotRequired[Any]


@with_config(ConfigDict(extra="allow"))
class ReferenceItem(TypedDict):
    """Any other type. The history keeps the item as a data part."""

    type: Annotated[str, Field(min_length=1, max_length=128)]


#: Unions that get a name, as a class does.
UNIONS: dict[str, Any] = {
    "ContentItem": TextItem | AttachmentItem | ReferenceItem,
    "PartInfo": Annotated[PartInfo, Field(discriminator="type")],
    "StreamEvent": StreamEvent,
}


class Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def get_defs_ref(self, core_mode_ref: CoreModeRef) -> DefsRef:
        module, _, name = core_mode_ref[0].partition(":")[0].rpartition(".")
        # Each wire format has its own idea of a message.
        prefix = to_pascal(module.removeprefix(FORMATS).partition(".")[0]) if module.startswith(FORMATS) else ""
        reference = DefsRef(prefix + name)
        self._prioritized_defsref_choices[reference] = [reference]
        return reference

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        # Client generators take a field with a default for one that is always there.
        return self.generate_inner(schema["schema"])


class Components:
    """Gathers the named schemas that others refer to."""

    def __init__(self) -> None:
        self._named: dict[str, JsonSchemaValue] = {}
        self._unions: dict[str, JsonSchemaValue] = {name: self.describe(union) for name, union in UNIONS.items()}
        self.describe(WatchHint)

    def describe(self, shape: Any) -> JsonSchemaValue:
        """Return a shape's schema, which for a class is a reference."""
        schema = TypeAdapter(list[shape]).json_schema(ref_template=PREFIX + "{model}", schema_generator=Generator)
        for name, definition in schema.get("$defs", {}).items():
            definition.pop("title", None)
            if self._named.setdefault(name, definition) != definition:
                raise ValueError(f"Two shapes are named {name}.")
        described: JsonSchemaValue = schema["items"]
        return described

    def finish(self, document: dict[str, Any]) -> dict[str, Any]:
        """Return the document with its components."""
        named = dict(self._named)
        items = {"items": {"$ref": PREFIX + "ContentItem"}}
        named["InputInfo"]["properties"]["content"] |= items
        # Validators expand these two short forms, where pydantic cannot see it.
        fields, text = named["Input"]["properties"], {"type": "string"}
        fields["content"] = {"anyOf": [text, fields["content"] | items]}
        named["Input"] = {"description": "A string is short for one text item.", "anyOf": [text, named["Input"]]}
        paths, named = self._name_unions([document["paths"], named])
        schemas = dict(sorted((named | self._unions).items()))
        return document | {"paths": paths, "components": document["components"] | {"schemas": schemas}}

    def _name_unions(self, value: Any) -> Any:
        for name, union in self._unions.items():
            if value == union:
                return {"$ref": PREFIX + name}
        if isinstance(value, dict):
            return {key: self._name_unions(item) for key, item in value.items()}
        return [self._name_unions(item) for item in value] if isinstance(value, list) else value
