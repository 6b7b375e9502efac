"""Runs `threadwork` in a fork of a process that has done the slow imports, so that it starts at once."""

import gc
import multiprocessing
import os
import sys
import warnings

SLOW = """pytest bot.cli bot.process bot.run.temporal storage.postgres skills.mcp anthropic
          adapters.mattermost.account adapters.slack.account adapters.matrix.account
          adapters.console.account bot.models.anthropic bot.models.openai httpcore2 yaml"""


def fork(arguments, log, environment):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(SLOW.split())
    process = context.Process(target=_run, args=(arguments, log, environment))
    process.start()
    return process


def _run(arguments, log, environment):
    gc.freeze()  # A collection would copy every page that is shared with the parent.
    from bot.cli import main
    from tests.loopback import sitecustomize  # noqa: F401 - it guards from when it is imported.

    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.chdir("/")
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["threadwork", *arguments]
    warnings.filterwarnings("ignore", "Cyclopts application invoked without tokens")
    main()
