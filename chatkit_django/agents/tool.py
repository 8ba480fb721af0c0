import inspect
import math
import re
import typing
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Literal, Self

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from ..exceptions import ToolError
from ..protocol.values import dumps
from .context import ToolContext

Show = Literal["name", "args", "all"]
ApprovalRule = bool | Callable[[ToolContext, dict[str, Any]], bool | Awaitable[bool]]
EnabledRule = bool | Callable[[ToolContext], bool | Awaitable[bool]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool:
    """Something that the model may call on the server."""

    name: str
    description: str
    parameters: dict[str, Any]
    function: Callable[..., Any]
    #: Turns the model's arguments into the function's, or raises a ToolError that says what is wrong with them.
    bind: Callable[[dict[str, Any]], dict[str, Any]]
    takes_context: bool = False
    show: Show = "name"
    requires_approval: ApprovalRule = False
    enabled: EnabledRule = True
    timeout: float | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise ImproperlyConfigured(f"Tool {self.name!r} needs a name of 1 to 64 ASCII letters, digits, _ or -.")
        if self.show not in typing.get_args(Show):
            raise ImproperlyConfigured(f"Tool {self.name!r} has show={self.show!r}. Use 'name', 'args' or 'all'.")

    @classmethod
    def from_function(cls, function: Callable[..., Any], name: str | None = None, **options: Any) -> Self:
        name = name or function.__name__
        parameters = list(inspect.signature(function, eval_str=True).parameters.values())
        takes_context = bool(parameters) and parameters[0].annotation is ToolContext
        try:
            adapter = _arguments_adapter(name, parameters[takes_context:])
            schema = adapter.json_schema()
        except PydanticUserError as error:
            raise ImproperlyConfigured(f"Tool {name!r} has a parameter whose type has no JSON form.") from error

        def bind(arguments: dict[str, Any]) -> dict[str, Any]:
            try:
                # By JSON's rules, under which even a strict type is read from its JSON form.
                bound = adapter.validate_json(dumps(arguments))
            except ValidationError as error:
                # Without the values, which this tool may not show.
                problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:20]]
                raise ToolError(f"Invalid arguments. {'; '.join(problems)}") from error
            for parameter in arguments:
                if not _is_finite(bound.get(parameter)):
                    raise ToolError(f"Invalid arguments. {parameter}: Input should be a finite number")
            return bound

        options["description"] = str(options.get("description") or inspect.getdoc(function) or "")
        return cls(name=name, parameters=schema, function=function, bind=bind, takes_context=takes_context, **options)


def _is_finite(value: Any) -> bool:
    """pydantic reads "NaN" as a float, which is never over a limit and so would pass any rule that asks if it is."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, BaseModel | Mapping):
        value = list((value if isinstance(value, Mapping) else vars(value)).values())
    elif is_dataclass(value):
        value = [getattr(value, field.name, None) for field in fields(value)]
    return not isinstance(value, list | tuple | set | frozenset) or all(map(_is_finite, value))


def _arguments_adapter(name: str, parameters: list[inspect.Parameter]) -> TypeAdapter[dict[str, Any]]:
    """Return an adapter that validates a call's arguments without making the call."""
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ImproperlyConfigured(f"Tool {name!r} takes {parameter}. A model passes only named arguments.")
        if parameter.annotation is ToolContext or parameter.annotation is parameter.empty:
            raise ImproperlyConfigured(
                f"Tool {name!r} needs a type on {parameter.name!r}. Only the first parameter may be a ToolContext."
            )

    def collect(**arguments: Any) -> dict[str, Any]:
        return arguments

    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(collect)["__signature__"] = inspect.Signature(named)
    collect.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return TypeAdapter(typing.cast(Any, collect))
