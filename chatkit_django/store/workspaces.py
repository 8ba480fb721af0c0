"""The folder in which a session's built-in tools work."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from django.conf import settings

from ..agents.registry import get_agents
from ..models import Session


def get_workspace(session: Session, root: str | Path | None) -> Path:
    """Return a session's folder under its agent's `runtime.workspace`, without making it."""
    folder = Path(root) if root else Path(getattr(settings, "BASE_DIR", "."), "chatkit-workspaces")
    # Keys alone repeat when a database is replaced, or two sites share the folder.
    name = hashlib.sha256(f"{session.pk} {session.scope} {session.created_at.timestamp()}".encode()).hexdigest()
    return folder.expanduser().resolve() / name[:32]


def remove_workspace(session: Session) -> None:
    agent = get_agents().get(session.agent)
    # A function gives its config only to a run.
    config = agent.config if agent and isinstance(agent.config, Mapping) else {}
    shutil.rmtree(get_workspace(session, (config.get("runtime") or {}).get("workspace")), ignore_errors=True)
