"""Runs `threadwork` in a fork of a process that has done the slow imports, so that it starts at once."""

import multiprocessing
import os
import sys

SLOW = """pytest bot.cli bot.process bot.run.temporal storage.postgres skills.mcp anthropic openai
          genai_prices.data adapters.mattermost.account adapters.slack.account adapters.matrix.account"""


def fork(arguments, log, environment):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(SLOW.split())
    process = context.Process(target=_run, args=(arguments, log, environment))
    process.start()
    return process


def _run(arguments, log, environment):
    from bot.cli import main
    from tests.loopback import sitecustomize  # noqa: F401 - it guards from when it is imported.

    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.chdir("/")
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["threadwork", *arguments]
    main()
