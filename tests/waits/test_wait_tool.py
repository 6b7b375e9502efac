"""A task sleeps until a time, and the same run goes on."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.operations.tools.waiting import deadline_of
from skills.tool import ToolError
from tests.clocks import DAY, HOUR
from tests.stand_ins.model import call, says
from tests.triggers.automation import ANNS, make_due, says_word, start, tasks
from tests.waiting import until
from tests.waits.coming_back import crash, everywhere, in_state, later, notifies, past

AUCKLAND = "Pacific/Auckland"


@everywhere
async def test_a_reminder_that_falls_due_after_a_kill_arrives_once_and_notifies(real_team):
    team = await real_team.start()
    team.model.will(says("I will remind you.", call("wait", seconds=2)), "Time to stretch.")
    thread = await team.says("ann", "@helper remind me to stretch")
    await in_state(team, "waiting")
    await team.bot.kill()
    await past(team.query("SELECT waits_until FROM tasks")[0][0] or 0)
    await team.bot.start()

    await notifies(team, await thread.sees("Time to stretch."))
    await crash(team)
    await team.settle()
    assert len([post for post in await thread.posts() if post.notified]) == 1
    assert len(team.model.requests) == 2 and "It is now" in team.model.requests[1].results[0]
    assert team.audit() == []


async def test_every_surface_says_until_when_it_waits_and_a_reply_wakes_it(team, cli):
    await start(team)
    await says_word(team, "ann", f"settings time zone {AUCKLAND}", AUCKLAND)
    nine = (datetime.now(ZoneInfo(AUCKLAND)) + timedelta(2)).replace(
        hour=9, minute=0, second=0, microsecond=0
    )
    team.model.will(call("wait", until=f"{nine:%Y-%m-%d %H:%M}"), "Cancelled.")
    thread = await team.says("ann", "@helper remind me at nine")

    shown = f"Waiting until {nine:%a} {nine.day} {nine:%b %Y} 09:00 ({AUCKLAND})"
    await thread.sees(shown, buttons={"Stop"})
    await thread.marked("⏳")
    assert shown in (await says_word(team, "ann", "tasks", "Coming back later: 1")).replace("\\", "")
    assert "waiting until" in (await cli.run("task", "list")).out
    (listed,) = json.loads((await cli.run("task", "list", "--state", "waiting", "--json")).out)
    assert listed["waits_until"] == nine.timestamp() * 1000

    await thread.reply("bob", "never mind")
    await thread.sees("Cancelled.")
    assert team.query("SELECT state, waits_until, wake_at FROM tasks") == [("finished", None, None)]


@pytest.mark.parametrize("platform", ["slack", "mattermost"])
async def test_the_time_zone_is_the_profiles_until_one_is_set(team):
    if team.chat.platform == "slack":
        team.chat.workspace.users["U0ANN"]["tz"] = AUCKLAND
    else:
        zones = {
            "useAutomaticTimezone": "true",
            "automaticTimezone": AUCKLAND,
            "manualTimezone": "Asia/Tokyo",
        }
        team.chat.site.users[team.chat.ids["ann"]]["timezone"] = zones
    await start(team)
    team.model.answer = lambda request: says(call("schedule", prompt="Triage.", when="0 9 * * 1-5"))
    await (await team.says("ann", "@helper triage on weekdays at 9")).card(AUCKLAND)
    await (await team.says("bob", "@helper triage on weekdays at 9")).card("(UTC)")
    await says_word(team, "ann", "settings time zone Europe/Berlin", "Berlin")
    await (await team.says("ann", "@helper triage on weekdays at 9")).card("Europe/Berlin")


@pytest.mark.parametrize(
    ("seconds", "until", "complaint"),
    [
        (30 * 86_400 + 1, "", "at most 30 days"),
        (-1, "", "above 0"),
        (1e300, "", "at most 30 days"),
        (0, "1970-03-01 09:00", "at most 30 days"),
        (0, "1969-03-01 09:00", "has passed"),
        (0, "tomorrow", "YYYY-MM-DD"),
    ],
)
def test_a_wait_that_cannot_be_says_why(seconds, until, complaint):
    with pytest.raises(ToolError, match=complaint):
        deadline_of(seconds, until, "UTC", [], at=0)


async def test_it_wakes_fifty_times_without_a_word_and_no_more(team):
    await team.start(max_steps=5)
    team.model.answer = lambda request: says(
        "I give up." if "50 times" in request.news else call("wait", seconds=0.02)
    )
    thread = await team.says("ann", "@helper keep looking")
    await thread.sees("I give up.", seconds=60)
    assert len(team.model.requests) == 52

    team.model.will(call("wait", seconds=3600))
    await thread.reply("ann", "once more")
    await thread.sees("Waiting until")


async def test_max_cost_covers_the_run_through_its_waits(team):
    await team.start(max_cost=0.5, tables={"models": {"default": {"prices": {"input": 10, "output": 0}}}})
    team.model.answer = lambda request: says(call("wait", seconds=0.02), tokens=(20_000, 1))
    await (await team.says("ann", "@helper keep looking")).sees("spent its budget")
    assert len(team.model.requests) == 3


async def test_a_wait_is_not_working_time(team, patch):
    await team.start(timeout_seconds=60)
    team.model.will(call("wait", seconds=20 * 86_400), call("ops__lookup", service="api"), "Still fine.")
    thread = await team.says("ann", "@helper check in twenty days")
    await thread.sees("Waiting until")
    await later(team, patch, 10 * DAY)
    assert tasks(team) == [("mention", "waiting")]
    await later(team, patch, 10 * DAY)
    await thread.sees("Still fine.")


async def test_a_clock_that_is_set_back_does_not_lengthen_a_wait(team, patch):
    await team.start()
    await later(team, patch, 400 * DAY)
    team.model.will(call("wait", seconds=3600), "An hour has passed.")
    thread = await team.says("ann", "@helper wait an hour")
    await thread.sees("Waiting until")
    ahead = team.query("SELECT waits_until FROM tasks")[0][0]

    await later(team, patch, -400 * DAY)
    await until(lambda: team.query("SELECT 1 FROM tasks WHERE waits_until < ?", ahead - 399 * DAY))
    assert len(team.model.requests) == 1
    await later(team, patch, HOUR)
    await thread.sees("An hour has passed.")


async def test_a_schedule_skips_a_run_while_its_last_one_waits(team):
    await start(team, schedules={"look": ANNS | {"cron": "0 9 * * *", "prompt": "Look."}})
    team.model.will(call("wait", seconds=3600))
    make_due(team)
    await in_state(team, "waiting")
    make_due(team)

    await team.gets_dm("ann", "has not ended (waiting)")
    assert tasks(team) == [("schedule", "waiting")]
