"""Removing a deleted message's files from a task's folder."""

import asyncio
from collections.abc import Iterable

from bot.core.workspace import Workspace
from storage import trees
from storage.tasks import Task


async def remove(workspace: Workspace, task: Task, paths: Iterable[str]) -> None:
    """Remove the files before the commit, since after it nothing would say whose they were."""
    folder = workspace.paths.files(task)
    for path in paths:
        await asyncio.to_thread(trees.unlink, folder.parent, f"{folder.name}/{path}")
