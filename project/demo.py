"""Start the demo site: `python -m project.demo [--full]`."""

import argparse
import hashlib
import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import django

from .processes import HOST, ROOT, MissingProgram, Site

WELCOME = """
Sign in:  {base}{link}
Admin:    {base}/admin/

Or from a shell:

  curl -s {base}/api/chat/sessions -H 'Authorization: Token {token}' --json '{{"id": "first"}}' -o /dev/null && \\
  curl -N {base}/api/chat/sessions/first/runs -H 'Authorization: Token {token}' \\
    -H 'Accept: text/event-stream' --json '{{"input": "Where is order 1042?"}}'

Stop with Ctrl-C.
"""


def welcome(base: str) -> str:
    django.setup()
    from django.contrib.auth.models import User
    from django.db import connection
    from django.urls import reverse
    from rest_framework.authtoken.models import Token

    from .views import signer

    user = User.objects.filter(username="demo").first() or User.objects.create_superuser("demo")
    token, _ = Token.objects.get_or_create(user=user)
    connection.close()
    return WELCOME.format(base=base, link=reverse("sign-in", args=[signer.sign(str(user.pk))]), token=token.key)


def postgres_folder(folder: Path) -> Path | None:
    # As root the server runs as another user, who may not be able to enter the checkout.
    name = f"chatkit-demo-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    return Path(tempfile.gettempdir(), name) if os.geteuid() == 0 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="run on PostgreSQL, Redis and a Celery worker")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(os.environ.get("DEMO_DIR") or ROOT / ".demo")
    with suppress(KeyboardInterrupt), Site(folder, "project.settings", os.environ, quiet=False) as site:
        if not any(name.startswith("BUMBLEHIVE_") for name in os.environ):
            site.model("project.model")
        if options.full and "DATABASE_URL" not in site.env:
            site.postgres(postgres_folder(folder))
        if options.full and "REDIS_URL" not in site.env:
            site.redis()
        site.manage("migrate", "--verbosity=0")
        if "REDIS_URL" in site.env:
            site.worker()
        web = site.web(port=options.port)
        os.environ.update(site.env)
        text = welcome(f"http://{HOST}:{options.port}")
        site.wait_until_ready()
        print(text, flush=True)
        sys.exit(web.popen.wait())


if __name__ == "__main__":
    try:
        main()
    except MissingProgram as error:
        sys.exit(f"{error} On Debian: apt-get install postgresql redis-server")
