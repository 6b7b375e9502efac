"""Puts the parts together, runs them, and takes them down in order."""

import asyncio
import logging
from contextlib import AsyncExitStack
from functools import partial
from typing import Literal, NoReturn

from bot.app import grant_changes, trigger_clock
from bot.app.data_lock import alone_in
from bot.app.gateway import Gateway
from bot.app.server import serving
from bot.app.upkeep import housekeeping
from bot.app.upkeep.health import keeping_spare_space
from bot.core.config.errors import ConfigError, check_network, extra_needed
from bot.core.config.load import Loaded
from bot.core.workspace import opened
from bot.engine.agents.resources import Resources
from bot.engine.run.advance import advance
from bot.engine.run.driver import Driver
from bot.engine.runtime import Runtime
from bot.operations.tools.catalogue import own_tools
from storage.database import StorageError

log = logging.getLogger(__name__)

Role = Literal["all", "gateway", "worker"]

GRACE_SECONDS = 20
"""For a call that must not be cut short to end after a request to shut down."""
GATEWAY_LOCK = "gateway"


async def serve(loaded: Loaded, stop: asyncio.Event, role: Role = "all") -> None:
    config = loaded.config
    if role != "all" and not config.temporal:
        raise ConfigError(("temporal", f"--role {role} needs this table; add it, or leave --role out"))
    check_network()
    async with AsyncExitStack() as stack:
        if not config.temporal:
            stack.enter_context(alone_in(loaded.data_dir))
        workspace = await stack.enter_async_context(opened(loaded, as_the_bot=True))
        if workspace.store.dialect == "sqlite":
            await stack.enter_async_context(keeping_spare_space(workspace.paths.data))
        runtime = Runtime(workspace, Resources(loaded, own_tools))
        housekeeping.follow_deletions(workspace.store)
        agents = config.agents.items() if role != "worker" else ()
        accounts = [(on, handle) for handle, agent in agents for on in (*agent.platforms, "console")]
        gateways = [Gateway(workspace, platform, handle) for platform, handle in accounts]
        if role != "worker":
            await stack.enter_async_context(serving(runtime, gateways))
        for key, problem in await runtime.resources.start(workspace.store, stack):
            log.warning("%s: %s", key, problem)
        await grant_changes.audit_changes(workspace.store, workspace.config)

        parts: list[asyncio.Task[object]] = []
        stack.push_async_callback(_cancel, parts)
        if driver := await _driver(runtime, role, stack):
            parts.append(asyncio.create_task(_lead(runtime, driver, gateways)))
        else:  # Only now, so that a worker which answers is one that takes tasks.
            await stack.enter_async_context(serving(runtime, gateways))
        log.info("The console is at %s. `threadwork login` prints a link to it", config.server.address)
        parts.append(asyncio.create_task(stop.wait()))
        try:
            await _first_to_end(parts)
            log.info("Shutting down")
        finally:
            runtime.closing = True


async def _lead(runtime: Runtime, driver: Driver, gateways: list[Gateway]) -> NoReturn:
    """Hold the accounts and keep time, or stand by while another process does."""
    workspace = runtime.workspace
    while True:
        for gateway in gateways:
            gateway.stand_by("standing by, while another gateway is in charge")
        try:
            async with workspace.store.connection.alone(GATEWAY_LOCK) as alone:
                duties = [driver.run(), trigger_clock.run(runtime), housekeeping.run(workspace)]
                if workspace.config.forges:
                    from bot.app.forge_polling import ForgePolling

                    duties.append(ForgePolling(workspace).run())
                accounts = (gateway.run(alone) for gateway in gateways)
                parts: list[asyncio.Task[object]] = [asyncio.create_task(it) for it in (*duties, *accounts)]
                try:
                    await _first_to_end(parts)
                finally:
                    await _cancel(parts)
        except StorageError as error:
            log.warning("%s Trying again.", error)
            for gateway in gateways:
                gateway.stand_by(str(error))
            await asyncio.sleep(1)


async def _driver(runtime: Runtime, role: Role, stack: AsyncExitStack) -> Driver | None:
    """Make the driver that wakes tasks. A worker has none, since Temporal hands it its tasks."""
    work = partial(advance, runtime)
    workspace = runtime.workspace
    if workspace.config.temporal:
        with extra_needed("temporal", "temporal"):
            from bot.engine.run.temporal import Temporal
        temporal = await Temporal.connect(workspace)
        work = partial(temporal.wake)
        if role != "gateway":
            await stack.enter_async_context(temporal.working(runtime, GRACE_SECONDS))
        if role == "worker":
            return None
    driver = Driver(workspace, work)
    stack.push_async_callback(driver.close, GRACE_SECONDS)
    return driver


async def _first_to_end(parts: list[asyncio.Task[object]]) -> None:
    for part in (await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED))[0]:
        part.result()


async def _cancel(parts: list[asyncio.Task[object]]) -> None:
    for part in parts:
        part.cancel()
    await asyncio.gather(*parts, return_exceptions=True)
