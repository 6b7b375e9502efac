"""How long the console's pages take with 100,000 tasks and a task of 1,000 steps.

Run it as `python -m benchmarks.console`. It exits 1 if any page's median is over the budget.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from bot.core.config.load import load
from bot.core.workspace import opened
from storage import steps as s
from storage import tasks
from storage.chat import Person
from storage.console import rooms
from storage.journal import Journal
from storage.parts import Call, Text, Usage
from tests.bots import Process
from tests.console.visitors import Visitor
from tests.ops import free_port
from tests.stand_ins.model import serve_model
from tests.team import Team

TASKS, ROOMS, PEOPLE, STEPS = 100_000, 200, 500, 1000
ROUNDS, BUDGET = 15, 100
ANN = Person("console", "ann", "Ann")


async def fill(tx):
    """Ann is in one room out of ten. Bob is in none, so his Activity has to pass over every task."""
    ids = [
        await rooms.create(tx, f"room-{n}", ["agent/helper", "cy" if n % 10 else "ann"]) for n in range(ROOMS)
    ]
    rows = [
        {
            "id": tasks.new_id(),
            "requester": f"console:person{n % PEOPLE}",
            "room": ids[n % ROOMS] if n % 3 else f"dm-{n % PEOPLE}",
            "direct": int(not n % 3),
            "title": f"Look into ticket {n} for the billing service",
            "at": tx.now - (TASKS - n) * 60_000,
        }
        for n in range(TASKS)
    ]
    await tx.run_each(
        """INSERT INTO tasks (id, workspace, agent, origin, source, home, saga, requester, requester_name,
               platform, room, thread, direct, title, state, length, epoch, cost, created_at, updated_at)
           VALUES (:id, :workspace, 'helper', 'mention', '', :id, :id, :requester, 'Someone',
               'console', :room, :id, :direct, :title, 'finished', 0, 0, 1200, :at, :at)""",
        rows,
    )
    await tx.run_each(
        "INSERT INTO conclusions (workspace, task, text) VALUES (:workspace, :id, :title)", rows
    )
    task = tasks.Task(tasks.new_id(), "helper", "mention", ANN, "console", ids[0], "root", "A long task")
    journal = await Journal.open(tx, await tasks.create(tx, task))
    while len(journal.record.steps) < STEPS:
        journal.add(*one_run(len(journal.record.runs)))
    await journal.save(wake_at=None)
    return task.id


def one_run(number):
    usage = Usage(2000, 100, cost=7500)
    yield from (s.Said("", "", ANN, f"Look into part {number}", "request"), s.RunStarted(), s.TookIn())
    for n in range(15):
        call = Call(f"call{number}-{n}", "read_file", {"path": f"notes{n}.txt"}, f"Read notes{n}.txt")
        yield s.Replied((Text("Reading on."), call), "tools", "model", usage, 900)
        yield from (
            s.Started(call.id, "read"),
            s.Finished(call.id, "succeeded", "A line of notes.\n" * 100, 4),
        )
    yield s.Replied((Text(f"Part {number}:\n\n" + "- **One** more `finding`\n" * 10),), "end", "model", usage)
    yield s.RunEnded("finished")


async def timed(visitor, path):
    start = time.perf_counter()
    assert (await visitor.get(path)).status == 200
    return (time.perf_counter() - start) * 1000


async def main(folder):
    async with serve_model() as model:
        bot = Process(folder)
        bot.configure(
            {
                "server": {"listen": f"127.0.0.1:{free_port()}"},
                "people": {"ann": {}, "bob": {}},
                "models": {"default": model.config()},
                "agents": {"helper": {}},
            }
        )
        async with opened(load(bot.path)) as workspace, workspace.store.transaction() as tx:
            task = await fill(tx)
        try:
            await bot.start()
            ann, bob = [
                await Visitor.signed_in(Team(None, model, bot, None), name) for name in ("ann", "bob")
            ]
            pages = {
                "Activity": (ann, "/activity"),
                "Activity, a filter that nothing fits": (ann, "/activity?state=failed"),
                "Activity, a rare word": (ann, "/activity?q=77770"),
                "Activity, a word in every task": (ann, "/activity?q=billing"),
                "Activity of someone with no tasks": (bob, "/activity"),
                "Task page": (ann, f"/tasks/{task}"),
                "Task trace": (ann, f"/tasks/{task}/trace"),
            }
            medians, process = [], psutil.Process(bot.app.process.pid)
            print(f"{'':40}{'first':>8}{'median':>8}{'CPU':>8}  ms")
            for name, page in pages.items():
                first, before = await timed(*page), sum(process.cpu_times()[:2])
                times = [await timed(*page) for _ in range(ROUNDS)]
                cpu = (sum(process.cpu_times()[:2]) - before) * 1000 / ROUNDS
                medians.append(statistics.median(times))
                print(f"{name:40}{first:8.0f}{medians[-1]:8.0f}{cpu:8.0f}")
            return max(medians) > BUDGET
        finally:
            await bot.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(asyncio.run(main(Path(folder))))
