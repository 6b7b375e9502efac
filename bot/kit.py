"""What an agent brings to one task."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.config.schema import Agent
from bot.models.calling import Caller
from bot.models.transcript import system_prompt
from bot.workspace import Workspace
from gate.policy import Policy
from skills.tool import Tool
from storage.journal import Journal


@dataclass(frozen=True)
class Kit:
    handle: str
    settings: Agent
    caller: Caller
    system: str
    tools: Mapping[str, Tool]
    policy: Policy

    @classmethod
    async def of(cls, workspace: Workspace, journal: Journal) -> "Kit":
        handle = journal.task.agent
        settings = workspace.config.agents[handle]
        return cls(
            handle,
            settings,
            workspace.callers[settings.model],
            system_prompt(handle, settings.description, settings.instructions),
            workspace.tools[handle],
            Policy(settings.ask, settings.two_approvals),
        )
