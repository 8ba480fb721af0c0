import logging
from typing import Any

from django.core import signing
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import ParseError
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request

from ...commands import attachments
from ...conf import get_settings
from ...exceptions import InvalidInput, NotFound, TooLarge
from ...models import Attachment
from ...store import sql
from ...store.files import read_file
from ...store.shapes import attachment_info, link
from ..base import ChatView, respond

logger = logging.getLogger("chatkit_django")

LINK_SECONDS = 300
LINK_SALT = "chatkit_django.attachment"
#: Room in a request for the form around its file.
FORM_BYTES = 16_384


class UploadParser(MultiPartParser):
    """Refuses a large body before it is parsed, which under session authentication the CSRF check does."""

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        limit = get_settings().MAX_ATTACHMENT_BYTES
        if int(parser_context["request"].META.get("CONTENT_LENGTH") or 0) > limit + FORM_BYTES:
            raise TooLarge("file", limit)
        try:
            return super().parse(stream, media_type, parser_context)
        except ParseError:
            raise InvalidInput("file", "should be sent as multipart/form-data") from None


class AttachmentsView(ChatView):
    parser_classes = (UploadParser,)

    def post(self, request: Request) -> HttpResponse:
        """Upload a file, to send with a message."""
        files = request.FILES.getlist("file")
        if len(files) != 1:
            raise InvalidInput("file", "should be exactly one file")
        return respond(attachment_info(attachments.upload(self.actor, files[0])), 201)


class AttachmentView(ChatView):
    def get(self, request: Request, attachment_id: str) -> HttpResponse:
        """Download a file."""
        return serve(attachments.get_attachment(self.actor.scope, attachment_id))


class LinkView(ChatView):
    def get(self, request: Request, attachment_id: str) -> HttpResponse:
        """Get an address of the file that works without credentials for five minutes."""
        attachment = attachments.get_attachment(self.actor.scope, attachment_id)
        return respond({"url": link("signed-attachment", signing.dumps(attachment.pk.hex, salt=LINK_SALT))})


class SignedAttachmentView(ChatView):
    def get_authenticators(self) -> list[BaseAuthentication]:
        return []

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Ask for no user: the signature is the credential."""

    def get(self, request: Request, token: str) -> HttpResponse:
        """Download a file by its signed address."""
        try:
            key = signing.loads(token, salt=LINK_SALT, max_age=LINK_SECONDS)
            return serve(Attachment.objects.using(sql.alias()).defer("text").get(pk=key))
        except (signing.BadSignature, Attachment.DoesNotExist):
            raise NotFound("attachment") from None


def serve(attachment: Attachment) -> HttpResponse:
    try:
        # Whole, as Django would read a FileResponse under ASGI anyway. The size is bounded.
        content = read_file(attachment.path)
    except FileNotFoundError:
        logger.error("Attachment %s is missing from its storage.", attachment.pk.hex)
        raise NotFound("attachment") from None
    headers = {
        "Content-Disposition": content_disposition_header(not attachment.image_path, attachment.name),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store",
    }
    return HttpResponse(content, attachment.media_type, headers=headers)
