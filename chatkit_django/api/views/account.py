from django.http import HttpResponse
from rest_framework.request import Request

from ...commands import sessions
from ...runs import limits
from ..base import ChatView, respond
from ..grants import Grant


class AgentsView(ChatView):
    def get(self, request: Request) -> HttpResponse:
        """List the agents that the user may use, the default first."""
        return respond({"agents": [agent.name for agent in sessions.allowed_agents(self.actor)]})


class UsageView(ChatView):
    def get(self, request: Request) -> HttpResponse:
        """Get the user's usage and limits. A limit that is not set is left out."""
        return respond(limits.describe(self.actor.account))


class TicketView(ChatView):
    def post(self, request: Request) -> HttpResponse:
        """Get a ticket with which to open the WebSocket within a minute."""
        return respond({"ticket": Grant.of(request, self.actor).to_ticket()})
