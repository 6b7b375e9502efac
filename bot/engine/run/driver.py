"""Decides when tasks are advanced. Safety does not depend on it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

from bot.core.lanes import Lanes
from bot.core.workspace import Workspace
from storage import signals, tasks
from storage.database import StorageError, now
from storage.retrying import nap

log = logging.getLogger(__name__)

LONGEST_NAP = 60_000
"""So that a jump of the clock delays a task by no more."""


class Driver:
    """Hands each task that wakes to `work`, which advances it or has Temporal do so."""

    def __init__(self, workspace: Workspace, work: Callable[[str, asyncio.Event], Awaitable[None]]) -> None:
        self._store = workspace.store
        self._lanes = Lanes("A task", work)
        self._alarm, self._alarm_at = asyncio.Event(), 0

    async def run(self) -> NoReturn:
        self._store.listen(signals.TASK_DUE, self._lanes.poke, if_missed=lambda key: self._alarm.set())
        self._store.listen(signals.ALARM, self._set_alarm)
        while True:
            self._alarm.clear()
            self._alarm_at = now() + LONGEST_NAP
            try:
                async with self._store.reading() as tx:
                    due, later = await tasks.due(tx)
            except StorageError as error:
                log.error("%s", error)
                due, later = [], now() + 1000
            for task in due:
                if task not in self._lanes:
                    self._lanes.poke(task)
            self._alarm_at = min(later or self._alarm_at, self._alarm_at)
            await nap(self._alarm, (self._alarm_at - now() + 1) / 1000)

    async def close(self, grace: float) -> None:
        await self._lanes.close(grace)

    def _set_alarm(self, at: str) -> None:
        if int(at) < self._alarm_at:
            self._alarm.set()
