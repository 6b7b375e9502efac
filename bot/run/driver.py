"""Decides when tasks are advanced, in this process. Safety does not depend on it."""

import asyncio
from typing import NoReturn

from bot.lanes import Lanes, nap
from bot.run.advance import advance
from bot.workspace import Workspace
from storage import tasks
from storage.database import now

LONGEST_NAP = 60
"""So that a jump of the clock, or a signal lost between processes, delays a task by no more."""


class Driver:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lanes = Lanes("A task", self._advance)
        self._alarm, self._alarm_at = asyncio.Event(), 0

    async def run(self) -> NoReturn:
        store = self._workspace.store
        store.listeners["tasks"] = self._lanes.poke
        while True:
            self._alarm.clear()
            async with store.reading() as tx:
                due, later = await tasks.due(tx)
            for task in due:
                if task.agent in self._workspace.config.agents:
                    self._lanes.poke(task.id)
            self._alarm_at = min(later or tx.now + LONGEST_NAP * 1000, tx.now + LONGEST_NAP * 1000)
            await nap(self._alarm, (self._alarm_at - now() + 1) / 1000)

    async def close(self, grace: float) -> None:
        await self._lanes.close(grace)

    async def _advance(self, task: str, poked: asyncio.Event) -> None:
        wake_at = await advance(self._workspace, task, poked)
        if wake_at and (wake_at < self._alarm_at or self._alarm_at <= now()):
            self._alarm.set()
