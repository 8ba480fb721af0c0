import re
import unicodedata
from typing import TYPE_CHECKING, Any, get_args

from django.db import models

from ..protocol.values import dumps, loads

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field

# No script needs 30 combining marks in a row. `re` has no class for them, so this one takes in symbols too.
_MARK = r"(?:[^\w\x00-\u02ff]|[\uff9e\uff9f])"
_MANY_MARKS = re.compile(f"({_MARK}{{30}}){_MARK}++")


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
    # Normalising sorts a run of marks in quadratic time, holding the GIL: minutes for one message of them.
    text = text if text.isascii() else _MANY_MARKS.sub(r"\1", text)
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    # Case folding keeps Turkish's two kinds of i apart from their own capitals.
    return folded.replace("i\u0307", "i").replace("\u0131", "i")
