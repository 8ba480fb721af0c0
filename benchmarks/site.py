"""Our side of a benchmark, and the load driver and model in BENCH_DIR that the peers are measured with too."""

import importlib
import os
import resource
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from project.processes import HOST, Site, free_port

CREATE_TOKEN = """
from django.contrib.auth.models import User
from rest_framework.authtoken.models import Token
print(Token.objects.create(user=User.objects.create_user("bench")).key)
"""


def bench_dir() -> Path:
    if not (folder := os.environ.get("BENCH_DIR")):
        sys.exit("Set BENCH_DIR to the folder that has load.py, model.py and the peers.")
    return Path(folder).resolve()


def driver() -> Any:
    """Return the load driver's module."""
    sys.path.append(str(bench_dir()))
    sys.dont_write_bytecode = True
    return importlib.import_module("load")


class BenchSite(Site):
    token = ""

    def url(self, name: str = "web") -> str:
        return f"http://{HOST}:{self.processes[name].port}"

    def server_pids(self) -> list[int]:
        return [process.pid for name, process in self.processes.items() if name != "model"]

    def target(self, kind: Any = None, web: str = "web") -> Any:
        """Return the driver's Target for this site, of its own class for our wire or of a subclass."""
        return (kind or driver().Chatkit)(self.url(web), self.server_pids(), self.token, self.url("model"))


@contextmanager
def open_site(*, full: bool = True, webs: int = 1, workers: int = 1) -> Iterator[BenchSite]:
    """Start the demo site on Daphne, Celery, Redis and PostgreSQL, or else on SQLite with the embedded executor."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        tempfile.TemporaryDirectory(prefix="chatkit-bench-") as folder,
        BenchSite(Path(folder), "benchmarks.settings", {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}) as site,
    ):
        site.folder.chmod(0o755)
        port = free_port()
        site.spawn("model", [sys.executable, bench_dir() / "model.py", port], port=port)
        site.env |= {"BUMBLEHIVE_MODEL": "scripted", "BUMBLEHIVE_BASE_URL": f"http://{HOST}:{port}/v1"}
        if full:
            site.postgres()
            site.redis()
        site.manage("migrate", "--verbosity=0")
        site.token = site.manage("shell", "--verbosity=0", "-c", CREATE_TOKEN).strip()
        for index in range(workers if full else 0):
            site.worker(f"worker{index or ''}", concurrency=800)
        for index in range(webs):
            site.web(f"web{index or ''}")
        site.wait_until_ready()
        yield site


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
