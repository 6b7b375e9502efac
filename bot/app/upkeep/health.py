"""Whether the bot can store what it is told, and keeping space in hand so that it can."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from storage import notes
from storage.database import StorageError, Store
from storage.volume import Spare, Volume

log = logging.getLogger(__name__)

EVERY_SECONDS = 1
PATIENCE_SECONDS = 8


async def problems(store: Store, data: Path) -> list[str]:
    """What is wrong with the database and with the volume of `data_dir`, each after its config key."""
    found = []
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            volume = await asyncio.to_thread(Volume.at, data)
            if volume.shortage:
                left = f"its volume is nearly full, with {volume.shortage}"
                found.append(f"data_dir: {left}; delete tasks, or make the volume larger")
            await _try_out(store)
    except TimeoutError:
        found.append(f"storage: the database or the disk did not answer within {PATIENCE_SECONDS} s")
    except StorageError as error:
        found.append(f"storage: {error}")
    except OSError as error:
        found.append(f"data_dir: it cannot be used ({error.strerror})")
    return found


async def _try_out(store: Store) -> None:
    """Test the database with a read, or with a write if one has failed. A healthy bot commits nothing."""
    if not store.write_failed:
        async with store.reading(on_disk=False) as tx:
            await notes.read(tx, "health")
        return
    async with store.transaction() as tx:
        await notes.write(tx, "health", {"written": str(tx.now)})
    store.write_failed = False


@asynccontextmanager
async def keeping_spare_space(data: Path) -> AsyncIterator[None]:
    """Hold back some space for SQLite, which shares its volume with tasks' files and anything else on it."""

    async def keep(spare: Spare) -> None:
        while True:
            try:
                await asyncio.to_thread(spare.adjust)
            except OSError as error:
                log.debug("No space could be set aside for the database: %s", error)
            await asyncio.sleep(EVERY_SECONDS)

    with closing(Spare(data)) as spare:
        keeping = asyncio.create_task(keep(spare))
        try:
            yield
        finally:
            keeping.cancel()
            await asyncio.wait([keeping])
