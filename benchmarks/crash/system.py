"""The system under test, and how to hurt it."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from random import Random
from typing import Any, Protocol

from tests.bots import COMMAND, Process


class System(Protocol):
    """Its config file must be in the folder that it was opened on, for that is where tools run."""

    @property
    def log(self) -> str: ...

    def configure(self, *tables: dict[str, Any]) -> None: ...

    async def launch(self) -> None:
        """Start whatever is not running, and do not wait for it."""

    async def health(self) -> tuple[int | None, str]:
        """The answer of `/healthz`, or None while nothing listens."""

    async def hurt(self, random: Random) -> None:
        """One kill."""


Opener = Callable[[Path], AbstractAsyncContextManager[System]]
"""Gives a system with no data and nothing launched, and ends all of its processes afterwards."""


class OneProcess(Process):
    async def hurt(self, random: Random) -> None:
        self.check_alive()
        await self.kill()


@asynccontextmanager
async def one_process(folder: Path, command: tuple[str, ...] = (COMMAND,)) -> AsyncIterator[OneProcess]:
    bot = OneProcess(folder)
    bot.command = command
    try:
        yield bot
    finally:
        await bot.kill()
