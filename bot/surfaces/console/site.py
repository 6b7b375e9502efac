"""What one workspace's console keeps in memory between requests."""

import asyncio
from dataclasses import dataclass, field

from aiohttp import web
from cachetools import TTLCache

from bot.core.config.schema import Config
from bot.engine.runtime import Runtime
from storage import credentials, signals

DEMO = "(demo)"
"""The workspace of `threadwork demo`. No config file can give this name."""
VOUCHED_FOR = 60
"""Seconds for which a platform's word that someone is a member is believed."""


@dataclass(eq=False)
class Watcher:
    """One open page."""

    identity: str
    key: str
    """The task or room that it shows."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    concerned: bool = True
    """Whether its own task or room has changed, and not just some other task."""


def cookie_name(config: Config) -> str:
    """A name of this workspace's own, since browsers share a host's cookies among its ports."""
    return f"threadwork-{credentials.digest(f'{config.workspace} {config.server.address}')[:12]}"


class Site:
    def __init__(self, runtime: Runtime) -> None:
        workspace, config = runtime.workspace, runtime.workspace.config
        self.workspace, self.resources, self.cookie = workspace, runtime.resources, cookie_name(config)
        self.in_demo = config.workspace == DEMO
        self.watchers: list[Watcher] = []
        self.vouched = TTLCache[str, bool](10_000, VOUCHED_FOR)
        """By identity: whether their platform lately said that they are a member."""
        self.answers: dict[str, asyncio.Future[web.StreamResponse]] = {}
        """To the forms that came lately, by their keys."""
        self.drawing = asyncio.Semaphore(2)
        workspace.store.listen(signals.TASK_CHANGED, self._task_changed)
        workspace.store.listen(signals.CONSOLE_ROOM, self._changed)

    def dismiss(self, watchers: list[Watcher]) -> None:
        self.watchers = [watcher for watcher in self.watchers if watcher not in watchers]
        for watcher in watchers:
            watcher.woken.set()

    async def close(self, _: object) -> None:
        self.dismiss(self.watchers)

    def _task_changed(self, id: str) -> None:
        self._changed(id)
        for watcher in self.watchers:
            watcher.woken.set()

    def _changed(self, key: str) -> None:
        for watcher in self.watchers:
            if watcher.key == key:
                watcher.concerned = True
                watcher.woken.set()
