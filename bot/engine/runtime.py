"""What a process needs to run a workspace's tasks."""

from dataclasses import dataclass

from bot.core.workspace import Workspace
from bot.engine.agents.resources import Resources


@dataclass(slots=True)
class Runtime:
    workspace: Workspace
    resources: Resources
    closing: bool = False
    """Set at a shutdown. No new move starts after that."""
