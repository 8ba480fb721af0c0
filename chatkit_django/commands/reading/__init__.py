"""Working out what an uploaded file is, and what the model will get of it."""

import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import chardet

from ...conf import get_settings
from ...exceptions import InvalidInput, Unavailable
from ...protocol.values import clean_text
from . import extract

MAX_SECONDS = 30
MAX_MEMORY_BYTES = 1024**3
MAX_CHARACTERS = 2_000_000
#: Encodings that a file's bytes prove. Any other is a guess.
CERTAIN_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
GUESSED = (
    "[The file does not state its encoding, and was read as {}."
    " If letters look garbled, tell the user so, and ask them to save it as UTF-8.]"
)
#: Other text is plain text to us, so that HTML and SVG never become a page of the site.
TEXT_TYPES = {".csv": "text/csv", ".json": "application/json", ".markdown": "text/markdown", ".md": "text/markdown"}

_extractions = threading.BoundedSemaphore(4)


@dataclass(frozen=True)
class Reading:
    media_type: str
    text: str = ""
    #: An image as the model gets it.
    image: bytes | None = None


def read(content: bytes, name: str) -> Reading:
    """Read a file by what it holds, whatever its name says. Raises InvalidInput with the cause if it cannot be."""
    suffix = Path(name).suffix.lower()
    found = chardet.detect(
        content,
        max_bytes=len(content),
        include_encodings=[*CERTAIN_ENCODINGS, *get_settings().ATTACHMENT_ENCODINGS],
        no_match_encoding=None,
        compat_names=False,
    )
    encoding, media_type = found["encoding"], found["mime_type"] or ""
    if encoding:
        try:
            text = _shortened(content.decode(encoding))
        except UnicodeDecodeError:
            raise InvalidInput("file", f"damaged or cut short: it is not valid {encoding} throughout") from None
        if encoding not in CERTAIN_ENCODINGS:
            text = f"{GUESSED.format(encoding)}\n{text}"
        return Reading(TEXT_TYPES.get(suffix, "text/plain"), text)
    if media_type in extract.IMAGE_FORMATS:
        return Reading(media_type, image=_extract(content, media_type))
    if media_type == "application/zip" and suffix == ".docx":  # Only its first entries were looked at.
        media_type = extract.DOCX
    if media_type in (extract.PDF, extract.DOCX):
        return Reading(media_type, _shortened(_extract(content, media_type).decode()))
    if media_type == "application/x-ole-storage":
        raise InvalidInput("file", "in an old Office format, or protected by a password. Save it as DOCX, PDF or CSV")
    kind = "" if media_type in ("", "application/octet-stream") else f" ({media_type})"
    advice = "Send a JPEG or PNG image, a PDF, a DOCX, or text such as CSV in UTF-8"
    raise InvalidInput("file", f"not a kind of file that can be read{kind}. {advice}")


def _shortened(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        text = f"{text[:MAX_CHARACTERS]}\n[The rest of this file is left out.]"
    return clean_text(text)


def _extract(content: bytes, media_type: str) -> bytes:
    """Parse a file in a process of its own: a few crafted bytes can make a parser take any time or memory."""
    limits = map(str, (MAX_CHARACTERS, MAX_MEMORY_BYTES, MAX_SECONDS))
    # None of the site's secrets.
    environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "SYSTEMROOT") if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    if not _extractions.acquire(timeout=MAX_SECONDS):
        raise Unavailable("Too many files are being read. Try again.")
    try:
        command = [sys.executable, "-P", extract.__file__, media_type, *limits]
        done = subprocess.run(command, input=content, capture_output=True, timeout=MAX_SECONDS, env=environment)
    except subprocess.TimeoutExpired:
        raise InvalidInput("file", f"takes over {MAX_SECONDS} seconds to read. Send a part of it") from None
    finally:
        _extractions.release()
    if done.returncode == extract.REFUSED:
        raise InvalidInput("file", done.stdout.decode())
    if done.returncode < 0:  # A library crashed, or the kernel enforced a limit.
        raise InvalidInput("file", "damaged, or too complex to read")
    if done.returncode:
        raise RuntimeError(f"Could not start reading a file: {done.stderr[-2000:].decode(errors='replace')}")
    return done.stdout
