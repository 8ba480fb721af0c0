from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar, get_args, overload

from django.core.exceptions import ImproperlyConfigured

from ..protocol.values import is_id
from .context import ToolContext
from .tool import ApprovalRule, EnabledRule, Show, Tool

F = TypeVar("F", bound=Callable[..., Any])
Config = Mapping[str, Any]


class Agent:
    """A named assistant: its instructions, its model and its tools.

    `config` is bumblehive's mapping. It and `instructions` may be functions of the ToolContext, sync or async.
    `allow` takes a user, and says whether they see and use this agent.
    """

    def __init__(
        self,
        name: str,
        *,
        instructions: str | Callable[[ToolContext], str | Awaitable[str]] = "",
        config: Config | Callable[[ToolContext], Config | Awaitable[Config]] | None = None,
        allow: Callable[[Any], bool | Awaitable[bool]] | None = None,
    ) -> None:
        if not is_id(name):
            raise ImproperlyConfigured(f"Agent {name!r} needs a name of 1 to 128 ASCII letters, digits or _.:-")
        self.name = name
        self.instructions = instructions
        self.config = config or {}
        self.allow = allow
        self.tools: dict[str, Tool] = {}
        self.tool_rules: list[tuple[str, dict[str, Any]]] = []
        self.before_send_hooks: list[Callable[[ToolContext], Any]] = []

    def __repr__(self) -> str:
        return f"<Agent {self.name!r}>"

    @overload
    def tool(self, function: F, /) -> F: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        show: Show = "name",
        requires_approval: ApprovalRule = False,
        enabled: EnabledRule = True,
        timeout: float | None = None,
    ) -> Callable[[F], F]: ...

    def tool(self, function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
        """Offer a function to the model. Its docstring describes it, and its annotations validate its arguments."""

        def register(function: F) -> F:
            tool = Tool.from_function(function, **options)
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise ImproperlyConfigured(f"Agent {self.name!r} already has a tool named {tool.name!r}.")
            return function

        return register if function is None else register(function)

    def configure_tools(
        self,
        pattern: str,
        /,
        *,
        show: Show | None = None,
        requires_approval: ApprovalRule | None = None,
        enabled: EnabledRule | None = None,
        timeout: float | None = None,
    ) -> None:
        """Set options of the MCP, skill and built-in tools whose names match, such as "mcp_crm_*". Later calls win."""
        if show not in (None, *get_args(Show)):
            raise ImproperlyConfigured(f"Tools {pattern!r} have show={show!r}. Use 'name', 'args' or 'all'.")
        if pattern in self.tools:
            raise ImproperlyConfigured(f"Tool {pattern!r} is the agent's own. Give its options to @agent.tool.")
        options = {"show": show, "requires_approval": requires_approval, "enabled": enabled, "timeout": timeout}
        self.tool_rules.append((pattern, {name: value for name, value in options.items() if value is not None}))

    def before_send(self, hook: F) -> F:
        """Call `hook` with the ToolContext before any input is accepted. It may raise `Refused`."""
        self.before_send_hooks.append(hook)
        return hook
