"""Keep one process under a light, steady load, and print its memory and file handles over time."""

import argparse
import asyncio
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.crash.people import Story
from benchmarks.crash.system import one_process
from benchmarks.crash.world import open_world
from tests.platforms.synapse import running_synapse

PAUSE = 3
"""Seconds in which one task begins on each platform."""
PAUSES_IN_A_BATCH = 32
KEPT_ALIVE = 16
"""Seconds after which an idle connection is closed, and so no longer counts as a file handle."""


async def soak(minutes: float, folder: Path) -> bool:
    """Each sample is taken at rest, once a batch has been answered and judged."""
    totals, tasks = Counter[str](), 0
    with running_synapse(folder / "synapse") as synapse:
        async with open_world(one_process, synapse, folder, "soak") as world:
            await world.system.launch()
            await world.answers(200)
            process, began = psutil.Process(world.system.process.pid), time.monotonic()
            print("minute  requests  memory MB  file handles  threads  faults", flush=True)
            while time.monotonic() - began < minutes * 60:
                await world.move_to_new_rooms()
                for _ in range(PAUSES_IN_A_BATCH):
                    world.begin_stories(within=PAUSE)
                    await asyncio.sleep(PAUSE)
                await world.finish_stories()
                for count, cases in (await world.faults()).items():
                    totals[count] += len(cases)
                    print(*(f"{count}: {case}\n" for case in cases), sep="", end="")
                await asyncio.sleep(KEPT_ALIVE)
                tasks += sum(world.notes.acts[kind] for kind in Story.KINDS)
                print(
                    f"{(time.monotonic() - began) / 60:6.1f}{tasks:10}{process.memory_info().rss / 1e6:11.1f}"
                    f"{process.num_fds():14}{process.num_threads():9}{totals.total():8}",
                    flush=True,
                )
    print(*(f"{times:5} {count}" for count, times in totals.items()), sep="\n")
    return not totals.total()


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    with tempfile.TemporaryDirectory(prefix="soak-") as scratch:
        sys.exit(not asyncio.run(soak(parser.parse_args().minutes, Path(scratch))))
