"""Measure what waiting tasks cost a running bot, and how late a timer fires among them."""

import argparse
import asyncio
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import psutil

from bot.core.config.load import load
from bot.core.workspace import opened
from storage import steps as s
from storage import tasks
from storage.chat import Person
from storage.database import now
from storage.journal import Journal
from storage.parts import Call
from tests.bots import Process
from tests.ops import Ops
from tests.platforms import mattermost
from tests.stand_ins.model import call, serve_model
from tests.team import Team

A_DAY = 24 * 60 * 60 * 1000
TIMERS = 10


async def store_waiting_tasks(team: Team, count: int) -> None:
    """Write the rows that a call of `wait` leaves, each due at its own time in the weeks to come."""
    ann = Person("console", "ann", "Ann")
    async with opened(load(team.bot.path)) as workspace, workspace.store.transaction() as tx:
        for number in range(count):
            task = tasks.Task(tasks.new_id(), "helper", "cli", ann, "console", "dm", str(number), "Remind me")
            journal, until = (
                await Journal.open(tx, await tasks.create(tx, task)),
                now() + A_DAY + number * 60_000,
            )
            journal.add(s.Said("", "", ann, "Remind me", "request"), s.RunStarted(), s.TookIn())
            journal.add(s.Replied((Call("c", "wait", {"seconds": (until - now()) / 1000}),), "tools"))
            journal.add(s.Started("c", "read"), s.Waiting("c", "", until))
            await journal.save(wake_at=until)


async def started(stack: AsyncExitStack, waiting: int) -> Team:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="waiting-")))
    chat, model = (
        await stack.enter_async_context(mattermost.open_chat()),
        await stack.enter_async_context(serve_model()),
    )
    team = Team(chat, model, Process(folder), Ops(folder, 1))
    team.configure(mcp=[])
    await store_waiting_tasks(team, waiting)
    stack.push_async_callback(team.bot.stop)
    return await team.start(mcp=[])


async def lateness(team: Team) -> float:
    """Time one reminder, from when it is due until the model is called again."""
    team.model.will(call("wait", seconds=1.5))
    thread = await team.says("ann", "@helper remind me")
    await thread.sees("Waiting until")
    ((due,),) = team.query("SELECT min(waits_until) FROM tasks")
    request = await team.model.asked()
    late = time.time() - (time.perf_counter() - request.arrived) - due / 1000
    request.reply("It is time.")
    await thread.sees("It is time.")
    return late


async def measure(count: int, seconds: float) -> None:
    """Two bots run side by side, so that the machine's load is the same for both."""
    async with AsyncExitStack() as stack:
        teams = {waiting: await started(stack, waiting) for waiting in (0, count)}
        late = {waiting: [await lateness(team) for _ in range(TIMERS)] for waiting, team in teams.items()}
        processes = {waiting: psutil.Process(team.bot.process.pid) for waiting, team in teams.items()}
        await asyncio.sleep(3)
        before = {waiting: sum(process.cpu_times()[:2]) for waiting, process in processes.items()}
        await asyncio.sleep(seconds)
        print("waiting  memory MB  idle CPU %  latest timer ms")
        for waiting, process in processes.items():
            cpu = (sum(process.cpu_times()[:2]) - before[waiting]) / seconds
            memory = process.memory_info().rss / 1e6
            print(f"{waiting:7}{memory:11.1f}{cpu * 100:12.2f}{max(late[waiting]) * 1000:17.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.waiting", description=__doc__)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=120, help="for how long idle CPU is measured")
    options = parser.parse_args()
    asyncio.run(measure(options.tasks, options.seconds))
