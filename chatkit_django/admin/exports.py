"""Sessions as one download."""

import io
from collections.abc import Iterator, Sequence
from zipfile import ZIP_DEFLATED, ZipFile

from django.http import HttpRequest, StreamingHttpResponse

from ..api.downloads import download
from ..models import Session
from ..store.export import Format


def export(request: HttpRequest, sessions: Sequence[Session], format: Format) -> StreamingHttpResponse:
    if len(sessions) == 1:
        return download(request, format.write(sessions[0]), format.media_type, format.filename(sessions[0]))
    return download(request, _archive(sessions, format), "application/zip", "sessions.zip")


class Pipe(io.BytesIO):
    """A file that is emptied as it is written. Told that it cannot seek, ZipFile never goes back in it."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def _archive(sessions: Sequence[Session], format: Format) -> Iterator[bytes]:
    pipe = Pipe()
    with ZipFile(pipe, "w", ZIP_DEFLATED) as archive:
        for session in sessions:
            with archive.open(f"{session.pk}-{format.filename(session)}", "w", force_zip64=True) as file:
                for piece in format.write(session):
                    file.write(piece)
                    yield pipe.drain()
    yield pipe.drain()
