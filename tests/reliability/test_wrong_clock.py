"""A clock that is ahead, and is then corrected."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from bot.app.upkeep import housekeeping
from storage import credentials
from storage.database import now
from tests.api.client import AGENT_TOKEN, claimed
from tests.clocks import DAY, HOUR, move_the_clock
from tests.stand_ins.model import call, says
from tests.triggers.automation import ANNS, SECRET, acting_as, deliver, start, tasks
from tests.upkeep.make_fixture import FIXTURES, configure
from tests.waiting import until

YEAR = 365 * DAY
RETENTION = {"retention": {"task_days": 30, "audit_days": 30}}


def due_in(team):
    return (team.query("SELECT due_at FROM triggers")[0][0] or 2**62) - now()


async def after_a_stop(team, patch, milliseconds):
    await team.bot.stop()
    move_the_clock(patch, milliseconds)
    await team.bot.start()


async def expire(team):
    """What the bot does each hour."""
    async with acting_as(team, "ann") as ann:
        await housekeeping.expire(ann.workspace)
    return [title for (title,) in team.query("SELECT title FROM tasks ORDER BY title")]


async def run_for(team, patch, hours):
    async with acting_as(team, "ann") as ann:
        for _ in range(hours):
            move_the_clock(patch, HOUR)
            await housekeeping.expire(ann.workspace)


async def deploys(team, title):
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", f"@helper {title}")
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("It is live.", "Finished")
    await team.idle()


@pytest.mark.parametrize("restart", [False, True])
async def test_an_hourly_schedule_runs_within_the_hour(team, patch, restart):
    team.model.answer = lambda request: says("All is well.")
    await start(team, schedules={"check": ANNS | {"prompt": "Check", "cron": "0 * * * *"}})
    await after_a_stop(team, patch, YEAR)
    await until(lambda: tasks(team) == [("schedule", "finished")], "the run that seems to be late")
    if restart:
        await after_a_stop(team, patch, -YEAR)
    else:
        move_the_clock(patch, -YEAR)
    await until(lambda: due_in(team) <= HOUR, "the next run to be within the hour")

    await after_a_stop(team, patch, due_in(team))
    await until(lambda: tasks(team) == [("schedule", "finished")] * 2, "that run")


async def test_a_small_step_back_repeats_no_run_and_a_single_run_is_not_lost(team, patch):
    soon = datetime.now(UTC) + timedelta(hours=1)
    daily = ANNS | {"prompt": "Report", "cron": f"{soon.minute} {soon.hour} * * *"}
    once = ANNS | {"prompt": "Remind me", "at": soon + timedelta(minutes=30)}
    team.model.answer = lambda request: says("Reported.")
    await start(team, schedules={"daily": daily})
    await team.bot.stop()
    move_the_clock(patch, 2 * HOUR)
    await team.restart({"schedules": {"once": once}})
    await until(lambda: tasks(team) == [("schedule", "finished")])
    daily_due = team.query("SELECT due_at FROM triggers WHERE id = 'daily'")

    move_the_clock(patch, -2 * HOUR)
    await until(lambda: team.query("SELECT 1 FROM triggers WHERE id = 'once' AND due_at IS NOT NULL"))
    assert team.query("SELECT due_at FROM triggers WHERE id = 'daily'") == daily_due


async def test_a_burst_ends_on_time(team, patch):
    move_the_clock(patch, YEAR)
    team.model.answer = lambda request: says("Seen.")
    watch = ANNS | {"on": "webhook", "secret": SECRET, "prompt": "Look", "burst": 1}
    await start(team, watches={"alerts": watch})
    for name in ("disk", "memory"):
        await deliver(team, "alerts", {"name": name})
    await team.idle()
    move_the_clock(patch, -YEAR)
    await until(lambda: due_in(team) <= 600_000, "the burst to end within ten minutes")
    await after_a_stop(team, patch, 600_000)
    await until(lambda: any("memory" in request.heard for request in team.model.requests))


async def test_a_card_is_still_reminded_of(team, patch):
    move_the_clock(patch, YEAR)
    await team.start()
    team.model.will(call("ops__deploy", service="api"))
    await (await team.says("ann", "@helper ship it")).card()
    await team.idle()
    move_the_clock(patch, -YEAR)
    await until(lambda: team.query("""SELECT 1 FROM steps WHERE body LIKE '%"reminded"%'"""), "a reminder")


async def test_a_lease_and_a_sign_in_link_last_no_longer_than_they_should(team, patch):
    move_the_clock(patch, YEAR)
    await team.start(token=AGENT_TOKEN, tables=team.linking("ann"))
    await team.dms("ann", "take your time")
    held = await claimed(team, lease_seconds=1)
    async with acting_as(team, "ann") as ann:
        async with ann.workspace.store.transaction() as tx:
            link = await credentials.issue(tx, "link", ann.person)
        move_the_clock(patch, -YEAR)
        heir = await claimed(team, wait=15)
        assert heir and heir.claim["task"] == held.claim["task"] and await held.is_dead()
        move_the_clock(patch, HOUR)
        async with ann.workspace.store.reading() as tx:
            assert not await credentials.holder(tx, "link", link)


async def test_a_jump_ahead_ends_no_token_for_good(team, patch):
    await start(team)
    async with acting_as(team, "ann") as ann:
        async with ann.workspace.store.transaction() as tx:
            token = await credentials.issue(tx, "token", ann.person)
        move_the_clock(patch, 2 * YEAR)
        async with ann.workspace.store.transaction() as tx:
            assert not await credentials.holder(tx, "token", token)
            await credentials.issue(tx, "link", ann.person)
        move_the_clock(patch, -2 * YEAR)
        async with ann.workspace.store.reading() as tx:
            assert await credentials.holder(tx, "token", token)


async def test_what_was_spent_in_a_month_to_come_does_not_use_up_this_one(team, patch):
    move_the_clock(patch, YEAR)
    await start(team, limits={"monthly_cost": 0.000001})
    team.model.will("Hello.", "Hello again.")
    await (await team.dms("bob", "hello")).sees("Hello.")
    move_the_clock(patch, -YEAR)
    await (await team.says("bob", "@helper hello")).sees("Hello again.")


@pytest.mark.parametrize("restart", [False, True])
async def test_a_jump_ahead_deletes_nothing_recent(team, patch, restart):
    await start(team, **RETENTION)
    await deploys(team, "recent")
    audit = team.audit()
    if restart:
        await after_a_stop(team, patch, YEAR)
    else:
        move_the_clock(patch, YEAR)
    assert await expire(team) == ["recent"]
    await run_for(team, patch, hours=48)
    await after_a_stop(team, patch, -YEAR)
    assert await expire(team) == ["recent"] and team.audit() == audit != []


async def test_after_a_long_downtime_each_task_goes_once_it_has_had_the_rest_of_its_days(team, patch):
    await start(team, **RETENTION)
    for title, days in [("overdue", 31), ("nearly due", 29), ("recent", 0)]:
        await deploys(team, title)
        team.query("UPDATE tasks SET updated_at = updated_at - ? WHERE title = ?", days * DAY, title)
    await after_a_stop(team, patch, YEAR)
    assert await expire(team) == ["nearly due", "recent"]
    await run_for(team, patch, hours=26)
    assert await expire(team) == ["recent"]
    await deploys(team, "later")
    for left in [["later", "recent"]] * 14 + [["later"], []]:  # A short downtime counts in full.
        move_the_clock(patch, 47 * HOUR if left != ["later"] else 40 * HOUR)
        assert await expire(team) == left
    assert not team.audit()


@pytest.mark.parametrize("platform", ["console"])
async def test_a_clock_that_is_ahead_at_an_upgrade_deletes_nothing_recent(team, patch, tmp_path):
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data" / "threadwork.db")) as database:
        database.executescript(f"BEGIN; {(FIXTURES / '0.2.0.sql').read_text('utf-8')} COMMIT;")
    before = team.query("SELECT title FROM tasks ORDER BY title")
    configure(team)
    team.bot.configure(RETENTION)
    move_the_clock(patch, YEAR)
    assert await expire(team) == [title for (title,) in before]
