"""The way to ask each account's platform something, from whichever process."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from bot.core.config.load import Loaded
from storage.database import Store

if TYPE_CHECKING:
    from adapters.interface import Directory


class Connections:
    def __init__(self, loaded: Loaded, store: Store, *, signs_in: bool) -> None:
        self._config, self._data, self._store = loaded.config, loaded.data_dir, store
        self.signs_in = signs_in
        """False in a command, which the operator runs."""
        self._directories: dict[str, Directory] = {}
        self._signed_in = asyncio.Event()

    def get(self, account: str) -> "Directory | None":
        """The account's directory, or None while it is not signed in."""
        platform, _, handle = account.partition("/")
        exists = (agent := self._config.agents.get(handle)) and platform in ("console", *agent.platforms)
        if account in self._directories or not (self._config.temporal and exists):
            return self._directories.get(account)
        from bot.core.remote_directory import RemoteDirectory

        return cast("Directory", RemoteDirectory(self._store, account, self._data))

    async def wait_for(self, account: str) -> "Directory":
        while not (directory := self.get(account)):
            await self._signed_in.wait()
        return directory

    @contextmanager
    def registered(self, account: str, directory: "Directory") -> Iterator[None]:
        """Offer an account's directory for as long as this process is its gateway."""
        self._directories[account] = directory
        self._signed_in.set()
        self._signed_in = asyncio.Event()
        try:
            yield
        finally:
            del self._directories[account]
