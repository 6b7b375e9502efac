"""Wakes triggers when they are due, and has stored webhooks read. Safety does not depend on it."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

from bot.core.lanes import Lanes
from bot.core.workspace import Workspace
from bot.engine.runtime import Runtime
from bot.operations.triggers import definitions, firing
from bot.surfaces.webhooks import deliveries
from storage import inbox, signals, triggers
from storage.retrying import nap

LONGEST_NAP = 60
"""So that a jump of the clock, or a signal lost between processes, delays a run by no more."""


async def run(runtime: Runtime) -> None:
    workspace, store, alarm = runtime.workspace, runtime.workspace.store, asyncio.Event()
    await definitions.load_configured(workspace)
    async with AsyncExitStack() as stack:
        due = Lanes("A trigger", partial(_fire, workspace))
        hooks = Lanes("A webhook", partial(deliveries.work, workspace, runtime.resources.forges))
        stack.push_async_callback(due.close)
        stack.push_async_callback(hooks.close)
        store.listen(signals.TRIGGERS, lambda _: alarm.set())
        store.listen(signals.INBOX.of(deliveries.INBOX), hooks.poke)
        async with store.transaction() as tx:
            await inbox.resume(tx, deliveries.INBOX)
        while True:
            alarm.clear()
            async with store.reading() as tx:
                upcoming = await triggers.upcoming(tx, LONGEST_NAP * 1000)
            for id in (id for id, at in upcoming if at <= tx.now):
                due.poke(id)
            waits = ((at - tx.now + 1) / 1000 for _, at in upcoming if at > tx.now)
            await nap(alarm, next(waits, LONGEST_NAP))


async def _fire(workspace: Workspace, id: str, poked: asyncio.Event) -> None:
    async with workspace.store.reading() as tx:
        found = await triggers.get(tx, id)
    if found:
        await firing.signed_in(workspace, found)
        why = await firing.obstacle(workspace, found)
        async with workspace.store.transaction() as tx:
            await firing.if_due(tx, workspace, id, why)
