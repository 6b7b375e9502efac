"""One whole command, in a fork of a process that has done the slow imports."""

import asyncio
import gc
import multiprocessing
import os
import sys
from multiprocessing.connection import wait
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fleet.forking import SLOW

COMMANDS = "admin agent following saga slack task triggers"
PRELOAD = [
    *SLOW.split(),
    *(f"bot.cli.{name}" for name in COMMANDS.split()),
    *("bot.first_run.doctor", "bot.first_run.init", "cyclopts.help", __name__),
]


async def forked(words, folder, environment, stdin):
    """Its exit code, and what it wrote to stdout and stderr."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOAD)
    with TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin)
        process = context.Process(target=_run, args=(words, folder, environment, streams))
        process.start()
        try:
            await asyncio.to_thread(wait, [process.sentinel])
        except BaseException:
            process.kill()
            raise
        finally:
            process.join()
        return process.exitcode, *(stream.read_bytes().decode() for stream in streams[1:])


def _run(words, folder, environment, streams):
    gc.freeze()
    from bot.cli import main
    from tests.loopback import sitecustomize  # noqa: F401 - it guards from when it is imported.

    for number, stream in zip((sys.stdin.fileno(), 1, 2), streams, strict=True):
        os.dup2(os.open(stream, os.O_RDWR | os.O_CREAT), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["threadwork", *map(str, words)]
    sys.modules.pop("pytest", None)  # Cyclopts would warn of a test that forgot its arguments.
    main()
