from contextlib import ExitStack, closing
from functools import partial

import pytest

from project.processes import HOST

from ..support.stack import open_stack
from .proxy import Proxy
from .scene import CHATKIT, MODEL, Scene


@pytest.fixture(scope="package")
def shared_stack():
    """Two workers, named after their pools, and a web process. They reach PostgreSQL through `proxy`."""
    with (
        open_stack(chatkit=CHATKIT, model=MODEL, web=False, worker=False) as stack,
        closing(Proxy(stack.processes["postgres"].port)) as stack.proxy,
    ):
        direct = stack.env
        stack.env = {**direct, "DATABASE_URL": f"postgresql://postgres@{HOST}:{stack.proxy.port}/postgres"}
        stack.worker("threads", concurrency=50)
        stack.worker("prefork", pool="prefork", concurrency=4)
        stack.web()
        stack.env = direct
        yield stack


@pytest.fixture
def stack(shared_stack):
    """The stack, with all that the last test broke running again."""
    shared_stack.proxy.on_commit = None
    for process in shared_stack.processes.values():
        if process.popen.poll() is not None:
            process.start(wait=False)
    shared_stack.wait_until_ready()
    return shared_stack


@pytest.fixture
def scene(stack):
    """Call this for a new Scene."""
    with ExitStack() as exits:
        yield partial(Scene, stack, exits)
