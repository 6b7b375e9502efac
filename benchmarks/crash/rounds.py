"""A round: so many kills on one set of data, then peace, then the verdict."""

import asyncio
import time
from contextlib import suppress
from random import Random

from benchmarks.crash.judge import Faults
from benchmarks.crash.world import PATIENCE, World
from tests.waiting import until

MOMENTS = ("starting", "catching up", "working", "working", "working", "in an effect")


async def play(world: World, kills: int, seed: str, patience: float = PATIENCE) -> Faults:
    """The last kill comes when all is over, to see whether a restart wakes anything."""
    system, random, moments = world.system, Random(f"kills {seed}"), list[str]()
    began = time.monotonic()
    await system.launch()
    await world.answers(200)
    start_up = time.monotonic() - began
    await world.move_to_new_rooms()

    for _ in range(kills - 1):
        moments = moments or random.sample(MOMENTS, len(MOMENTS))
        world.begin_stories(within=start_up + 1)
        await _wait_for(moment := moments.pop(), world, random.random(), start_up)
        await world.kill(moment, random)
    await world.answers(200)
    await world.finish_stories(patience)

    await world.kill("at rest", random)
    await world.answers(200)
    world.begin_stories(within=0, kind="ask")
    await world.finish_stories(patience)
    return await world.faults(patience)


async def _wait_for(moment: str, world: World, chance: float, start_up: float) -> None:
    match moment:
        case "starting":
            await asyncio.sleep(chance * start_up)
        case "catching up":
            await world.answers(200, 503)
            await asyncio.sleep(chance * start_up / 2)
        case "working":
            await world.answers(200)
            await asyncio.sleep(chance * 2)
        case "in an effect":
            before = world.ledger.effects
            world.begin_stories(within=0, kind="approve")
            await world.answers(200)
            with suppress(AssertionError):
                await until(lambda: world.ledger.effects != before, seconds=20)
