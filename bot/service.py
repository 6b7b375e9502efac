"""Puts the parts together, runs them, and takes them down in order."""

import asyncio
import fcntl
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

from adapters.console import READY
from bot.agents import grants
from bot.agents.equipment import Equipment
from bot.config.errors import ConfigError
from bot.config.load import Loaded
from bot.gateway.gateway import Gateway
from bot.run.driver import Driver
from bot.server import serving
from bot.triggers import clock
from bot.workspace import opened

log = logging.getLogger(__name__)

GRACE_SECONDS = 20
"""For a call that must not be cut short to end after a request to shut down."""


async def serve(loaded: Loaded, stop: asyncio.Event) -> None:
    async with AsyncExitStack() as stack:
        stack.enter_context(_alone_in(loaded.data_dir))
        workspace = await stack.enter_async_context(opened(loaded, as_the_bot=True))
        agents = loaded.config.agents.items()
        gateways = [
            Gateway(workspace, on, handle)
            for handle, agent in agents
            for on in (*agent.platforms, *["console"] * READY)
        ]
        await stack.enter_async_context(serving(workspace, gateways))
        workspace.equipment = Equipment(loaded)
        for key, problem in await workspace.equipment.start(workspace.store, stack):
            log.warning("%s: %s", key, problem)
        await grants.audit_changes(workspace)
        driver = Driver(workspace)
        parts = [
            asyncio.create_task(part)
            for part in (stop.wait(), driver.run(), clock.run(workspace), *(g.run() for g in gateways))
        ]
        try:
            ended, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
            for part in ended:
                part.result()
            log.info("Shutting down")
        finally:
            workspace.closing = True
            await driver.close(GRACE_SECONDS)
            for part in parts:
                part.cancel()
            await asyncio.gather(*parts, return_exceptions=True)


@contextmanager
def _alone_in(data_dir: Path) -> Iterator[None]:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / "lock").open("w")
    except OSError as error:
        raise ConfigError(("data_dir", f"{data_dir} cannot be written: {error.strerror}")) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(
                ("data_dir", f"another Threadwork is using {data_dir}; stop it first")
            ) from None
        yield
