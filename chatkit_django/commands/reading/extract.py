"""A program that turns the file on its standard input into what the model gets: text, or an image of modest size.

It runs as a script, so it imports nothing of ours. Each parser is imported only for its own kind of file.
"""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
IMAGE_FORMATS = {f"image/{name.lower()}": name for name in ("AVIF", "BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")}

#: The exit status when the output is why the file cannot be read.
REFUSED = 3
TOO_BIG = "needs too much memory to read. Send a smaller one"

MAX_PIXELS = 120_000_000
#: Providers refuse larger images, or scale them down themselves.
MAX_SIDE = 2000
MAX_IMAGE_BYTES = 1_000_000

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
MATH_TEXT = "{http://schemas.openxmlformats.org/officeDocument/2006/math}t"
WORD_CHARACTERS = {f"{WORD}tab": "\t", f"{WORD}br": "\n", f"{WORD}cr": "\n", f"{WORD}noBreakHyphen": "-"}
#: Formatting, text that tracked changes took away, and the second copy of each text box.
WORD_SKIPPED = {
    f"{WORD}pPr",
    f"{WORD}del",
    f"{WORD}moveFrom",
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
}


class Unreadable(Exception):
    pass


def pdf_text(content: bytes) -> Iterator[str]:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    try:
        reader, blank = PdfReader(BytesIO(content)), 0
        for number, page in enumerate(reader.pages, 1):
            text = page.extract_text().strip()
            blank += not text
            yield f"[Page {number}]\n{text or '[No text. The page may be a picture.]'}\n"
    except FileNotDecryptedError:
        raise Unreadable("protected by a password. Send a copy without one") from None
    if blank == len(reader.pages):
        raise Unreadable("has no text, so it may be a scan. Send its pages as images")
    # What was typed into a form is not part of any page's text.
    for name, field in (reader.get_fields() or {}).items():
        if field.value and field.field_type != "/Sig":
            yield f"[Form field] {name}: {field.value}\n"


def docx_text(content: bytes) -> Iterator[str]:
    from docx import Document
    from docx.oxml import parse_xml

    document = Document(BytesIO(content))
    sections = [_word_text(document.element.body)]
    for relation in document.part.rels.values():
        kind = relation.reltype.rpartition("/")[2]
        if kind in ("header", "footer", "footnotes", "endnotes", "comments") and not relation.is_external:
            text = _word_text(parse_xml(relation.target_part.blob))
            sections.append(f"[{kind.capitalize()}]\n{text}" if text.strip() else "")
    if not any(map(str.strip, sections)):
        raise Unreadable("has no text. Send its pictures as images")
    yield from sections


def _word_text(element: Any) -> str:
    # python-docx's own `text` leaves out tracked insertions, content controls and text boxes.
    if element.tag in WORD_SKIPPED:
        return ""
    if element.tag in (f"{WORD}t", MATH_TEXT):
        return element.text or ""
    text = WORD_CHARACTERS.get(element.tag) or "".join(map(_word_text, element))
    if element.tag == f"{WORD}tc":
        return f"| {' '.join(text.split())} "
    return text + {f"{WORD}p": "\n", f"{WORD}tr": "|\n"}.get(element.tag, "")


def take(pieces: Iterable[str], characters: int) -> bytes:
    """Join pieces, and stop reading once there are more characters than that."""
    text = ""
    for piece in pieces:
        text += piece
        if len(text) > characters:
            break
    return text[: characters + 1].encode(errors="replace")


def model_image(content: bytes, format: str) -> bytes:
    """Return the image as an upright PNG or JPEG within the limits. One that already is stays as it is."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    image: Image.Image = Image.open(BytesIO(content), formats=[format])
    if image.width * image.height > MAX_PIXELS:
        raise Unreadable(f"has over {MAX_PIXELS // 10**6} million pixels. Send a smaller one")
    if format == "TIFF" and getattr(image, "is_animated", False):
        raise Unreadable("has several pages. Send each as an image")
    is_small = max(image.size) <= MAX_SIDE and len(content) <= MAX_IMAGE_BYTES
    # EXIF holds a rotation that models ignore, and often where the photo was taken.
    if is_small and format in ("PNG", "JPEG") and image.mode != "CMYK" and not image.getexif():
        image.load()
        return content
    image.draft("RGB", (MAX_SIDE, MAX_SIDE))
    if image.mode.startswith("I;16"):  # Converting would clip it to white.
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    image = ImageOps.exif_transpose(image)
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image if image.mode == "RGBA" else None)
    # Lossless where that is small enough, for the sake of screenshots.
    encoded = _encode(flat, "JPEG" if format == "JPEG" else "PNG")
    while len(encoded) > MAX_IMAGE_BYTES:
        encoded = _encode(flat, "JPEG")
        flat = ImageOps.scale(flat, 0.75)
    return encoded


def _encode(image: Any, format: str) -> bytes:
    output = BytesIO()
    image.save(output, format, quality=85)
    return output.getvalue()


def convert(content: bytes, media_type: str, characters: int) -> bytes:
    try:
        if media_type in IMAGE_FORMATS:
            return model_image(content, IMAGE_FORMATS[media_type])
        return take((pdf_text if media_type == PDF else docx_text)(content), characters)
    except (Unreadable, ImportError):
        raise
    except MemoryError:
        raise Unreadable(TOO_BIG) from None
    except Exception:
        kind = {PDF: "PDF", DOCX: "DOCX"}.get(media_type, "image")
        raise Unreadable(f"a damaged or incomplete {kind} file") from None


def main(media_type: str, characters: int, memory: int, seconds: int) -> int:
    logging.disable()
    if sys.platform != "win32":
        import resource

        # The CPU limit ends this process even if its parent has died.
        for kind, limit in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_AS, memory)):
            with suppress(ValueError):  # A lower limit is in force, or macOS does not have this one.
                resource.setrlimit(kind, (limit, limit))
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read(), media_type, characters))
    except Unreadable as error:
        sys.stdout.write(str(error))
        return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
