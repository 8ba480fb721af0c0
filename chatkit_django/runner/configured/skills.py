"""Skills: listed in the prompt, and read through a tool of their own. bumblehive would use paths and `read_file`."""

import logging
from functools import lru_cache
from pathlib import Path

from bumblehive import BumblehiveConfig
from bumblehive.skills import Skill, SkillsManager

from ...agents import Tool
from ...exceptions import ToolError
from ...protocol.values import clean_text
from ..model import MAX_RESULT_CHARACTERS

logger = logging.getLogger("chatkit_django")

MAX_FILE_BYTES = 2_000_000
#: Room in a result for the line that says where to go on.
NOTE_CHARACTERS = 100

#: A manager reads its skills again when their files change.
_get_manager = lru_cache(maxsize=100)(SkillsManager)


def find(config: BumblehiveConfig) -> list[Skill]:
    manager, names = _get_manager(config.skills_dir), config.agent.skill_names or ()
    loaded = manager.list_skills()
    by_name = {skill.name: skill for skill in loaded.skills}
    problems = {error.path.parent.name: error.message for error in loaded.errors}
    for name in names:
        if name not in by_name:
            logger.error("Skill %s in %s is left out: %s", name, manager.skills_dir, problems.get(name, "not found"))
    return [by_name[name] for name in names if name in by_name]


def describe(skills: list[Skill]) -> str:
    lines = [f"- {skill.name}: {skill.description}" for skill in skills]
    return clean_text("\n".join(["When one of these skills fits the task, call read_skill and follow it.", *lines]))


def get_tool(skills: list[Skill], config: BumblehiveConfig) -> Tool:
    folders = {skill.name: skill.path.parent for skill in skills}
    page = max(1, (config.runtime.max_tool_result_chars or MAX_RESULT_CHARACTERS) - NOTE_CHARACTERS)

    def read_skill(name: str, path: str = "SKILL.md", offset: int = 0) -> str:
        """Read a skill's instructions, or a file that they mention by its path inside the skill."""
        if name not in folders:
            raise ToolError("No such skill.")
        text = _read(folders[name], path)[max(0, offset) :]
        return text if len(text) <= page else f"{text[:page]}\n[For the rest, call again with offset {offset + page}.]"

    return Tool.from_function(read_skill)


def _read(folder: Path, path: str) -> str:
    file = (folder / path).resolve()
    # Not hidden files either, such as a `.env` or a `.git` that came with the skill.
    is_inside = file.is_relative_to(folder) and not any(part[0] == "." for part in file.relative_to(folder).parts)
    if not (is_inside and file.is_file()):
        raise ToolError("The skill has no such file.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ToolError("That file is too large to read.")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ToolError("That file is not UTF-8 text.") from None
