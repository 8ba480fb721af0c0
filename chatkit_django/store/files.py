"""Where attachments are kept."""

from pathlib import Path

from django.conf import settings
from django.core.files.storage import FileSystemStorage, Storage, storages

ALIAS = "chatkit"


def get_storage() -> Storage:
    if ALIAS in settings.STORAGES:
        return storages[ALIAS]
    # Not the default storage: a web server or a bucket usually gives its files to anyone who has the address.
    location = Path(getattr(settings, "BASE_DIR", "."), "chatkit-files")
    return FileSystemStorage(location, file_permissions_mode=0o640, directory_permissions_mode=0o750)


def read_file(path: str) -> bytes:
    with get_storage().open(path) as file:
        content: bytes = file.read()
    return content
