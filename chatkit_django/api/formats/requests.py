"""What the requests of all formats have in common: extra keys, and files that come inside a message."""

import base64
import hashlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote_to_bytes

from django.core.files.base import ContentFile
from pydantic import ConfigDict

from ...commands import attachments, runs, turns
from ...commands.actor import Actor
from ...exceptions import InvalidInput
from ...models import Session, Steer
from ...protocol import requests
from ...protocol.shapes import InputInfo
from ...store import sql
from ...store.shapes import link

Json = dict[str, Any]


class OpenRequest(requests.Request):
    """A body to which an app may add keys of its own. They become the client context."""

    model_config = ConfigDict(extra="allow")

    @property
    def extra(self) -> Json:
        return self.model_extra or {}


class Files:
    """The files of one message. They are uploaded only once the rest of the request has been found valid."""

    def __init__(self) -> None:
        self._by_digest: dict[str, ContentFile[bytes]] = {}

    def from_url(self, url: str, name: str | None) -> Json:
        """Return the input item for a data URL, or for the URL of one of our attachments. No URL is ever fetched."""
        if url[:5].lower() == "data:":
            header, _, data = url.partition(",")
            if header.lower().endswith(";base64"):
                return self.from_base64(data, name)
            return self._add(unquote_to_bytes(data), name)
        id = url.rpartition("/")[2]
        if id.isalnum() and url.endswith(link("attachment", id)):
            return {"type": "attachment", "attachmentId": id}
        raise InvalidInput("file", "should be a data URL, or the URL of an uploaded attachment")

    def from_base64(self, data: str, name: str | None) -> Json:
        try:
            return self._add(base64.b64decode(data, validate=True), name)
        except ValueError as error:
            raise InvalidInput("file", "not valid base64") from error

    def _add(self, content: bytes, name: str | None) -> Json:
        digest = hashlib.sha256(hashlib.sha256(content).digest() + (name or "").encode()).hexdigest()
        self._by_digest[digest] = ContentFile(content, name)
        # The digest is stored with the input. It stands in for the id until there is one.
        return {"type": "attachment", "attachmentId": digest, "digest": digest}

    def upload(self, actor: Actor, session: Session, body: requests.Send | requests.Steer) -> None:
        """Give the body's files their ids. A retry gets those of its first try, or it would count as other input."""
        if not self._by_digest:
            return
        ids = {
            item["digest"]: item["attachmentId"]
            for input in _earlier_inputs(session, body)
            for item in input["content"]
            if item["type"] == "attachment" and isinstance(item.get("digest"), str)
        }
        for item in body.input.content:
            if item["type"] == "attachment" and (digest := item["attachmentId"]) in self._by_digest:
                if digest not in ids:
                    ids[digest] = attachments.upload(actor, self._by_digest[digest]).pk.hex
                item["attachmentId"] = ids[digest]


def _earlier_inputs(session: Session, body: requests.Send | requests.Steer) -> Iterator[InputInfo]:
    if isinstance(body, requests.Send) and body.run_id and (run := runs.find_run(session.pk, body.run_id)):
        yield run.input
    if body.message_id:
        if run := turns.find_opened_by(session.pk, body.message_id):
            yield run.input
        steers = Steer.objects.using(sql.alias()).filter(run__session=session, message_uid=body.message_id)
        yield from steers.filter(run__superseded=False).values_list("input", flat=True)
