"""Runs `threadwork` in a fork of a process that has done the slow imports, so that it starts at once."""

import gc
import multiprocessing
import os
import sys
from contextlib import suppress
from functools import cache

from tests.waiting import until


@cache
def warmed():
    """The first call blocks for seconds, which a bot in the test's own process must not sit through."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.warm"])
    context.Process().start()
    return context


class Fork:
    """As much of an asyncio process as the tests use. `streams` gives a file for some of 0, 1 and 2."""

    def __init__(self, words, folder, environment, streams):
        self._process = warmed().Process(target=_run, args=(words, folder, dict(environment), streams))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    async def wait(self):
        await until(lambda: self.returncode is not None, "the process to end", seconds=90)
        return self.returncode


def _run(words, folder, environment, streams):
    from bot.app.commands import main
    from tests.loopback import sitecustomize  # noqa: F401 - it guards from when it is imported.

    gc.freeze()  # A collection would copy every page that is shared with the parent.
    for number, path in streams.items():
        target = sys.stdin.fileno() if number == 0 else number
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), target)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["threadwork", *map(str, words)]
    sys.modules.pop("pytest", None)  # Cyclopts would warn of a test that forgot its arguments.
    main()
