import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def example(page, containing):
    """Return the one code block of a page that has some text."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    [block] = [block for block in blocks if containing in block]
    return block


def run_example(page, containing, **names):
    exec(example(page, containing), names)
    return names
