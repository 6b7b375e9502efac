"""An account's life: signing in, listening and sending, and signing off."""

import asyncio
import importlib
import logging
from contextlib import AsyncExitStack
from itertools import count

from adapters.errors import BadSetting, PlatformError
from adapters.interface import Account
from bot.config.errors import ConfigError
from bot.gateway.host import AccountHost
from bot.gateway.sender import Sender
from bot.intake.intake import Intake
from bot.lanes import backoff
from bot.triggers import checks as triggers
from bot.workspace import Workspace

log = logging.getLogger(__name__)

FLUSH_SECONDS = 3


class Gateway:
    def __init__(self, workspace: Workspace, platform: str, handle: str) -> None:
        self.host = AccountHost(workspace, platform, handle)
        self._workspace, self._agent = workspace, workspace.config.agents[handle]
        self._account: Account | None = None
        self._why_not_in = "signing in"

    @property
    def problem(self) -> str | None:
        return self._account.listener.problem if self._account else self._why_not_in

    async def run(self) -> None:
        """Until cancelled. Raises `ConfigError` for a setting that the platform rejects at sign-in."""
        name, store = self.host.name, self._workspace.store
        async with AsyncExitStack() as stack:
            for failures in count():
                try:
                    account = await self.sign_in(stack)
                    break
                except PlatformError as error:
                    await stack.aclose()
                    self._why_not_in = f"cannot sign in: {error}"
                    log.warning("%s %s", name, self._why_not_in)
                    await asyncio.sleep(backoff(failures))
            log.info("%s signed in", name)
            self._workspace.signed_in(name, account.directory)
            sender = Sender(store, name, account)
            stack.push_async_callback(sender.close, FLUSH_SECONDS)
            await sender.start()
            intake = Intake(self._workspace, self.host, account, sender)
            stack.push_async_callback(intake.close)
            await intake.start()
            self._account = account
            await account.listener.listen()

    async def sign_in(self, stack: AsyncExitStack) -> Account:
        host, platform = self.host, self.host.platform
        host.folder.mkdir(parents=True, exist_ok=True)
        # Each platform's library is slow to import, so only those in use are.
        connect = importlib.import_module(f"adapters.{platform}.account").connect
        # The console's chat has no settings, and lives in the workspace's own database.
        settings = self._workspace.store if platform == "console" else getattr(self._agent, platform)
        try:
            account: Account = await stack.enter_async_context(connect(settings, host))
        except BadSetting as error:
            raise ConfigError((f"agents.{host.handle}.{platform}.{error.key}", str(error))) from None
        config = self._workspace.config
        ids = {host.name: account.me.id}
        for name, reference in config.references(platform).items():
            if person := await account.directory.person(reference):
                ids[f"{platform} {reference}"] = person.id
            else:
                log.warning("people.%s.%s: there is no such account as %s", name, platform, reference)
        for key, entry in config.rooms_named(host.handle) + triggers.rooms_named(config, host.handle):
            on, _, reference = entry.partition(":")
            if on == platform and (room := await account.directory.room(reference)):
                ids[f"room {entry}"] = room
            elif on == platform:
                fix = f"{host.handle} is in no room {reference}; invite it there first, or correct the name"
                raise ConfigError((key, fix))
        await self._workspace.learn_ids(ids)
        return account
