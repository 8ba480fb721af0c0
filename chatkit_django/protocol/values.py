"""Where text and JSON enter: whatever leaves here can be stored and sent by every database, layer and socket."""

import json
import math
import re
import secrets
import time
from collections.abc import Callable
from typing import Any
from uuid import UUID

from pydantic_core import from_json, to_json, to_jsonable_python

from ..exceptions import InvalidInput

MAX_DEPTH = 64
# Parsers refuse numbers of about 4,300 digits, so a longer one could be stored but never read back.
MAX_DIGITS = 4000
ID_PATTERN = r"^[A-Za-z0-9_.:-]{1,128}$"

_MAX_INTEGER = 10**MAX_DIGITS
_ID = re.compile(ID_PATTERN)
_AWKWARD = re.compile("[\x00\ud800-\udfff]")


def is_id(value: str) -> bool:
    # Browsers resolve a path segment of dots before they send it.
    return bool(_ID.fullmatch(value) and value.strip("."))


def new_key() -> UUID:
    """Return a primary key that sorts by time, so that new rows land together in an index."""
    return UUID(int=time.time_ns() // 1_000_000 << 80 | secrets.randbits(80))


def first_key(timestamp: float) -> UUID:
    """Return the lowest key that `new_key` gives at a time, in seconds since the epoch."""
    return UUID(int=max(0, int(timestamp * 1000)) << 80)


def clean_text(text: str) -> str:
    """Join surrogate pairs, and replace NUL and lone surrogates with U+FFFD."""
    if not _AWKWARD.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").replace("\x00", "\ufffd")


def clean(value: Any, fallback: Callable[[Any], Any] | None = None, depth: int = 0) -> Any:
    """Return `value` as plain JSON data with clean text and no NaN. Raises ValueError if it has no such form.

    `fallback` converts what pydantic does not know.
    """
    if depth > MAX_DEPTH:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels")
    kind = type(value)
    if kind is str:
        return clean_text(value)
    if kind is int and abs(value) >= _MAX_INTEGER:
        raise ValueError(f"a number has more than {MAX_DIGITS:,} digits")
    if value is None or kind is int or kind is bool:
        return value
    if kind is float:
        return value if math.isfinite(value) else None
    if kind is list or kind is tuple:
        return [clean(item, fallback, depth + 1) for item in value]
    if kind is dict and all(type(key) is str for key in value):
        return {clean_text(key): clean(item, fallback, depth + 1) for key, item in value.items()}
    return clean(loads(to_json(to_jsonable_python(value, fallback=fallback))), fallback, depth)


def parse(raw: str | bytes, field: str = "body") -> Any:
    """Parse JSON from outside. The standard parser is the one that lets lone surrogates through to be repaired."""
    try:
        return clean(json.loads(raw))
    except RecursionError:
        raise InvalidInput(field, f"nested deeper than {MAX_DEPTH} levels") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(field, f"not valid JSON ({error})") from error
    except ValueError as error:
        raise InvalidInput(field, str(error)) from error


def loads(raw: str | bytes) -> Any:
    """Parse JSON that we wrote."""
    return from_json(raw)


def dumps(value: Any) -> str:
    return to_json(value).decode()


def size_of(value: Any) -> int:
    """Return the length of `value` as JSON, in bytes."""
    return len(to_json(value))
