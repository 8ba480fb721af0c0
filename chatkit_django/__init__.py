"""Durable, streaming AI agent chat for Django sites."""

from .agents import Agent, ToolContext
from .exceptions import Refused, ToolError

__all__ = ["Agent", "Refused", "ToolContext", "ToolError"]
