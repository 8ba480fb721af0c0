"""Agents and tools as a host defines them. Importable before Django's apps are loaded."""

from .agent import Agent
from .context import ToolContext
from .tool import Tool

__all__ = ["Agent", "Tool", "ToolContext"]
