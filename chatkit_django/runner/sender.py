from datetime import timedelta
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.utils import timezone

from ..agents import Agent, ToolContext
from ..runs.context import load_users, make_context
from ..store import threads
from .host import call_host
from .recorder import Recorder

#: For this long after a run is accepted, the checks of the request that sent it stand for its first step.
FRESH = timedelta(seconds=1)


class RunFailure(Exception):
    """Ends the run as failed, with one of the codes in `protocol.failures`."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class Sender:
    """The user who sent a run, as they are now: they may have been deactivated or lost a permission since."""

    def __init__(self, recorder: Recorder, agent: Agent) -> None:
        self._recorder, self._agent = recorder, agent
        self._context: ToolContext | None = None

    async def recheck(self) -> None:
        """Fail the run unless its sender may still use the agent."""
        self._context = None
        run = self._recorder.run
        if run.steps or timezone.now() - run.created_at > FRESH:
            await self.context()

    async def context(self) -> ToolContext:
        if self._context is None:
            run = self._recorder.run
            if run.account.startswith("anonymous:"):
                user: Any = AnonymousUser()
            elif (user := (await threads.runs.retry(load_users, run.user_id)).get(run.user_id)) is None:
                raise RunFailure("not_allowed")
            if self._agent.allow and not await call_host(self._agent.allow, user):
                raise RunFailure("not_allowed")
            self._context = make_context(user, self._recorder.session, run)
        return self._context
