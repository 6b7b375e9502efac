"""A trigger's run notifies its owner when it has something to say, and otherwise posts nothing."""

from tests.stand_ins.model import call, says
from tests.triggers.automation import ANNS, dm_thread, instructions, make_due, start, tasks
from tests.waiting import until
from tests.waits.coming_back import crash, everywhere, notifies

MONITOR = ANNS | {"cron": "0 9 * * *", "prompt": "Tell me when the version changes."}


async def run_it(team):
    before = len(tasks(team))
    make_due(team)
    await until(lambda: tasks(team)[before:] == [("schedule", "finished")], "the run to end")


@everywhere
async def test_a_monitor_reports_one_change_in_ten_runs_and_posts_nothing_else(real_team):
    team, live = await start(real_team, schedules={"version": MONITOR}), "41"
    await team.chat.dm("ann")

    def answer(request):
        is_news = live != "41" and f"Version {live} is live." not in request.heard
        return says(f"Version {live} is live." if is_news else "NO_REPLY", delay=0.25)

    team.model.answer = answer
    for run in range(10):
        live = "41" if run < 3 else "42"
        await run_it(team)
        if run == 5:
            await crash(team)

    await team.idle()
    root, report = await team.chat.dms("ann")
    assert "From schedule version" in root.text and "Version 42 is live." in report.text
    await notifies(team, report)
    last = team.model.requests[-1]
    assert "last report, of " in last.heard and "Version 42" not in instructions(last)


async def test_a_run_that_works_and_then_has_nothing_to_say_leaves_no_trace_in_a_room(team):
    await start(team)
    await team.restart({"rules": {"look": ANNS | {"room": f"mattermost:{team.room}", "prompt": "Check it."}}})
    writes = []
    team.chat.on_write.append(lambda action, post: writes.append(action))
    team.model.will(says("Looking.", call("ops__lookup", service="api"), delay=0.4), "NO_REPLY")
    await team.says("bob", "All is well")

    await until(lambda: tasks(team) == [("channel rule", "finished")])
    await team.idle()
    assert writes == []


async def test_a_report_to_one_persons_dm_is_not_shown_to_the_next_owner(team):
    await start(team, schedules={"version": MONITOR})
    team.model.will("For Ann's eyes.", "NO_REPLY")
    await run_it(team)
    await team.restart({"schedules": {"version": {"owner": "bob"}}})
    await run_it(team)

    assert "For Ann's eyes." not in team.model.requests[1].heard


async def test_a_reminder_is_not_invited_to_stay_silent_and_cannot(team):
    await start(team, schedules={"bins": MONITOR | {"prompt": "Remind me of the bins.", "reminder": True}})
    team.model.will("NO_REPLY")
    make_due(team)

    thread = await dm_thread(team, "ann", "Remind me of the bins.")
    assert (await thread.sees("gave no answer")).notified == {"ann"}
    assert "NO_REPLY" not in team.model.requests[0].heard
