"""Starting and stopping servers on loopback, for the demo, the tests and the benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

ROOT = Path(__file__).resolve().parent.parent
HOST = "127.0.0.1"
START_SECONDS = 120
WORKER_READY = "The worker is ready."


class MissingProgram(Exception):
    pass


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def find_program(name: str) -> str:
    # Debian keeps PostgreSQL's servers, and daemons in general, off a user's PATH.
    folders = [
        os.environ["PATH"],
        "/usr/sbin",
        *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)),
    ]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise MissingProgram(f"{name} is not installed.")


class Process:
    """A server that can be stopped, killed, frozen and started again. Without a log file it shares our output."""

    def __init__(
        self,
        command: Sequence[object],
        *,
        log: Path | None,
        port: int | None = None,
        ready_text: str | None = None,
        stop_signal: int = signal.SIGTERM,
        **options: Any,
    ) -> None:
        self.command, self.log, self.port = [str(word) for word in command], log, port
        self._ready_text, self._stop_signal, self._options = ready_text, stop_signal, {"cwd": ROOT, **options}
        self.start(wait=False)

    @property
    def pid(self) -> int:
        return self.popen.pid

    def start(self, *, wait: bool = True) -> Self:
        output = self.log.open("ab") if self.log else None
        self._log_start = output.tell() if output else 0
        self.popen = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **self._options,
        )
        if output:
            output.close()
        return self.wait_until_ready() if wait else self

    def output(self) -> str:
        """Return what the process has logged since it last started."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace") if self.log else ""

    def wait_until_ready(self) -> Self:
        deadline = time.monotonic() + START_SECONDS
        while not self._is_ready():
            if self.popen.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{' '.join(self.command)} did not start.\n{self.output()[-4000:]}")
            time.sleep(0.05)
        return self

    def _is_ready(self) -> bool:
        if self._ready_text and self.log:
            return self._ready_text in self.output()
        with socket.socket() as probe:
            return self.port is None or probe.connect_ex((HOST, self.port)) == 0

    def signal(self, number: int) -> list[psutil.Process]:
        """Signal the process and its descendants, and return them. Each of PostgreSQL's has its own process group."""
        if self.popen.poll() is not None:
            return []
        parent = psutil.Process(self.pid)
        if number in (signal.SIGKILL, signal.SIGSTOP):
            parent.suspend()  # Or it could start a child that we would miss.
        family = [*parent.children(recursive=True), parent]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family

    def kill(self) -> None:
        family = self.signal(signal.SIGKILL)
        self.popen.wait()
        # PostgreSQL will not start again while one of its children holds the shared memory.
        for process in family:
            with suppress(psutil.NoSuchProcess):
                while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.01)

    def stop(self, timeout: float = 30) -> None:
        self.signal(signal.SIGCONT)
        self.popen.send_signal(self._stop_signal)
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()


class Site:
    """The processes of one Django site, which end with the `with` block. Each adds its address to `env`."""

    def __init__(self, folder: Path, settings: str, env: Mapping[str, str], *, quiet: bool = True) -> None:
        self.folder, self._quiet = folder, quiet
        self.env = {**env, "DJANGO_SETTINGS_MODULE": settings, "DEMO_DIR": str(folder), "C_FORCE_ROOT": "1"}
        self.processes: dict[str, Process] = {}
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for process in reversed(self.processes.values()):
            process.stop(timeout=5)

    def spawn(self, name: str, command: Sequence[object], *, shown: bool = False, **options: Any) -> Process:
        log = None if shown and not self._quiet else self.folder / f"{name}.log"
        self.processes[name] = Process(command, log=log, **{"env": self.env, **options})
        return self.processes[name]

    def manage(self, *arguments: str) -> str:
        command = [sys.executable, "manage.py", *arguments]
        return subprocess.run(command, cwd=ROOT, env=self.env, check=True, text=True, stdout=subprocess.PIPE).stdout

    def postgres(self, data: Path | None = None, *flags: str) -> Process:
        data, port = data or self.folder / "postgres", free_port()
        owner: dict[str, Any] = {"cwd": "/"}
        is_new = not (data / "PG_VERSION").exists()
        data.mkdir(0o700, exist_ok=True)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            owner |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            shutil.chown(data, "postgres", "postgres")
        if is_new:
            options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"]
            subprocess.run(
                [find_program("initdb"), "-D", data, *options], check=True, stdout=subprocess.DEVNULL, **owner
            )
        self.env["DATABASE_URL"] = f"postgresql://postgres@{HOST}:{port}/postgres"
        command = [find_program("postgres"), "-D", data, "-h", HOST, "-p", port, "-k", "", *flags]
        ready = "ready to accept connections"
        return self.spawn(
            "postgres", command, port=port, ready_text=ready, stop_signal=signal.SIGINT, **owner
        ).wait_until_ready()

    def redis(self) -> Process:
        port = free_port()
        self.env["REDIS_URL"] = f"redis://{HOST}:{port}/0"
        command = [find_program("redis-server"), "--bind", HOST, "--port", port, "--save", "", "--dir", self.folder]
        return self.spawn("redis", command, port=port).wait_until_ready()

    def pgbouncer(self) -> Process:
        """Put PgBouncer, in transaction mode, before PostgreSQL."""
        port, config = free_port(), self.folder / "pgbouncer.ini"
        config.write_text(
            f"[databases]\npostgres = host={HOST} port={self.processes['postgres'].port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n"
        )
        self.env["DATABASE_URL"] = f"postgresql://postgres@{HOST}:{port}/postgres"
        user = ["-u", "postgres"] if os.geteuid() == 0 else []
        command = [find_program("pgbouncer"), *user, config]
        return self.spawn("pgbouncer", command, port=port, stop_signal=signal.SIGQUIT).wait_until_ready()

    def model(self, module: str = "chatkit_django.testing.server") -> Process:
        port = free_port()
        self.env |= {"BUMBLEHIVE_MODEL": "scripted", "BUMBLEHIVE_BASE_URL": f"http://{HOST}:{port}/v1"}
        return self.spawn("model", [sys.executable, "-m", module, port], port=port)

    def worker(self, name: str = "worker", *, pool: str = "threads", concurrency: int = 500) -> Process:
        flags = f"-Q chatkit -P {pool} -c {concurrency} -n {name}@localhost --without-gossip --without-mingle"
        command = [sys.executable, "-m", "celery", "-A", "project", "worker", *flags.split(), "--without-heartbeat"]
        return self.spawn(name, command, ready_text=WORKER_READY, shown=True)

    def web(self, name: str = "web", *, port: int | None = None) -> Process:
        port = port or free_port()
        flags = f"-v 0 -b {HOST} -p {port} --ping-interval 45"
        command = [sys.executable, "-m", "daphne", *flags.split(), "project.asgi:application"]
        return self.spawn(name, command, port=port, shown=True)

    def wait_until_ready(self) -> None:
        for process in self.processes.values():
            process.wait_until_ready()
