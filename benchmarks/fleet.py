"""A gateway and workers on PostgreSQL and Temporal: how soon work is taken over, and how much gets done.

For the crash benchmark, pass `--system benchmarks.fleet:killed_in_turn` or `benchmarks.fleet:frozen_in_turn`.
"""

import argparse
import asyncio
import logging
import os
import signal
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random

import psutil

from tests.fleet.fleet import Fleet, Member
from tests.fleet.servers import Postgres, Server, Temporal
from tests.ops import free_port
from tests.platforms import mattermost
from tests.stand_ins.model import call, says, serve_model
from tests.team import Team
from tests.waiting import until

FROZEN_FOR = 10
"""Seconds, by when another worker must have taken its tasks."""
THINKING = 1.0


class Supervised(Fleet):
    """A process that ends, as one does that starts while a server is down, is started again."""

    postgres: Postgres
    temporal: Temporal
    blows: "cycle[Callable[[], Awaitable[None]]]"

    async def health(self) -> tuple[int | None, str]:
        await self.launch()
        return await self.gateway.health()  # type: ignore[no-any-return]

    async def hurt(self, random: Random) -> None:
        await next(self.blows)()


@asynccontextmanager
async def _opened(folder: Path, workers: int = 2) -> AsyncIterator[Supervised]:
    with (
        Postgres(fsync=True) as postgres,
        Temporal(on_disk=True) as temporal,
        postgres.database() as database,
    ):
        fleet = Supervised(folder, database, temporal, workers)
        fleet.postgres, fleet.temporal = postgres, temporal
        fleet.configure({"server": {"listen": f"127.0.0.1:{free_port()}"}})
        try:
            yield fleet
        finally:
            await fleet.kill()


async def _kill_and_start(server: Server) -> None:
    await asyncio.to_thread(server.kill)
    await asyncio.to_thread(server.start)


async def _freeze(worker: Member) -> None:
    with worker.frozen():
        await asyncio.sleep(FROZEN_FOR)


@asynccontextmanager
async def killed_in_turn(folder: Path) -> AsyncIterator[Supervised]:
    async with _opened(folder) as fleet:
        servers = [partial(_kill_and_start, server) for server in (fleet.postgres, fleet.temporal)]
        fleet.blows = cycle([*(member.kill for member in (*fleet.workers, fleet.gateway)), *servers])
        yield fleet


@asynccontextmanager
async def frozen_in_turn(folder: Path) -> AsyncIterator[Supervised]:
    async with _opened(folder) as fleet:
        fleet.blows = cycle([partial(_freeze, worker) for worker in fleet.workers])
        yield fleet


@asynccontextmanager
async def _team(workers: int, **temporal: int) -> AsyncIterator[Team]:
    with tempfile.TemporaryDirectory() as folder:
        async with (
            mattermost.open_chat() as chat,
            serve_model() as model,
            _opened(Path(folder), workers) as bot,
        ):
            bot.configure(
                {
                    "temporal": temporal,
                    "limits": {"tasks_per_minute": 100_000},
                    "models": {"default": model.config()},
                    "agents": {"helper": {"mattermost": chat.account("helper"), "cooldown_seconds": 0}},
                },
                chat.extra_config,
            )
            await bot.start()
            team = Team(chat, model, bot, None)
            team.room = await chat.room("ann")
            yield team


async def _worker_replaced(team: Team, how: signal.Signals) -> float:
    """From the signal, in the middle of a model call, until the other worker makes that call."""
    first, second = team.bot.workers
    await second.stop()
    thread = await team.says("ann", "@helper think")
    await team.model.asked()
    await second.start()
    first.send(how)
    began = time.monotonic()
    (await team.model.asked()).reply("Done.")
    took = time.monotonic() - began
    await thread.sees("Done.")
    await first.kill()
    await first.start()
    return took


async def _gateway_replaced(team: Team, how: signal.Signals) -> float:
    """From the signal until a message that is sent just after it has its answer."""
    gateways = [member for member in team.bot.members if member.role == "gateway"]
    [active] = [gateway for gateway in gateways if (await gateway.health())[0] == 200]
    team.model.will("Done.")
    active.send(how)
    began = time.monotonic()
    await (await team.says("ann", "@helper hello")).sees("Done.", seconds=60)
    took = time.monotonic() - began
    await active.kill()
    await active.start(saying="standing by")
    return took


async def takeover(times: int) -> None:
    async with _team(2) as team:
        await team.bot.add("gateway").start(saying="standing by")
        for role, replaced in (("worker", _worker_replaced), ("gateway", _gateway_replaced)):
            for how in (signal.SIGKILL, signal.SIGSTOP):
                took = [await replaced(team, how) for _ in range(times)]
                figures = f"median {statistics.median(took):.1f} s, longest {max(took):.1f} s"
                print(f"{role}, {how.name}: {figures}, load average {os.getloadavg()[0]:.1f}", flush=True)


def _cpu(*pids: int) -> float:
    total = 0.0
    for parent in map(psutil.Process, pids):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


async def _burst(team: Team, tasks: int) -> float:
    [(before,)] = team.query(finished := "SELECT count(*) FROM tasks WHERE state = 'finished'")
    began = time.monotonic()
    for _ in range(tasks):
        await team.says("ann", "@helper what files are there?")
    await until(lambda: team.query(finished) == [(before + tasks,)], "every answer", seconds=300)
    await team.idle()
    return time.monotonic() - began


async def throughput(runs: int, tasks: int) -> None:
    """Each task is a model call, a tool call and another model call. All arrive at once."""
    for workers in (1, 2, 4):
        async with _team(workers, runs_per_worker=runs) as team:
            team.model.answer = lambda request: says(
                "None." if request.results else call("list_files"), delay=THINKING
            )
            fleet = team.bot
            parts = {"workers": fleet.workers, "gateway": [fleet.gateway]}
            parts |= {"PostgreSQL": [fleet.postgres], "Temporal": [fleet.temporal]}
            pids = {name: [each.process.pid for each in part] for name, part in parts.items()}
            await _burst(team, workers * runs)
            before = {name: _cpu(*part) for name, part in pids.items()}
            took = await _burst(team, tasks)
            cpu = ", ".join(f"{n} {(_cpu(*pids[n]) - before[n]) / tasks * 1000:.0f} ms" for n in pids)
            print(
                f"{workers} x {runs} runs: {tasks / took:.1f} tasks/s of at most "
                f"{workers * runs / (2 * THINKING):g}; CPU a task: {cpu}; "
                f"load average {os.getloadavg()[0]:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.fleet", description=__doc__)
    parser.add_argument("what", choices=["takeover", "throughput"])
    parser.add_argument("--times", type=int, default=5, help="of each takeover")
    parser.add_argument("--runs", type=int, default=5, help="that one worker has at a time")
    parser.add_argument("--tasks", type=int, default=100)
    given = parser.parse_args()
    logging.getLogger("aiohttp.server").disabled = True  # The stand-ins lose their client at every kill.
    asyncio.run(takeover(given.times) if given.what == "takeover" else throughput(given.runs, given.tasks))
