import unicodedata
from typing import TYPE_CHECKING, Any, get_args

from django.db import models

from ..protocol.values import dumps, loads

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field


class ExactJSONField(_Field):
    """JSON kept as text. jsonb reorders keys and rewrites numbers, so what it returns is not what was shown."""

    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else dumps(value)

    # These two are the form that `dumpdata` writes and `loaddata` reads. Always text, or a string would be ambiguous.
    def value_from_object(self, obj: models.Model) -> str | None:
        return self.get_prep_value(super().value_from_object(obj))

    def to_python(self, value: Any) -> Any:
        return loads(value) if isinstance(value, str) else value


def choices_of(literal: Any) -> list[tuple[str, str]]:
    return [(value, value) for value in get_args(literal)]


def searchable(text: str) -> str:
    """Return the form in which text is stored for search, and searched for."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    # Case folding keeps Turkish's two kinds of i apart from their own capitals.
    return folded.replace("i\u0307", "i").replace("\u0131", "i")
