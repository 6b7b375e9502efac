"""The same measurements for every product, through its real process."""

import asyncio
import os
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

import psutil

from benchmarks.stage import open_stage

ROUNDS = 20


class Running:
    def __init__(self, process, home, began):
        self.process, self.home, self.began = psutil.Process(process.pid), home, began

    def cpu(self):
        return sum(sum(each.cpu_times()[:4]) for each in self._family())

    def megabytes(self):
        return sum(each.memory_info().rss for each in self._family()) / 1e6

    async def at_rest(self):
        """Until what it does after an answer is done, so that this counts as its CPU and not as a delay."""
        for _ in range(200):
            before = self.cpu()
            await asyncio.sleep(0.1)
            if self.cpu() == before:
                return

    def _family(self):
        return [self.process, *self.process.children(recursive=True)]


@asynccontextmanager
async def started(stage, home, command, environment):
    """From when it has opened its socket."""
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"} | environment
    sockets, began = stage.chat.site.sockets.opened, time.perf_counter()
    with (home / "log").open("w") as log:
        process = await asyncio.create_subprocess_exec(
            *command, cwd=home, env=environment, stdout=log, stderr=log
        )
    try:
        while stage.chat.site.sockets.opened == sockets:
            assert process.returncode is None, "it ended"
            await asyncio.sleep(0.005)
        yield Running(process, home, began)
    except BaseException:
        print((home / "log").read_text()[-3000:])
        raise
    finally:
        if process.returncode is None:
            process.terminate()
            await process.wait()


async def crowd(stage, count):
    """Seconds until all are answered, with a model that takes one second."""
    jobs = [await stage.ask(room=stage.rooms[n % 10], person=n % 20, delay=1) for n in range(count)]
    await asyncio.wait([job.answered for job in jobs], timeout=240)
    answered = [job for job in jobs if job.answered.done()]
    return max(job.answered.result() for job in answered) - jobs[0].sent, jobs


async def measure(product):
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        async with open_stage() as stage:
            await stage.open_rooms(12)
            launch = Path(folder), *product.set_up(Path(folder), stage)
            starts = []
            for attempt in range(4):
                async with started(stage, *launch) as running:
                    first = await stage.run(room=stage.rooms[10])
                    starts.append(first.answered.result() - running.began)
                    await running.at_rest()
                    if attempt == 0:
                        figures["request"] = first.size / 1000
                    if attempt == 3:
                        figures |= {"start": median(starts[1:]), "memory": running.megabytes()}
                        figures |= await _under_way(stage, running)
    return figures


async def _under_way(stage, running):
    async def rounds(count, **options):
        jobs = []
        for _ in range(count):
            jobs.append(await stage.run(**options))
            await running.at_rest()
        return jobs

    await rounds(3)
    before = running.cpu()
    plain = await rounds(ROUNDS)
    cpu = (running.cpu() - before) / ROUNDS
    stepping = await rounds(5, reads=10)
    seconds, jobs = await crowd(stage, 200)
    return {
        "model": median(job.to_model for job in plain) * 1000,
        "answer": median(job.to_answer for job in plain) * 1000,
        "cpu": cpu * 1000,
        "step": median(job.per_step for job in stepping) * 1000,
        "crowd": seconds,
        "not once": sum(len(job.answers) != 1 for job in jobs),
    }
