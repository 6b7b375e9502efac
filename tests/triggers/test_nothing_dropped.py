"""A webhook that was accepted reaches a task, whole and once."""

import json
import re

from tests.clocks import DAY, HOUR, move_the_clock
from tests.stand_ins.model import call, says
from tests.triggers.automation import (
    ANNS,
    SECRET,
    deliver,
    dm_thread,
    instructions,
    make_due,
    start,
    tasks,
)
from tests.waiting import until

ALERTS = ANNS | {"on": "webhook", "secret": SECRET, "prompt": "Look into {name}"}
DISK = {"name": "disk"}


async def watching(team, limits=None, **watch):
    await start(team, watches={"alerts": ALERTS | watch}, limits=limits or {})
    team.model.answer = lambda request: says("Seen.")


async def tasks_after(team, body, status=202, **headers):
    assert await deliver(team, "alerts", body, headers=headers) == status
    await team.idle()
    return len(tasks(team))


def numbers(text):
    return [int(number) for number in dict.fromkeys(re.findall(r"disk-(\d+)", text))]


def events_file(team):
    [file] = team.bot.folder.glob("data/tasks/*/inbox/events.jsonl")
    return [json.loads(line) for line in file.read_text().splitlines()]


async def test_a_burst_outlives_a_kill_and_its_overflow_is_in_a_file_that_the_agent_reads(real_team):
    team = real_team
    await watching(team)
    assert {await deliver(team, "alerts", {"name": f"disk-{n}"}) for n in range(40)} == {202}
    await team.gets_dm("ann", "any more that come now are merged")
    await team.idle()
    assert sorted(n for request in team.model.requests for n in numbers(request.heard)) == [*range(5)]
    await team.bot.kill()
    team.model.answer = lambda it: says(
        "Read." if it.results else call("read_file", path="inbox/events.jsonl")
    )
    await team.bot.start()
    make_due(team)

    await (await dm_thread(team, "ann", "events came in a burst, and are merged here.")).sees("Read.")
    told, read = team.model.requests[-2:]
    assert numbers(told.heard) + numbers(read.results[0]) == [*range(5, 40)]
    assert "inbox/events.jsonl holds 15 more events" in instructions(told)
    assert not team.query("SELECT 1 FROM held_events")


async def test_a_burst_too_large_for_one_task_goes_to_several(team, patch):
    patch("storage.held.MOST_CHARACTERS_AT_ONCE", 3500)
    await watching(team, burst=1)
    for number in range(7):
        await tasks_after(team, {"name": f"disk-{number}", "log": "x" * 1000})
    make_due(team)
    await until(lambda: len(team.model.requests) == 3)
    assert sorted(numbers(it.heard) for it in team.model.requests) == [[0], [1, 2, 3], [4, 5, 6]]


async def test_the_model_gets_the_whole_body_beside_a_prompt_with_a_place(real_team):
    team = real_team
    await watching(team)
    await tasks_after(team, DISK | {"status": "resolved"})
    await tasks_after(team, long := DISK | {"log": "x" * 300_000, "status": "firing"})

    small, large = team.model.requests
    assert "resolved" in small.heard and "resolved" not in instructions(small)
    assert "events.jsonl" not in small.heard and "events.jsonl holds the whole of" in instructions(large)
    assert large.size < 100_000 and events_file(team) == [{"{name}": "disk", "body": long}]


async def test_events_wait_out_the_limit_on_new_tasks(team, patch):
    await watching(team, {"tasks_per_minute": 1})
    assert [await tasks_after(team, {"name": f"disk-{n}"}) for n in range(3)] == [1, 1, 1]
    await team.gets_dm("ann", "Its events are kept")
    move_the_clock(patch, 61_000)
    await team.restart()
    await until(lambda: len(team.model.requests) == 2)
    assert numbers(team.model.requests[1].heard) == [1, 2]


async def test_a_watch_that_holds_too_many_accepts_no_more(team, patch):
    patch("bot.surfaces.webhooks.routes.MOST_HELD", 2)
    await watching(team, burst=1)
    for number, status in enumerate([202, 202, 202, 503]):
        await tasks_after(team, {"name": f"disk-{number}"}, status)


async def test_a_body_with_no_id_is_a_copy_for_two_minutes_and_then_a_new_alert(team, patch):
    await watching(team)
    counts = []
    for seconds in (0, 70, 70, 0, 4 * 3600):
        move_the_clock(patch, seconds * 1000)
        counts.append(await tasks_after(team, DISK))
    assert counts == [1, 1, 2, 2, 3]


async def test_a_delivery_id_tells_a_copy_from_a_new_alert_at_any_time(team, patch):
    await watching(team)
    assert [await tasks_after(team, DISK, **{"X-GitHub-Delivery": id}) for id in "aab"] == [1, 1, 2]
    move_the_clock(patch, 30 * DAY)
    await team.restart()
    assert await tasks_after(team, DISK, **{"X-GitHub-Delivery": "a"}) == 2


async def test_a_changed_or_removed_id_does_not_keep_a_signed_body_good(team, patch):
    await watching(team)
    assert await tasks_after(team, DISK, **{"Idempotency-Key": "a"}) == 1
    move_the_clock(patch, DAY + HOUR)
    assert await tasks_after(team, {"name": "another"}) == 2
    for headers in ({"Idempotency-Key": "b"}, {"X-Gitea-Delivery": "c"}, {}):
        assert await tasks_after(team, DISK, 409, **headers) == 2
    assert await tasks_after(team, DISK, **{"Idempotency-Key": "b", "Authorization": f"Bearer {SECRET}"}) == 3
