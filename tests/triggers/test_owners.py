"""A trigger made in chat runs only while its owner is known to be in its room."""

from tests.stand_ins.model import call
from tests.triggers.automation import make_due, tasks
from tests.waiting import until


async def test_a_schedule_pauses_when_nobody_can_tell_whether_its_owner_is_in_its_room(team):
    await team.start()
    arguments = {"when": "0 9 * * *", "prompt": "Sum up the night"}
    team.model.will(call("use_tool", name="schedule", arguments=arguments), "It is set.", "All quiet.")
    thread = await team.says("ann", "@helper sum up the night here every morning")
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("It is set.")
    await team.chat.remove(team.room, "ann")
    await team.chat.remove(team.room)

    make_due(team)
    await until(lambda: len(tasks(team)) > 1 or team.query("SELECT 1 FROM triggers WHERE paused <> ''"))
    assert len(tasks(team)) == 1
    [(why,)] = team.query("SELECT paused FROM triggers")
    assert why == "I cannot tell whether Ann is still in its room. Add me to it again."
