"""Kill the bot under load, and count what went wrong. Exits 1 if anything did."""

import argparse
import asyncio
import logging
import pkgutil
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.crash.rounds import play
from benchmarks.crash.system import Opener
from benchmarks.crash.world import World, open_world
from tests.platforms.synapse import running_synapse


async def run(opener: Opener, kills: int, per_round: int, first_seed: int) -> bool:
    totals, acts, began = Counter[str](), Counter[str](), time.monotonic()
    for seed, done in enumerate(range(0, kills, per_round), first_seed):
        folder, now = Path(tempfile.mkdtemp(prefix=f"crash-{seed}-")), min(per_round, kills - done)
        with running_synapse(folder / "synapse") as synapse:
            async with open_world(opener, synapse, folder, str(seed)) as world:
                found = await play(world, now, str(seed))
                wrong = {count: cases for count, cases in found.items() if cases}
                if keep := wrong or "Traceback" in world.system.log:
                    await _save_rooms(world, folder)
        totals.update({count: len(cases) for count, cases in found.items()})
        acts += world.notes.acts
        verdict = f"{wrong or 'a traceback in the log'}; see {folder}" if keep else "clean"
        print(f"{done + now} kills, {time.monotonic() - began:.0f} s, seed {seed}: {verdict}", flush=True)
        if not keep:
            shutil.rmtree(folder)
    print("\nLoad:", ", ".join(f"{times:,} {act}" for act, times in sorted(acts.items())))
    for count, times in totals.items():
        print(f"{times:5} {count}")
    return not totals.total()


async def _save_rooms(world: World, folder: Path) -> None:
    for room in world.rooms:
        (folder / room.chat.platform).write_text("\n".join(map(repr, await room.chat.messages(room.id))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.crash", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--round", type=int, default=25, help="kills on one set of data and accounts")
    parser.add_argument("--seed", type=int, default=1, help="of the first round; each round adds one")
    parser.add_argument("--system", default="benchmarks.crash.system:one_process", help="an Opener")
    given = parser.parse_args()
    logging.getLogger("aiohttp.server").disabled = True  # The stand-ins lose their client at every kill.
    sys.exit(not asyncio.run(run(pkgutil.resolve_name(given.system), given.kills, given.round, given.seed)))
