"""Checking a call against a JSON Schema that came with its tool."""

from itertools import islice
from typing import Any

from jsonschema import ValidationError
from jsonschema.validators import validator_for
from referencing import Registry

from ...exceptions import ToolError


def check_arguments(schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments unconverted, so that a rule, the user and the tool all see the same values."""
    # With no registry of its own, the validator would fetch any address in a `$ref`.
    validator = validator_for(schema)(schema, registry=Registry())
    if problems := [_describe(error) for error in islice(validator.iter_errors(arguments), 20)]:
        raise ToolError(f"Invalid arguments. {'; '.join(problems)}")
    return arguments


def _describe(error: ValidationError) -> str:
    if error.validator in ("required", "additionalProperties"):
        return str(error.message)
    # The other messages quote the value, which this tool may not show.
    return f"{'.'.join(map(str, error.absolute_path))}: should have {error.validator} {error.validator_value}"
