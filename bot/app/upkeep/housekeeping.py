"""What the running bot does about its own data: keeping it private, and for no longer than `[retention]`."""

import asyncio
import logging
import stat

from bot.app.upkeep import deleting, wrong_clock
from bot.core.workspace import Workspace
from storage import clock, signals, tasks
from storage.database import StorageError

log = logging.getLogger(__name__)

A_DAY = 24 * 60 * 60 * 1000
EVERY_SECONDS = 3600
BREATH_SECONDS = 0.05
"""Between two deletions, so that people's tasks get the database first."""


def follow_deletions(workspace: Workspace) -> None:
    """Drop this process's copies of records whenever any process deletes from them."""
    store = workspace.store
    store.listen(signals.STEPS_REWRITTEN, lambda key: store.records.clear())
    store.if_missed(signals.STEPS_REWRITTEN, lambda key: store.records.clear())


async def run(workspace: Workspace) -> None:
    _make_private(workspace)
    async with asyncio.TaskGroup() as duties:
        duties.create_task(wrong_clock.follow(workspace.store))
        duties.create_task(_expire_each_hour(workspace))


async def _expire_each_hour(workspace: Workspace) -> None:
    while True:
        try:
            await expire(workspace)
        except (StorageError, OSError) as error:
            log.error("Old data could not be deleted: %s", error)
        await asyncio.sleep(EVERY_SECONDS)


async def expire(workspace: Workspace) -> None:
    await _apply_retention(workspace)
    await deleting.finish(workspace)


async def _apply_retention(workspace: Workspace) -> None:
    retention, store = workspace.config.retention, workspace.store
    async with store.transaction() as tx:
        now, gaps = tx.now, await clock.gaps(tx)
    if retention.audit_days:
        async with store.transaction() as tx:
            sql = "DELETE FROM audit WHERE workspace = :workspace AND at < :cutoff"
            await tx.run(sql, cutoff=wrong_clock.surely_older(retention.audit_days * A_DAY, now, gaps))
    if not retention.task_days:
        return
    cutoff, after, count = wrong_clock.surely_older(retention.task_days * A_DAY, now, gaps), "", 0
    async with store.transaction() as tx:
        await tx.run(
            """DELETE FROM outbox
               WHERE workspace = :workspace AND task IS NULL AND pending = 0 AND created_at < :cutoff""",
            cutoff=cutoff,
        )
    while True:
        async with store.reading() as tx:
            condition = "parent IS NULL AND updated_at < :cutoff AND id > :after ORDER BY id LIMIT 100"
            old = await tasks.select(tx, condition, cutoff=cutoff, after=after)
        if not old:
            break
        for task in old:
            count += await deleting.remove(workspace, task, unless_after=cutoff)
            await asyncio.sleep(BREATH_SECONDS)
        after = old[-1].id
    if count:
        log.info("Deleted %d tasks that were older than retention.task_days", count)


def _make_private(workspace: Workspace) -> None:
    """A folder made by hand, or by a container engine, is usually open to all."""
    folder = workspace.paths.data
    try:
        if (mode := stat.S_IMODE(folder.stat().st_mode)) & 0o077:
            folder.chmod(mode & ~0o077)
            log.info("%s was open to other users, and is now private", folder)
    except OSError as error:
        log.warning("%s is open to other users, and cannot be closed: %s", folder, error.strerror)
