"""The bot under test: inside the test's own process, or as the installed command."""

import asyncio
import os
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import aiohttp
import tomli_w

from bot.app.service import serve
from bot.core.config.load import load
from tests.forking import Fork
from tests.waiting import until

COMMAND = str(Path(sys.executable).with_name("threadwork"))


def merged(*tables):
    """Later tables win, and None takes a key out."""
    result = {}
    for table in tables:
        for key, value in table.items():
            result[key] = merged(result.get(key, {}), value) if isinstance(value, dict) else value
    return {key: value for key, value in result.items() if value is not None}


async def health(url):
    try:
        async with aiohttp.request("GET", f"{url}/healthz") as response:
            return response.status, await response.text()
    except aiohttp.ClientError:
        return None, ""


class Bot:
    def __init__(self, folder):
        self.folder, self.path, self.config = folder, folder / "config.toml", {}

    @property
    def url(self):
        return f"http://{self.config['server']['listen']}"

    def configure(self, *tables):
        self.config = merged(self.config, *tables)
        self.path.write_text(tomli_w.dumps(self.config))

    async def health(self):
        return await health(self.url)

    def query(self, sql, *values):
        with closing(sqlite3.connect(self.folder / "data" / "threadwork.db")) as database, database:
            return database.execute(sql, values).fetchall()

    async def start(self):
        await self.launch()

        async def healthy():
            self.check_alive()
            return (await self.health())[0] == 200

        await until(healthy, "the bot to be healthy", seconds=60)


class InProcess(Bot):
    serving = None

    async def launch(self):
        self.stopping = asyncio.Event()
        self.serving = asyncio.create_task(serve(load(self.path), self.stopping))

    def check_alive(self):
        assert not (self.serving.done() and self.serving.result() is None), "the bot has ended"

    async def stop(self):
        if serving := self.serving:
            self.serving = None
            self.stopping.set()
            await serving


class Process(Bot):
    process, command, environment = None, (COMMAND,), None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    async def launch(self):
        with (self.folder / "log").open("a") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self.command, "run", "--config", self.path, stderr=log, cwd="/", env=self.environment
            )

    def check_alive(self):
        assert self.process.returncode is None, self.log

    async def stop(self, how=signal.SIGTERM):
        if process := self.process:
            self.process = None
            if process.returncode is None:
                process.send_signal(how)
            return await process.wait()

    async def kill(self):
        await self.stop(signal.SIGKILL)


class Forked(Process):
    """Quicker to start. With a `command`, it runs that instead."""

    command = None

    async def launch(self):
        if self.command:
            return await super().launch()
        (log := self.folder / "log").touch()
        self.process = Fork(["run", "--config", self.path], "/", self.environment or os.environ, {2: log})
