"""Threadwork on its own, under load and with a lot stored: `python -m benchmarks.scale [NAME…]`."""

import asyncio
import json
import os
import resource
import sqlite3
import sys
import tempfile
import time
import tomllib
from contextlib import asynccontextmanager, closing
from pathlib import Path
from statistics import median

import tomli_w
import uvloop
from aiohttp import web

from benchmarks.peers.measuring import crowd, started
from benchmarks.peers.products import Threadwork
from benchmarks.stage import open_stage
from tests.bots import Process, merged
from tests.ops import Ops
from tests.platforms import slack
from tests.stand_ins.model import call, says, serve_model
from tests.team import Team, Thread
from tests.waiting import until


@asynccontextmanager
async def staged(provider="openai", tables=None, **agent):
    """Gives the stage, and what `started` needs."""
    with tempfile.TemporaryDirectory() as folder:
        async with open_stage() as stage:
            await stage.open_rooms(10)
            launch = Path(folder), *Threadwork(provider).set_up(Path(folder), stage)
            config = Path(folder, "config.toml")
            more = {"agents": {"helper": agent}}, tables or {}
            config.write_text(tomli_w.dumps(merged(tomllib.loads(config.read_text()), *more)))
            yield stage, launch


def multiply(home, copies):
    """Store the latest task that many times more, each in a thread of its own."""
    with closing(sqlite3.connect(home / "data" / "threadwork.db")) as database, database:
        [(task,)] = database.execute("SELECT id FROM tasks ORDER BY created_at DESC LIMIT 1")
        database.execute("CREATE TEMP TABLE copies (copy TEXT)")
        database.executemany("INSERT INTO copies VALUES (?)", [(os.urandom(8).hex(),) for _ in range(copies)])
        new = {
            "tasks": ("id", "home", "saga", "thread"),
            "steps": ("task",),
            "outbox": ("key", "task", "lane"),
        }
        for table, own in new.items():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            values = ["copy || key" if name == "key" else "copy" if name in own else name for name in columns]
            values = ["created_at - 3600000" if name == "created_at" else name for name in values]
            which = "id" if table == "tasks" else "task"
            database.execute(
                f"INSERT INTO {table} SELECT {', '.join(values)} FROM copies, {table} WHERE {which} = ?",
                (task,),
            )


async def typical(stage, running, count=30, **options):
    jobs = []
    for _ in range(count + 3):
        jobs.append(await stage.run(**options))
        await running.at_rest()
    return jobs[3:]


async def latency():
    for provider in ("openai", "anthropic"):
        async with staged(provider) as (stage, launch), started(stage, *launch) as running:
            dm = await stage.chat.dm(stage.people[0])
            for where, room in (("DM", dm), ("mention", stage.rooms[0])):
                took = median(job.to_model for job in await typical(stage, running, room=room))
                yield f"Message in → model request, {where}, {provider}", f"{took * 1000:.1f} ms"
            took = median(job.per_step for job in await typical(stage, running, 8, reads=10))
            yield f"Per tool step, {provider}", f"{took * 1000:.1f} ms"


