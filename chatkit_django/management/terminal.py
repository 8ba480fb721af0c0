"""Text from outside, made safe to print."""

import re

#: Control characters but the tab and the line feed, and those that reorder a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _spell(character: str) -> str:
    return character.encode("unicode_escape").decode()


def as_text(text: str) -> str:
    """Spell out what a terminal would obey. Each character is judged alone, so a sequence cannot pass in pieces."""
    return _CONTROLS.sub(lambda found: _spell(found[0]), text.replace("\r", ""))


def as_line(text: str) -> str:
    """Spell out line breaks and invisible characters too, for text that a decision rests on."""
    return "".join(character if character.isprintable() else _spell(character) for character in text)
