"""Putting a backup in place of the data folder's contents."""

import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from bot.app.data_lock import alone_in
from bot.app.upkeep import archive, safe_restart
from bot.core.config.load import Loaded
from bot.core.refusals import Refusal
from bot.core.workspace import opened
from storage import restores, trees


async def restore(loaded: Loaded, source: Path) -> tuple[int, Path | None]:
    """Restore all of a backup or none. Returns how many tasks were under way, and where the old data is."""
    async with _stopped(loaded):
        staged = Path(mkdtemp(prefix=".restore-", dir=loaded.data_dir.absolute()))
        try:
            archive.unpack(loaded, source, staged)
            _keep_newer_keys(loaded.data_dir, staged)
            config = loaded.config.model_copy(update={"data_dir": staged})
            async with opened(replace(loaded, config=config)) as workspace:
                under_way = await safe_restart.make_safe(workspace.store, workspace.config)
            return under_way, _swap(loaded.data_dir, staged)
        finally:
            trees.remove(staged)


async def after_restore(loaded: Loaded) -> int:
    async with _stopped(loaded), opened(loaded) as workspace:
        return await safe_restart.make_safe(workspace.store, workspace.config)


@asynccontextmanager
async def _stopped(loaded: Loaded) -> AsyncIterator[None]:
    if loaded.config.storage.url:  # Its processes may be on any host.
        async with opened(loaded) as workspace, workspace.store.reading() as tx:
            if await restores.others_are_connected(tx):
                raise Refusal("Something else is connected to the database. Stop every bot process first.")
    with alone_in(loaded.data_dir):
        yield


def _keep_newer_keys(data: Path, staged: Path) -> None:
    """Keep a Matrix device's present keys, since they open messages that the backup's cannot."""
    for old in list(staged.glob("accounts/matrix/*/*/secrets.json")):
        new = data / old.relative_to(staged)
        if new.exists() and new.read_bytes() == old.read_bytes():
            shutil.copytree(new.parent, old.parent, dirs_exist_ok=True)


def _swap(data: Path, staged: Path) -> Path | None:
    """Put the staged data in place. The database leaves first and comes last, so its files always match."""
    aside = None
    if old := [name for name in archive.KEPT if (data / name).exists()]:
        aside = Path(mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=data))
        for name in old:
            (data / name).rename(aside / name)
    for name in (name for name in reversed(archive.KEPT) if (staged / name).exists()):
        (staged / name).rename(data / name)
    return aside
