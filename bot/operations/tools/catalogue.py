"""Every tool that comes with Threadwork."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bot.core.config.schema import Config
from bot.operations.tools import personal, searching, tasks, triggers
from bot.operations.tools.waiting import wait_tool
from skills import builtin, web
from skills.shell import shell_tool
from skills.tool import Tool

if TYPE_CHECKING:
    from skills.forge.client import Forge

CHAT_ONLY = {"ask_person", "tag_person", "attach_file", "my_tasks", "wait"}
"""A child task has no thread to use these in."""
DELEGATING = {"delegate", "plan"}
SEE_OTHER_TASKS = {"search_tasks", "my_tasks", "amend_task", *DELEGATING}
"""An external agent's token is for one task alone. A child could read other tasks for it."""


def own_tools(config: Config, handle: str, forges: Sequence["Forge"], child: bool = False) -> Iterator[Tool]:
    """Those that an agent could use in a task, or with `child` in a subtask."""
    for tool in _all_tools(config, forges):
        barred = config.agents[handle].token and tool.name in SEE_OTHER_TASKS
        idle = tool.name == "search_docs" and not config.agents[handle].knowledge
        if not (barred or idle or (child and (tool.personal or tool.name in CHAT_ONLY))):
            yield tool


def _all_tools(config: Config, forges: Sequence["Forge"]) -> Iterator[Tool]:
    yield from builtin.TOOLS
    yield wait_tool(tuple(forges))
    yield from (searching.search_chat, searching.search_docs)
    yield from web.tools(config.web)
    yield shell_tool(config.shell)
    if forges:
        from skills.forge.tools import tools

        yield from tools(forges, config.shell)
    yield from personal.TOOLS
    yield from triggers.TOOLS
    yield from (tool for tool in tasks.TOOLS if tool.name != "handoff" or len(config.agents) > 1)
