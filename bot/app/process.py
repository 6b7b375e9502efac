"""The bot as a process: its event loop, its signals, and one or more workspaces."""

import asyncio
import contextlib
import gc
import os
import resource
import signal
from collections.abc import Mapping
from pathlib import Path

import uvloop

from bot.app.service import Role, serve
from bot.core.config.load import Loaded


def run(workspaces: Mapping[Path, Loaded], role: Role = "all") -> dict[Path, Exception]:
    """Run the workspaces until a signal comes or one of them fails. Returns what went wrong in each."""
    failures: dict[Path, Exception] = {}

    async def one(path: Path, stop: asyncio.Event) -> None:
        try:
            await serve(workspaces[path], stop, role)
        except Exception as error:
            failures[path] = error
            stop.set()

    async def until_stopped() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await asyncio.gather(*(one(path, stop) for path in workspaces))

    os.umask(0o077)
    # Each working task holds a connection to its model, and the usual soft limit is 1,024 files.
    with contextlib.suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))
    # What is loaded by now lives for good, so the collector need not walk it again and again.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
    uvloop.run(until_stopped())
    return failures
