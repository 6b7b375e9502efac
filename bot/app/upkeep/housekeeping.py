"""What the running bot does about its own data: keeping it private, and for no longer than `[retention]`."""

import asyncio
import logging
import stat
from pathlib import Path

from bot.app.upkeep import deleting, wrong_clock
from bot.core.workspace import Workspace
from skills.checkouts import upkeep as checkouts
from storage import audit, clock, deletion, signals, tasks
from storage.database import StorageError, Store
from storage.fulltext import indexes, messages
from storage.tasks import account_name

log = logging.getLogger(__name__)

A_DAY = 24 * 60 * 60 * 1000
EVERY_SECONDS = 3600
BREATH_SECONDS = 0.05
"""Between two deletions, so that people's tasks get the database first."""


def follow_deletions(store: Store) -> None:
    """Drop this process's copies of records whenever any process deletes from them."""

    def drop(key: str) -> None:
        store.records.clear()

    store.listen(signals.STEPS_REWRITTEN, drop, if_missed=drop)


async def run(workspace: Workspace) -> None:
    _make_private(workspace.paths.data)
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
    await _drop_unused_indexes(workspace)
    await _remove_old_checkouts(workspace)
    await deleting.finish(workspace.store, workspace.paths.data)


async def _remove_old_checkouts(workspace: Workspace) -> None:
    data, period = workspace.paths.data, workspace.config.retention.checkout_days * A_DAY
    for checkout in await asyncio.to_thread(checkouts.present_in, data):
        async with workspace.store.reading() as tx:
            task = await tasks.find(tx, checkout.task_folder.name)
            is_old = task and task.updated_at < tx.now - period and await deleting.is_done(tx, task)
        if is_old:
            await checkouts.remove(checkout)
    await checkouts.remove_unused_mirrors(data, period / 1000)


async def _apply_retention(workspace: Workspace) -> None:
    retention, store = workspace.config.retention, workspace.store
    async with store.transaction() as tx:
        gaps = await clock.gaps(tx)
        if days := retention.audit_days:
            await audit.remove_before(tx, wrong_clock.surely_older(days * A_DAY, tx.now, gaps))
        if not (days := retention.task_days):
            return
        cutoff, after, count = wrong_clock.surely_older(days * A_DAY, tx.now, gaps), "", 0
        await deletion.remove_old_notices(tx, cutoff)
        indexed = await indexes.select(tx)
    for index in indexed:
        await messages.forget_older(store, index.id, cutoff)
    while True:
        async with store.reading() as tx:
            old = await deletion.old_tasks(tx, cutoff, after)
        if not old:
            break
        for task in old:
            async with store.transaction() as tx:
                count += bool(await deleting.remove_rows(tx, [task], unless_after=cutoff))
            await deleting.remove_files(store, workspace.paths.data)  # `finish` tells of any that stay.
            await asyncio.sleep(BREATH_SECONDS)
        after = old[-1].id
    if count:
        log.info("Deleted %d tasks that were older than retention.task_days", count)


async def _drop_unused_indexes(workspace: Workspace) -> None:
    """Drops the index of each account, and each body of documents, that the config no longer has."""
    config, store = workspace.config, workspace.store
    owners = {
        account_name(on, name) for name, it in config.agents.items() for on in (*it.platforms, "console")
    }
    async with store.reading() as tx:
        found = await indexes.select(tx)
    for index in found:
        if index.owner not in owners and not (
            index.owner == indexes.KNOWLEDGE and index.name in config.knowledge
        ):
            await indexes.drop(store, index.id)
    await indexes.clear_dropped(store)


def _make_private(folder: Path) -> None:
    """Close the data folder to other users. One made by hand or by a container engine is usually open."""
    try:
        if (mode := stat.S_IMODE(folder.stat().st_mode)) & 0o077:
            folder.chmod(mode & ~0o077)
            log.info("%s was open to other users, and is now private", folder)
    except OSError as error:
        log.warning("%s is open to other users, and cannot be closed: %s", folder, error.strerror)
