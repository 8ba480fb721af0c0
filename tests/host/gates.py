"""A gate is a file in the site's folder, so that a test can hold up any process. It is closed while the file exists."""

import os
from pathlib import Path


def is_closed(gate):
    return (Path(os.environ["DEMO_DIR"]) / gate).exists()
