import sys
from functools import partial
from pathlib import Path
from random import Random

import pytest

from benchmarks.crash.judge import faults
from benchmarks.crash.people import Notes
from benchmarks.crash.rounds import play
from benchmarks.crash.system import one_process
from benchmarks.crash.world import open_world
from tests.platforms import Seen
from tests.waiting import until


@pytest.mark.timeout(600)
async def test_a_short_round_of_kills_loses_and_repeats_nothing(synapse, tmp_path):
    async with open_world(one_process, synapse, tmp_path, seed="1") as world:
        found = await play(world, kills=7, seed="1")

        assert not any(found.values()), found
        assert world.ledger.effects and world.notes.stopped
        assert "Traceback" not in world.system.log


@pytest.mark.timeout(600)
async def test_a_bot_without_its_fence_is_caught(synapse, tmp_path):
    broken = partial(one_process, command=(sys.executable, str(Path(__file__).with_name("broken_bot.py"))))
    async with open_world(broken, synapse, tmp_path, seed="1") as world:
        await world.system.launch()
        await world.answers(200)
        await world.move_to_new_rooms()
        world.begin_stories(within=0, kind="approve")
        await until(lambda: world.ledger.effects, seconds=60)
        await world.kill("in an effect", Random(1))
        await world.answers(200)
        world.begin_stories(within=0, kind="reject")

        async def is_caught():
            found = await world.faults(patience=0)
            kinds = {case.split()[-1] for case in found["gated effects repeated or unapproved"]}
            return kinds == {"repeated", "unapproved"} and found["orphaned tool processes"]

        await until(is_caught, "repeated and unapproved effects, and an orphan", seconds=120)
        await world.finish_stories(patience=0)


def test_the_judge_counts_a_lost_answer_a_doubled_one_and_a_woken_task():
    notes = Notes(owed={"job1", "job2", "job3"}, to_stop={"job4": "root"}, stopped={"job4": 2})
    texts = "Answered job1 job2.", "Answered job2.", "Stopped by Ann."
    posts = [Seen(str(id), "helper", "root", text) for id, text in enumerate(texts)]

    found = faults(notes, posts, effects=[], activity={"job4": 3}, orphans=[])

    assert {count: cases for count, cases in found.items() if cases} == {
        "messages unanswered": ["job3"],
        "answers doubled": ["job2"],
        "stopped tasks woken": ["job4"],
    }
