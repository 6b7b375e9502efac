import asyncio
import os
from asyncio.subprocess import PIPE
from dataclasses import dataclass
from json import loads
from pathlib import Path
from signal import SIGKILL
from tempfile import TemporaryDirectory

import pytest

from tests.bots import COMMAND
from tests.forking import Fork, warmed


@dataclass
class Ran:
    code: int
    out: str
    err: str


class Cli:
    """The command, in the folder of the bot's config. `spawn` starts the installed one, and `run` a fork."""

    def __init__(self, folder):
        self.folder, self.environment = folder, {}
        warmed()

    async def spawn(self, *words, stdin=PIPE, stdout=PIPE):
        environment = os.environ | self.environment
        return await asyncio.create_subprocess_exec(
            COMMAND, *words, stdin=stdin, stdout=stdout, stderr=PIPE, cwd=self.folder, env=environment
        )

    async def run(self, *words, stdin=""):
        with TemporaryDirectory() as scratch:
            given, out, err = streams = [Path(scratch, name) for name in ("in", "out", "err")]
            given.write_text(stdin)
            fork = Fork(words, self.folder, os.environ | self.environment, dict(enumerate(streams)))
            try:
                ran = Ran(await fork.wait(), out.read_bytes().decode(), err.read_bytes().decode())
            finally:
                if fork.returncode is None:
                    fork.send_signal(SIGKILL)
        assert "Traceback" not in ran.err, ran.err
        return ran

    async def __call__(self, *words, stdin=""):
        ran = await self.run(*words, stdin=stdin)
        assert ran.code == 0, ran
        return ran.out.strip()

    async def json(self, *words):
        return loads(await self(*words, "--json"))

    async def go_remote(self, bot, *person):
        token = await self("token", "create", *person)
        self.environment = {"THREADWORK_URL": bot.url, "THREADWORK_TOKEN": token, "THREADWORK_CONFIG": "none"}


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)
