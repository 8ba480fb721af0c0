import signal
from contextlib import ExitStack

import pytest

from chatkit_django.runs.calls import UNKNOWN_OUTCOME

from ..support.client import calls_in
from ..support.stack import open_stack
from .scene import CHATKIT, MODEL, Scene


def test_a_run_outlives_its_web_process_and_its_client_resumes(stack, scene):
    answering, ending = scene().in_answer(), scene().in_answer()
    stack.processes["web"].kill()
    ending.open_gate()
    stack.processes["web"].start()
    answering.reconnect()
    ending.reconnect()
    answering.catch_up()

    answering.finish_undisturbed()
    ending.finish_undisturbed()


@pytest.fixture(scope="module")
def embedded():
    with open_stack(full=False, chatkit=CHATKIT, model=MODEL) as stack:
        yield stack


@pytest.mark.parametrize(("number", "crashes"), [(signal.SIGTERM, 0), (signal.SIGKILL, 1)], ids=["stopped", "killed"])
def test_the_embedded_executor_recovers_its_runs_after_a_restart(embedded, number, crashes):
    web = embedded.processes["web"]
    with ExitStack() as exits:
        answering, calling = Scene(embedded, exits).in_answer(), Scene(embedded, exits).in_tool()
        web.signal(number)
        web.popen.wait(30)
        assert "Traceback" not in web.output()
        web.start()
        answering.reconnect()
        calling.reconnect()
        answering.until_cut()

        assert answering.row("crashes", "run") == (crashes,)
        answering.finish_continued()
        assert [call["error"] for call in calls_in(calling.finish())] == [UNKNOWN_OUTCOME]
        assert len(calling.traces()) == 1
