"""Kill the bot under load, and count what went wrong. Exits 1 if anything did."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed

from benchmarks.crash.rounds import play_alone


def run(system: str, kills: int, per_round: int, first_seed: int, at_once: int) -> bool:
    totals, acts, began = Counter[str](), Counter[str](), time.monotonic()
    with ProcessPoolExecutor(at_once) as pool:
        rounds = {
            pool.submit(play_alone, system, min(per_round, kills - done), seed): seed
            for seed, done in enumerate(range(0, kills, per_round), first_seed)
        }
        for round in as_completed(rounds):
            found, load, verdict = round.result()
            totals.update({count: len(cases) for count, cases in found.items()})
            acts += load
            print(f"{time.monotonic() - began:.0f} s, seed {rounds[round]}: {verdict}", flush=True)
    print("\nLoad:", ", ".join(f"{times:,} {act}" for act, times in sorted(acts.items())))
    for count, times in totals.items():
        print(f"{times:5} {count}")
    return not totals.total()


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.crash", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--round", type=int, default=25, help="kills on one set of data and accounts")
    parser.add_argument("--seed", type=int, default=1, help="of the first round; each round adds one")
    parser.add_argument("--at-once", type=int, default=4, help="rounds that run side by side")
    parser.add_argument("--system", default="benchmarks.crash.system:one_process", help="an Opener")
    given = parser.parse_args()
    sys.exit(not run(given.system, given.kills, given.round, given.seed, given.at_once))
