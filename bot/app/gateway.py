"""An account's life: signing in, listening and sending, and signing off."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn

from adapters.console import account as console
from adapters.descriptor import described
from adapters.errors import BadSetting, PlatformError
from adapters.interface import Account
from bot.core import remote_directory
from bot.core.config.errors import ConfigError
from bot.core.workspace import Workspace
from bot.delivery.host import AccountHost
from bot.delivery.id_lookup import IdLookup, missing_rooms
from bot.delivery.sending.sender import Sender
from bot.surfaces.chat.intake import Intake
from storage.database import StorageError
from storage.retrying import Backoff

log = logging.getLogger(__name__)

FLUSH_SECONDS = 3


class Gateway:
    def __init__(self, workspace: Workspace, platform: str, handle: str) -> None:
        self.host = AccountHost(workspace, platform, handle)
        self._workspace, self._store = workspace, workspace.store
        self._intake: Intake | None = None
        self._why_not_in = "starting"

    @property
    def problem(self) -> str | None:
        return self._intake.problem if self._intake else self._why_not_in

    def stand_by(self, why: str) -> None:
        self._why_not_in = why

    async def run(self, alone: Callable[[], bool]) -> NoReturn:
        """Keep the account connected until cancelled. Raises `ConfigError` if the platform rejects a setting.

        `alone` says whether this process is still the only gateway.
        """
        pauses = Backoff(first=0.25)
        while True:
            self._why_not_in = "signing in"
            try:
                async with AsyncExitStack() as stack:
                    await self._serve(*await self.sign_in(stack), alone, stack)
            except (PlatformError, StorageError) as error:
                self._why_not_in = str(error)
                log.warning("%s is not connected: %s", self.host.name, error)
            finally:
                if self._intake:  # It was connected, so earlier failures no longer count.
                    pauses.reset()
                self._intake = None
                self.host.routes.clear()
            await asyncio.sleep(pauses.after())

    async def _serve(
        self, account: Account, names: IdLookup, alone: Callable[[], bool], stack: AsyncExitStack
    ) -> None:
        host, name, workspace = self.host, self.host.name, self._workspace
        log.log(logging.DEBUG if self.host.platform == "console" else logging.INFO, "%s signed in", name)
        for key, fix in missing_rooms(workspace.config, workspace.identities.ids, host.platform, host.handle):
            log.warning("%s: %s", key, fix)
        names.keep_looking()
        stack.push_async_callback(names.close)
        stack.enter_context(workspace.connections.registered(name, account.directory))
        questions = remote_directory.answering(self._store, name, account.directory, workspace.paths.data)
        stack.push_async_callback(questions.close)
        sender = Sender(self._store, name, account, alone)
        stack.push_async_callback(lambda: sender.close(FLUSH_SECONDS if alone() else 0))
        await sender.start()
        intake = Intake(workspace, self.host, account, sender, names)
        stack.push_async_callback(intake.close)
        await intake.start()
        self._intake = intake
        await account.listener.listen()

    async def sign_in(self, stack: AsyncExitStack) -> tuple[Account, IdLookup]:
        workspace, host, platform = self._workspace, self.host, self.host.platform
        host.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        connect = console.connect if platform == "console" else resolve_name(described(platform).connect)
        try:
            account: Account = await stack.enter_async_context(connect(self.settings(), host))
        except BadSetting as error:
            raise ConfigError((f"agents.{host.handle}.{platform}.{error.key}", str(error))) from None
        names = IdLookup(workspace.config, workspace.identities, platform, host.handle, account.directory)
        await names.find_all()
        await workspace.identities.learn({host.name: account.me.id})
        return account, names

    def settings(self) -> Any:
        """The account's settings, with paths from the config's folder. The console takes the store."""
        if self.host.platform == "console":
            return self._store
        settings = getattr(self._workspace.config.agents[self.host.handle], self.host.platform)
        folder = self._workspace.loaded.folder
        return settings.model_copy(
            update={key: folder / value for key, value in settings if isinstance(value, Path)}
        )
