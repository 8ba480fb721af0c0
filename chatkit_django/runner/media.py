"""Attachments as the model gets them. A file that is too long or has gone becomes a note, never a failure."""

import base64
import logging
from typing import Any, NamedTuple
from uuid import UUID

from ..store import sql, threads
from ..store.files import read_file

logger = logging.getLogger("chatkit_django")

IMAGE_TOKENS = 1600
#: For one request. Providers refuse much more, and a worker holds many requests at once.
MAX_IMAGES = 20
MAX_IMAGES_BYTES = 8_000_000

CUT = "[The file is too long, and the rest is left out. Tell the user if that matters.]"
GONE = "[The file is no longer available.]"
CROWDED_OUT = "[The image is left out, to make room for later ones.]"

Block = dict[str, Any]


class Files(NamedTuple):
    #: For each attachment's id, its text and then any image's block, which `load_images` completes.
    items: dict[str, list[str | Block]]
    #: The bytes of text that a smaller window would do without.
    spare: int


def describe_files(media: list[dict[str, Any]], room: int) -> Files:
    """Describe one message's files. Their text shares `room` bytes, and what a short one leaves goes to the others."""
    names = {each["attachmentId"]: each["name"] for each in media}
    rows = sql.execute(
        f"SELECT id, image_path FROM {{Attachment}} WHERE id IN ({sql.marks(list(names))}) ORDER BY length(text)",
        *names,
    )
    bodies: dict[str, str | Block] = {}
    spare = 0
    for index, (key, image_path) in enumerate(rows):
        id = UUID(str(key)).hex
        if image_path:
            bodies[id] = {"type": "image_url", "path": image_path}
            continue
        share = max(0, room - spare) // (len(rows) - index)
        for (start,) in sql.execute("SELECT substr(text, 1, %s) FROM {Attachment} WHERE id = %s", share + 1, id):
            kept = start.encode()[:share]
            text = kept.decode(errors="ignore")  # The cut may fall inside a character.
            bodies[id] = text if text == start else f"{text}\n{CUT}"
            spare += len(kept)
    return Files({id: [f"[Attached file: {name}]", bodies.get(id, GONE)] for id, name in names.items()}, spare)


async def load_images(messages: list[dict[str, Any]]) -> None:
    """Fill in the images of a finished prompt, so that those of the turns that it left out are never read."""
    blocks = [
        block for each in messages if type(each["content"]) is list for block in each["content"] if "path" in block
    ]
    if blocks:
        # The storage is the host's code, and may be slow.
        await threads.hooks.run(_load, blocks)


def _load(blocks: list[Block]) -> None:
    size = 0
    for count, block in enumerate(reversed(blocks)):
        path = block.pop("path")
        if count >= MAX_IMAGES or size >= MAX_IMAGES_BYTES:
            block.update(type="text", text=CROWDED_OUT)
            continue
        try:
            image = read_file(path)
        except Exception:
            logger.exception("Could not read %s. Do the web processes and workers share the chatkit storage?", path)
            block.update(type="text", text=GONE)
            continue
        size += len(image)
        kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
        block["image_url"] = {"url": f"data:image/{kind};base64,{base64.b64encode(image).decode()}"}
