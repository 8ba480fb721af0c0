"""For testing a host's agents with no network, Redis or worker. The pytest fixtures are in `plugin`."""

from .model import ScriptedModel, Step, call, script

__all__ = ["ScriptedModel", "Step", "call", "script"]
