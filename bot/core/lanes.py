"""Work that goes one piece at a time for each key, and side by side across keys."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from adapters.errors import Unavailable
from storage.database import StorageError
from storage.retrying import Backoff, nap

log = logging.getLogger(__name__)


class Lanes:
    """Runs `work(key, poked)` for each key that is poked, and again if it fails or is poked meanwhile.

    A lane with nothing to do holds no coroutine.
    """

    def __init__(self, name: str, work: Callable[[str, asyncio.Event], Awaitable[None]]) -> None:
        self._name, self._work = name, work
        self._lanes: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._closed = asyncio.Event()

    def __contains__(self, key: str) -> bool:
        return key in self._lanes

    def poke(self, key: str) -> None:
        if key in self._lanes:
            self._lanes[key][1].set()
        elif not self._closed.is_set():
            poked = asyncio.Event()
            self._lanes[key] = asyncio.create_task(self._run(key, poked)), poked

    async def close(self, grace: float = 0) -> None:
        """Give the open lanes `grace` seconds to end, and cancel those that have not."""
        self._closed.set()
        for _, poked in self._lanes.values():
            poked.set()
        if running := [task for task, _ in self._lanes.values()]:
            await asyncio.wait(running, timeout=grace)
            for task in running:
                task.cancel()
            await asyncio.wait(running)

    async def _run(self, key: str, poked: asyncio.Event) -> None:
        pauses = Backoff()
        try:
            while True:
                poked.clear()
                try:
                    await self._work(key, poked)
                except Exception as error:
                    pause = pauses.after(error)
                    trace = not isinstance(error, Unavailable | StorageError)
                    log.warning("%s: %s; trying again in %.1f s", self._name, error, pause, exc_info=trace)
                    await nap(self._closed, pause)
                    if self._closed.is_set():
                        return
                    continue
                if self._closed.is_set() or not poked.is_set():
                    return
                pauses.reset()
        finally:
            del self._lanes[key]
