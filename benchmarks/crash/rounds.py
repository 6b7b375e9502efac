"""A round: so many kills on one set of data, then peace, then the verdict."""

import asyncio
import logging
import pkgutil
import shutil
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

from benchmarks.crash.judge import Faults
from benchmarks.crash.world import PATIENCE, World, open_world
from tests.platforms.synapse import running_synapse
from tests.waiting import until

MOMENTS = ("starting", "catching up", "working", "working", "working", "in an effect")


def play_alone(system: str, kills: int, seed: int) -> tuple[Faults, Counter[str], str]:
    """With a Synapse of its own. Gives what went wrong, what people did, and a verdict to print."""

    async def played() -> tuple[Faults, Counter[str], bool]:
        opener = pkgutil.resolve_name(system)
        async with open_world(opener, synapse, folder, str(seed), encrypted=seed % 4 == 0) as world:
            found = await play(world, kills, str(seed))
            for room in world.rooms:
                messages = await room.chat.messages(room.id)
                (folder / room.chat.platform).write_text("\n".join(map(repr, messages)))
            return found, world.notes.acts, "Traceback" in world.system.log

    logging.getLogger("aiohttp.server").disabled = True  # The stand-ins lose their client at every kill.
    folder = Path(tempfile.mkdtemp(prefix=f"crash-{seed}-"))
    with running_synapse(folder / "synapse") as synapse:
        found, acts, traceback = asyncio.run(played())
    if (wrong := {count: cases for count, cases in found.items() if cases}) or traceback:
        return found, acts, f"{wrong or 'a traceback in the log'}; see {folder}"
    shutil.rmtree(folder)
    return found, acts, "clean"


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