async def thousand():
    async with staged() as (stage, launch), started(stage, *launch) as running:
        await stage.run()
        seconds, jobs = await crowd(stage, 1000)
        await running.at_rest()
        status = Path(f"/proc/{running.process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        once = sum(len(job.answers) == 1 for job in jobs)
        yield "1,000 threads at once, 1 s model", f"{seconds:.1f} s, {peak:.0f} MB, {once} answered once"


@asynccontextmanager
async def gated_tool():
    """A tool's table, and the times at which it was called."""
    calls = []

    async def called(request):
        calls.append(time.perf_counter())
        return web.Response(text="done")

    runner = web.ServerRunner(web.Server(called))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield (
        {"tools": {"ship": {"description": "Ship it", "url": f"http://127.0.0.1:{runner.addresses[0][1]}/"}}},
        calls,
    )
    await runner.cleanup()


async def waiting():
    async with gated_tool() as (table, calls), staged(tables=table, tools=["*", "ship"]) as (stage, launch):
        chat, person = stage.chat, stage.people[0]

        async def ask(text):
            return Thread(chat, stage.rooms[1], await chat.say(person, stage.rooms[1], f"@helper {text}"))

        async def idle():
            starts = []
            for _ in range(5):
                async with started(stage, *launch) as running:
                    starts.append(time.perf_counter() - running.began)
            async with started(stage, *launch) as running:
                await stage.run()
                await running.at_rest()
                before = running.cpu()
                await asyncio.sleep(10)
                return median(starts), running.megabytes(), running.cpu() - before

        empty = await idle()
        async with started(stage, *launch) as running:
            stage.model.will(call("ship"))
            await (await ask("ship")).card()
            await running.at_rest()
        multiply(launch[0], 10_000)
        start, memory, cpu = await idle()
        added = f"{memory - empty[1]:+.1f} MB, start {start:.2f} s against {empty[0]:.2f} s"
        yield "10,000 waiting proposals", f"{added}, {cpu * 1000:.0f} ms of CPU in 10 idle seconds"

        clicks, stops = [], []
        async with started(stage, *launch) as running:
            for _ in range(11):
                stage.model.will(call("ship"), "Shipped.")
                card = await (thread := await ask("ship")).card()
                await running.at_rest()
                began = time.perf_counter()
                await thread.click(person, card, "Approve")
                await thread.sees("Shipped.")
                clicks.append(calls[-1] - began)
            stage.model.answer = None
            for _ in range(11):
                thread, request = await ask("think"), await stage.model.asked()
                progress = await thread.sees(buttons={"Stop"})
                began = time.perf_counter()
                await thread.click(person, progress, "Stop")
                await until(lambda request=request: request.closed)
                stops.append(time.perf_counter() - began)
        yield "Click → tool start", f"{median(clicks) * 1000:.1f} ms"
        yield "Stop → model stream closed", f"{median(stops) * 1000:.1f} ms"


async def stored():
    async with staged() as (stage, launch):
        async with started(stage, *launch) as running:
            empty = median(job.to_answer for job in await typical(stage, running))
            await stage.run(reads=5)
            await running.at_rest()
        multiply(launch[0], 1_000_000 // 21 + 1)
        async with started(stage, *launch) as running:
            full = median(job.to_answer for job in await typical(stage, running))
        yield "A new task with a million steps stored", f"{full / empty:.2f} times as long as with none"


async def long_task():
    for provider in ("openai", "anthropic"):
        async with staged(provider, max_steps=400) as (stage, launch), started(stage, *launch):
            await stage.run(reads=10)
            steps = (await stage.run(reads=305)).steps
            yield (
                f"Step 300 against step 3, {provider}",
                f"{median(steps[295:]) / median(steps[1:8]):.1f} times",
            )

            prompts, answer = [], stage.model.answer

            def noting(request, prompts=prompts, answer=answer):
                prompts.append(
                    json.dumps([request.body.get(part) for part in ("tools", "system", "messages")])
                )
                return answer(request)

            stage.model.answer = noting
            await stage.run(reads=20)
            shared = sum(len(os.path.commonprefix(prompts[n : n + 2])) for n in range(len(prompts) - 1))
            share = f"{shared / sum(map(len, prompts)):.0%} of input bytes, in {len(prompts)} model calls"
            yield f"Prefix of the request before, over 20 steps, {provider}", share


async def slack_limits():
    with tempfile.TemporaryDirectory() as folder:
        async with slack.open_chat(rate_limits=True) as chat, serve_model() as model:
            team = await Team(chat, model, Process(Path(folder)), Ops(Path(folder))).start(
                provider="openai", mcp=[]
            )
            model.answer = lambda request: says("The end.", delay=8)
            rooms, began = [await chat.room("ann") for _ in range(10)], time.perf_counter()
            for thread in [await team.says("ann", "@helper write", room=room) for room in rooms * 5]:
                await thread.sees("The end.", seconds=120)
            took = time.perf_counter() - began - 8
            await team.bot.stop()
    limited = chat.slack.rate_limited.total()
    yield (
        "50 tasks in ten channels under Slack's limits",
        f"{limited} 429s, last answer {took:.0f} s after the model's",
    )


async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for measure in (latency, thousand, waiting, stored, long_task, slack_limits):
        if measure.__name__ in sys.argv or not sys.argv[1:]:
            async for what, figure in measure():
                print(f"| {what} | {figure} |", flush=True)
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    uvloop.run(main())
