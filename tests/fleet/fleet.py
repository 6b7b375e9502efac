"""The bot as a gateway and workers, each in a process of its own, on PostgreSQL and Temporal."""

import asyncio
import json
import os
import secrets
import signal
from contextlib import contextmanager

from storage import signals
from tests.bots import Bot, health
from tests.forking import Fork
from tests.ops import free_port
from tests.waiting import until


class Member:
    def __init__(self, fleet, role, name, listen=None):
        self.fleet, self.role, self.listen, self.process = fleet, role, listen, None
        self._log = fleet.folder / f"{name}.log"
        self._log.touch()

    @property
    def url(self):
        return f"http://{self.listen}" if self.listen else self.fleet.url

    @property
    def log(self):
        return self._log.read_text()

    @property
    def alive(self):
        return bool(self.process and self.process.returncode is None)

    def launch(self):
        if not self.alive:
            arguments = ["run", "--config", str(self.fleet.path), "--role", self.role]
            own = {"THREADWORK_SERVER__LISTEN": self.listen} if self.listen else {}
            self.process = Fork(
                arguments, "/", dict(self.fleet.environment or os.environ) | own, {2: self._log}
            )

    async def health(self):
        return await health(self.url)

    async def says(self, text):
        """Wait until `/healthz` does."""

        async def does():
            assert self.alive, self.log
            return text in (await self.health())[1]

        await until(does, lambda: f"{text!r} from the {self.role}: {self.log}", seconds=60)

    async def start(self, saying="ok\n"):
        self.launch()
        await self.says(saying)

    def send(self, number):
        if self.alive:
            self.process.send_signal(number)

    @contextmanager
    def frozen(self):
        self.send(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send(signal.SIGCONT)

    async def stop(self, how=signal.SIGTERM):
        if process := self.process:
            self.send(how)
            code, self.process = await process.wait(), None
            return code

    async def kill(self):
        await self.stop(signal.SIGKILL)


class Fleet(Bot):
    environment = None

    def __init__(self, folder, database, temporal, workers=2):
        super().__init__(folder)
        self.query, self.gateway = database.query, Member(self, "gateway", "gateway")
        self.members = [self.gateway]
        self.workers = [self.add("worker") for _ in range(workers)]
        self.config = {
            "workspace": f"test-{secrets.token_hex(4)}",  # The name of its queue in the shared Temporal.
            "storage": {"url": database.url},
            "temporal": {"address": temporal.address},
        }

    def add(self, role):
        self.members.append(Member(self, role, f"{role}{len(self.members)}", f"127.0.0.1:{free_port()}"))
        return self.members[-1]

    @property
    def log(self):
        return "".join(member.log for member in self.members)

    async def launch(self):
        for member in self.members:
            member.launch()

    async def start(self):
        await self.launch()
        for member in (self.gateway, *self.workers):
            await member.says("ok\n")

    def check_alive(self):
        assert all(member.alive for member in self.members), self.log

    async def stop(self, how=signal.SIGTERM):
        """The first exit code that is not 0, if there is one."""
        codes = await asyncio.gather(*(member.stop(how) for member in self.members))
        return next(filter(None, codes), 0)

    async def kill(self):
        await self.stop(signal.SIGKILL)

    @contextmanager
    def relaying(self):
        """Passes on the signals that a test writes to the pipe which a bot on SQLite reads."""

        def notify(topic, key):
            channel = f"threadwork_{self.config['workspace']}"
            self.query("SELECT pg_notify(?, ?)", channel, json.dumps(["test", topic, key]))

        (data := self.folder / "data").mkdir(mode=0o700, exist_ok=True)
        with signals.receiving(data / "signals", notify):
            yield
