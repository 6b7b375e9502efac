"""Decides when to look at the checks that tasks wait for, and at the pull requests that they follow."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack

from bot.core.lanes import Lanes
from bot.core.workspace import Workspace
from bot.operations.triggers import following
from skills.forge.awaiting import Awaited
from skills.forge.client import Forge
from skills.tool import ToolError
from storage import followed_pulls, signals, waits
from storage.database import StorageError
from storage.followed_pulls import Pull
from storage.retrying import Throttled, nap

log = logging.getLogger(__name__)

Subject = Awaited | Pull

AT_ONCE = 4
SHORTEST_PAUSE, SHORTEST_WITH_WEBHOOKS, LONGEST_PAUSE = 2, 60, 300
AFTER_A_FAILURE = 15
IDLE_NAP = 60


def pause(quiet_seconds: float, *, webhooks: bool) -> float:
    """Give the seconds between two looks: a tenth of the time for which nothing has happened."""
    return min(LONGEST_PAUSE, max(SHORTEST_WITH_WEBHOOKS if webhooks else SHORTEST_PAUSE, quiet_seconds / 10))


class ForgePolling:
    """Only the pace is kept in memory. After a start, everything is looked at once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._forges = {
            name: Forge(name, settings, conditional=True)
            for name, settings in workspace.config.forges.items()
        }
        self._subjects: dict[str, Subject] = {}
        self._looked_at: dict[Subject, float] = {}
        self._alarm, self._turns = asyncio.Event(), asyncio.Semaphore(AT_ONCE)

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            for forge in self._forges.values():
                stack.push_async_callback(forge.close)
            lanes = Lanes("A look at a forge", self._look)
            stack.push_async_callback(lanes.close)
            self._workspace.store.listen(signals.AWAITED, lambda _: self._alarm.set())
            self._workspace.store.listen(signals.REPO_CHANGED, self._hurry)
            while True:
                self._alarm.clear()
                try:
                    count = await self._start_due(lanes)
                except StorageError as error:
                    log.error("%s", error)
                    count = 1
                # Each round reads them all, so with very many the rounds are fewer.
                await nap(self._alarm, min(IDLE_NAP, 1 + count / 100) if count else IDLE_NAP)

    async def _start_due(self, lanes: Lanes) -> int:
        """Start the looks that are due, and count all subjects. A pull request waits while its task works."""
        async with self._workspace.store.reading() as tx:
            pulls, events = await followed_pulls.resting_since(tx), await waits.awaited_since(tx)
        since: dict[Subject, int] = {pull: at for pull, at in pulls.items() if at}
        since |= {awaited: at for event, at in events.items() if (awaited := Awaited.named(event))}
        self._subjects = {repr(subject): subject for subject in since}
        self._looked_at = {subject: at for subject, at in self._looked_at.items() if subject in since}
        for key, subject in self._subjects.items():
            forge, last = self._forges.get(subject.forge), self._looked_at.get(subject)
            webhooks = bool(forge and forge.settings.webhook_secret)
            if not last or time.monotonic() - last >= pause(
                (tx.now - since[subject]) / 1000, webhooks=webhooks
            ):
                self._looked_at[subject] = time.monotonic()
                lanes.poke(key)
        return len(pulls) + len(events)

    def _hurry(self, place: str) -> None:
        """A webhook has come for `place`, which is a forge's name and a repository's."""
        for subject in [it for it in self._looked_at if f"{it.forge} {it.repo}" == place]:
            del self._looked_at[subject]
            self._alarm.set()

    async def _look(self, key: str, poked: asyncio.Event) -> None:
        async with self._turns:
            if not (subject := self._subjects.get(key)):
                return
            try:
                if isinstance(subject, Pull):
                    await following.look_at_pull(self._workspace, self._forges, subject)
                else:
                    await following.look_at_checks(self._workspace, self._forges, subject)
            except ToolError as error:
                log.warning("Could not look at %s: %s", subject, error)
                asked = error.retry_after if isinstance(error, Throttled) else 0
                self._looked_at[subject] = time.monotonic() + max(asked, AFTER_A_FAILURE)
                poked.clear()
