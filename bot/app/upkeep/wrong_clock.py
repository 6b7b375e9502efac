"""Keeps a clock that is, or was, ahead from silencing work or ageing data."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from bot.core.config import times
from bot.core.config.triggers import Reacting, Schedule
from bot.operations.triggers.definitions import next_run, table_of
from storage import clock, triggers
from storage.clock import Gap
from storage.database import StorageError, Store, now
from storage.triggers import Trigger

log = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 2
MINUTE, HOUR = 60_000, 3_600_000


async def follow(store: Store) -> NoReturn:
    """Bring forward the stored times that are too far off, at start and whenever the clock goes back."""
    latest = None
    while True:
        at = now()
        try:
            if latest is None or at < latest:
                await _pull_back(store)
            latest = at
        except StorageError as error:
            log.error("Stored times could not be checked against the clock: %s", error)
        await asyncio.sleep(LOOK_EVERY_SECONDS)


async def _pull_back(store: Store) -> None:
    async with store.transaction() as tx:
        for trigger in await triggers.take_all(tx):
            if (moved := within_reach(trigger, tx.now)) != trigger:
                await triggers.put(tx, moved)
    async with store.transaction() as tx:
        await clock.pull_back(tx)


def within_reach(trigger: Trigger, now: int) -> Trigger:
    """The trigger, with no time further off than it could have been set now."""
    table = table_of(trigger)
    if isinstance(table, Reacting):
        latest = now + int(table.burst_seconds * 1000)
        due_at = trigger.due_at and min(trigger.due_at, latest)
        return replace(trigger, due_at=due_at, burst_ends=min(trigger.burst_ends, latest))
    assert isinstance(table, Schedule)
    if not (coming := times.following(table.when, table.time_zone, now, 2)):
        return trigger
    if not trigger.due_at:  # A single run. If it has not been tried, its time only seemed to have passed.
        return trigger if trigger.last_task or trigger.failure else replace(trigger, due_at=coming[0])
    # After a small step back, the runs that come round again have been made already.
    small = 5 * MINUTE if coming[-1] - coming[0] <= HOUR else 3 * HOUR
    is_too_far = trigger.due_at > (next_run(trigger, now + small) or trigger.due_at)
    return replace(trigger, due_at=coming[0]) if is_too_far else trigger


def surely_older(period: int, now: int, gaps: Sequence[Gap]) -> int:
    """The time before which data is `period` old, even if every long gap was a jump of the clock."""
    cutoff = now - period
    for start, end in reversed(gaps):
        if end > cutoff and end - start > period // 10:
            cutoff -= end - start
    return cutoff
