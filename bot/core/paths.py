"""Where a task's things are: its files on disk, its page in the console and its posts in the outbox."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from storage import trees
from storage.steps import Step
from storage.tasks import Task


@dataclass(frozen=True, slots=True)
class Paths:
    data: Path
    public_url: str | None
    restores: tuple[int, ...]
    """When the database was restored from a backup, earliest first."""

    def files(self, task: Task) -> Path:
        """A task's folder, which its children share."""
        return self.data / "tasks" / task.home

    def page(self, task: Task) -> str:
        """A task's address in the console. It is empty unless people can reach that."""
        return f"{self.public_url}/tasks/{task.id}" if self.public_url else ""

    def post(self, task: Task, step: Step) -> str:
        """The key of a step's post. A restore reuses step numbers, whose earlier posts are still in chat."""
        restored = [at for at in self.restores if at <= step.at]
        return f"{task.id}.{step.seq}" + (f"-{restored[-1]:x}" if restored else "")

    async def remove_files(self, task: Task, paths: Iterable[str]) -> None:
        """Remove a deleted message's files, before the commit after which nothing says whose they were."""
        for path in paths:
            await asyncio.to_thread(trees.unlink, self.data / "tasks", f"{task.home}/{path}")
