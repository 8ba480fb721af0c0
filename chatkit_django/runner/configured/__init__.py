"""The tools that an agent's bumblehive config asks for. Each is a `Tool`, which the toolbox executes like any other."""

import asyncio
import logging
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from bumblehive import BumblehiveConfig

from ...agents import Agent, Tool
from ...store import threads
from ..host import host_loop
from . import builtins, mcp, skills

logger = logging.getLogger("chatkit_django")


class Equipment(NamedTuple):
    tools: dict[str, Tool]
    #: To add to the system prompt.
    instructions: str = ""


async def equip(agent: Agent, config: BumblehiveConfig) -> Equipment:
    names = config.agent.tool_names
    if not (config.mcp_servers or config.agent.skill_names or names or agent.tool_rules):
        return Equipment(agent.tools)
    found, instructions = [], ""
    if wanted := [name for name in names or () if name not in agent.tools and not name.startswith("mcp_")]:
        found += await threads.hooks.run(builtins.get_tools, wanted, config.runtime.workspace)
    if config.agent.skill_names and (listed := await threads.hooks.run(skills.find, config)):
        found.append(skills.get_tool(listed, config))
        instructions = skills.describe(listed)
    if config.mcp_servers:
        offered = await asyncio.wrap_future(host_loop().run(mcp.get_tools(config.mcp_servers)))
        found += [tool for tool in offered if names is None or any(fnmatchcase(tool.name, each) for each in names)]
    return Equipment(_apply_rules(agent, found), instructions)


def _apply_rules(agent: Agent, found: list[Tool]) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for tool in found:
        if tool.name in agent.tools or tools.setdefault(tool.name, tool) is not tool:
            _warn_once(f"Agent {agent.name} has two tools named {tool.name}, and offers only the first.")
    for pattern, options in agent.tool_rules:
        matches = [name for name in tools if fnmatchcase(name, pattern)]
        if not matches:
            _warn_once(f"No tool of agent {agent.name} matches configure_tools({pattern!r}). It has {list(tools)}.")
        tools |= {name: replace(tools[name], **options) for name in matches}
    return agent.tools | tools


@lru_cache(maxsize=1000)
def _warn_once(message: str) -> None:
    logger.warning(message)
