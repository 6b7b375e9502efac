"""Taking turns at a folder, among the tasks of every process."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from skills.tool import ToolError

T = TypeVar("T")

LONGEST_WAIT = 900


@asynccontextmanager
async def locked(folder: Path) -> AsyncIterator[None]:
    """Hold a folder, which is made if need be. The kernel lets go if the bot dies."""
    for _ in range(LONGEST_WAIT * 20):
        if (held := _try_to_lock(folder)) is not None:
            break
        await asyncio.sleep(0.05)
    else:
        raise ToolError("Another task has been busy with this repository for too long. Try again later.")
    try:
        yield
    finally:
        os.close(held)


def _try_to_lock(folder: Path) -> int | None:
    folder.mkdir(parents=True, exist_ok=True)
    held = os.open(file := folder / "in-use", os.O_WRONLY | os.O_CREAT, 0o600)
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(held), file.stat()):  # Its last holder may have removed the folder.
            return held
    os.close(held)
    return None


async def to_the_end(work: Callable[..., T], *arguments: object) -> T:
    """Run blocking work in a thread. If cancelled, wait for it first, so that it never outlasts a lock."""
    running = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise
