"""bumblehive's built-in tools. It gives them a folder to start from and confines them to nothing, so we do."""

import asyncio
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bumblehive import ToolManager
from bumblehive.tools import Tool as Builtin
from bumblehive.tools.scope import bind_tool_session, bind_tool_workspace
from django.core.exceptions import ImproperlyConfigured

from ...agents import Tool, ToolContext
from ...bus.loop import PerProcess
from ...exceptions import ToolError
from ...protocol.values import dumps, loads
from ...store.workspaces import get_workspace
from ..toolbox import ReportedFailure
from .arguments import check_arguments

READING = ("read_file", "list_dir", "find_files", "grep", "list_exec_sessions")
WRITING = ("write_file", "edit_file", "apply_patch")
SHELL = ("exec", "write_stdin", "list_exec_sessions")

MAX_EDITED_BYTES = 20_000_000
OUTSIDE = "The path is outside the workspace. Use one that is relative to it."
#: Where we offer less than bumblehive describes.
DESCRIPTIONS = {
    "grep": "Search the workspace's text files for literal text. Regular expressions are not supported.",
    "read_file": "Read a UTF-8 text file of the workspace, with line numbers. Use offset and limit for a long one.",
}


def _register() -> ToolManager:
    manager = ToolManager()
    manager.register_builtin_tools()
    return manager


_manager = PerProcess(_register)


def get_tools(names: Sequence[str], root: str | None) -> list[Tool]:
    known = sorted({*READING, *WRITING, *SHELL})
    if unknown := [name for name in names if name not in known]:
        raise ImproperlyConfigured(f"agent.tool_names has {unknown[0]!r}. The built-in tools are {', '.join(known)}.")
    return [
        Tool(
            name=builtin.name,
            description=DESCRIPTIONS.get(builtin.name, builtin.description),
            parameters=builtin.parameters,
            function=partial(_call, builtin, root),
            bind=partial(check_arguments, builtin.parameters),
            takes_context=True,
            requires_approval=builtin.name not in READING,
            # No folder holds a shell, and approval is no guard: whoever asks for a command also approves it.
            enabled=_is_superuser if builtin.name in SHELL else True,
        )
        for builtin in _manager().get_tools(list(names))
    ]


def _is_superuser(context: ToolContext) -> bool:
    return bool(getattr(context.user, "is_superuser", False))


async def _call(builtin: Builtin, root: str | None, context: ToolContext, /, **arguments: Any) -> Any:
    workspace = get_workspace(context.session, root)
    await asyncio.to_thread(_check, builtin.name, workspace, arguments)
    if builtin.name == "grep":
        # Python matches an expression without releasing the GIL, so a slow one would freeze the whole worker.
        arguments["fixed_strings"] = True
    # Both last as long as this call's task. File tools get no memory of earlier reads, which the model may have lost.
    bind_tool_workspace(workspace)
    bind_tool_session(workspace.name if builtin.name in SHELL else uuid.uuid4().hex)
    result = loads(dumps(await builtin.execute(**arguments)).replace(dumps(str(workspace))[1:-1], "."))
    result.pop("warning", None)  # That an edited file was not read first.
    if "error" in result:
        raise ReportedFailure(dumps(result))
    return result


def _check(name: str, workspace: Path, arguments: dict[str, Any]) -> None:
    target = _inside(workspace, arguments.get("path") or arguments.get("working_dir") or ".")
    for edit in arguments.get("edits", ()):
        _inside(workspace, edit["path"].strip())
    if name == "grep" and any(not file.resolve().is_relative_to(workspace) for file in target.rglob("*")):
        raise ToolError("That folder has a link that leaves the workspace.")
    if name == "read_file" and target.suffix.lower() == ".pdf":
        # It would be parsed inside the worker, under no limit.
        raise ToolError("This tool does not read PDF files.")
    if arguments.get("replace_all") and target.is_file():
        # At worst, since bumblehive also matches loosely.
        matches = target.stat().st_size // max(1, len(arguments["old_text"].strip()))
        if matches * (len(arguments["new_text"]) - len(arguments["old_text"])) > MAX_EDITED_BYTES:
            raise ToolError("That could make the file too large. Replace a longer text, or one match at a time.")


def _inside(workspace: Path, path: str) -> Path:
    resolved = (workspace / path).resolve()
    # bumblehive expands a leading tilde.
    if Path(path).as_posix().startswith("~") or not resolved.is_relative_to(workspace):
        raise ToolError(OUTSIDE)
    return resolved
