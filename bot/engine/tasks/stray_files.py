"""Removing a deleted message's files from a task's folder."""

import asyncio
from collections.abc import Iterable

from bot.core.workspace import Workspace
from storage import trees
from storage.tasks import Task


async def remove(workspace: Workspace, task: Task, paths: Iterable[str]) -> None:
    """Call it before the commit. Afterwards nothing says whose the files were, so a crash would keep them."""
    folder = workspace.paths.files(task)
    for path in paths:
        await asyncio.to_thread(trees.unlink, folder.parent, f"{folder.name}/{path}")
