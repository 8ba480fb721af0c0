from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from ..models import Run, Session
    from ..protocol.shapes import InputInfo


class Output(Protocol):
    """Where a running tool's cards and sources go."""

    def emit(self, kind: str, data: Any, id: str | None) -> None: ...

    def cite(self, source: dict[str, str]) -> str: ...


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """What a tool, or one of an agent's functions, knows of the run that it serves."""

    #: Who sent the run; an AnonymousUser in anonymous chat.
    user: Any
    scope: str
    session: "Session"
    #: Not saved yet while `before_send` hooks run.
    run: "Run"
    input: "InputInfo"
    #: Trusted: what the function named by the CONTEXT setting made of the request.
    context: Any
    #: Untrusted: the request's `context`.
    client_context: Any
    tool_call_id: str | None = None
    output: Output | None = field(default=None, repr=False)

    def emit(self, kind: str, data: Any, id: str | None = None) -> None:
        """Show a `data` part. A later call with the same `id` in this run replaces it."""
        self._get_output().emit(kind, data, id)

    def cite(self, title: str, url: str | None = None, snippet: str | None = None) -> str:
        """Show a source, and return the marker with which the model can refer to it, such as "[1]"."""
        source = {"title": title, "url": url, "snippet": snippet}
        return self._get_output().cite({key: value for key, value in source.items() if value is not None})

    def _get_output(self) -> Output:
        if self.output is None:
            raise RuntimeError("emit() and cite() work only inside a running tool.")
        return self.output
