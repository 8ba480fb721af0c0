"""A posted history repeats every answer that it has ever held. Only those that a run is waiting for are taken."""

from collections.abc import Mapping

from ...commands import runs
from ...commands.actor import Actor
from ...models import Run
from ...protocol.requests import Answer, validate
from ...protocol.shapes import CallState
from .requests import Json


def calls_in_state(run: Run, state: CallState) -> list[str]:
    return [item["id"] for item in run.work_items if item["state"] == state]


def find_answers(run: Run, *, approvals: Mapping[str, Json], results: Mapping[str, Json]) -> dict[str, Answer]:
    """Return those of these that a call waits for, by their ids."""
    asked = {id: approvals[id] for id in calls_in_state(run, "awaiting-approval") if id in approvals}
    asked |= {id: results[id] for id in calls_in_state(run, "awaiting-result") if id in results}
    return {id: validate(Answer, answer) for id, answer in asked.items()}


def give_answers(actor: Actor, run: Run, answers: Mapping[str, Answer]) -> bool:
    """Answer calls, and return whether there were any."""
    if answers:
        runs.answer(actor, run, answers)
    return bool(answers)
