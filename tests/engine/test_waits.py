"""Any tool can wait. The task then holds only rows, and the tool is called again when its wait ends."""

import pytest

from bot.core.config.load import load
from bot.core.workspace import opened
from bot.engine.agents.resources import Resources
from skills.tool import tool
from storage import journal
from storage.database import now
from storage.steps import Waiting
from tests.stand_ins.model import call, says
from tests.waiting import until

HOUR = 3_600_000


async def sleep(context, milliseconds: int = HOUR):
    if waits := context.record.uses[context.call].waits:
        return f"Woken by {waits[-1].by}."
    return Waiting(context.call, "the bell", now() + milliseconds, "bell")


async def ship(context):
    return await sleep(context)


@pytest.fixture
async def waiting(team, patch):
    """Has the model make some calls, and gives their thread once the first one waits."""
    tools = [tool("read", "Sleep")(sleep), tool("irreversible", "Ship")(ship)]
    patch(Resources, "_declared", lambda *_: tools)
    await team.start()

    async def after(*calls, approved=False):
        team.model.will(says(*calls), "That is all.")
        thread = await team.says("ann", "@helper go")
        if approved:
            await thread.click("ann", await thread.card(), "Approve")
        await until(lambda: team.query("SELECT 1 FROM steps WHERE body LIKE '%\"waiting\"%'"))
        return thread

    return after


async def ring(team):
    async with opened(load(team.bot.path)) as workspace, workspace.store.transaction() as tx:
        await journal.announce(tx, "bell")


async def test_a_time_comes(team, waiting):
    await (await waiting(call("sleep", milliseconds=50))).sees("That is all.")

    assert team.model.requests[1].results == ["Woken by time."]


async def test_an_event_comes_after_a_restart_and_later_calls_follow_it(team, waiting):
    thread = await waiting(call("sleep"), call("ops__lookup", service="api"))
    await team.restart()
    team.ops.reset()
    await ring(team), await ring(team)

    await thread.sees("That is all.")
    assert team.model.requests[1].results[0] == "Woken by event." and team.ops.ledger == ["lookup api"]


async def test_an_approval_outlasts_its_calls_wait(team, waiting):
    thread = await waiting(call("ship"), approved=True)
    await team.restart()
    await ring(team)

    await thread.sees("That is all.")
    assert team.model.requests[1].results == ["Woken by event."]
    assert [action for action, _ in team.audit()] == ["propose", "approve"]


async def test_a_reply_ends_a_wait_early(team, waiting):
    thread = await waiting(call("sleep"))
    await thread.reply("bob", "never mind")

    await thread.sees("That is all.")
    assert "The wait for the bell ended early" in team.model.requests[1].results[0]
    assert "never mind" in team.model.requests[1].news


async def test_stop_ends_a_wait_and_its_event_then_wakes_nothing(team, waiting):
    thread = await waiting(call("ship"), approved=True)
    await thread.reply("ann", "stop")
    await thread.sees("Stopped by Ann", "Nothing was changed.")
    await ring(team)

    assert team.query("SELECT state, awaits FROM tasks") == [("stopped", None)]


async def test_two_questions_in_one_reply_are_put_one_at_a_time(team):
    await team.start(ask=["*"])
    team.model.will(
        says(call("ask_person", question="Which?"), call("ask_person", question="When?")), "Good."
    )
    thread = await team.says("ann", "@helper go")
    await thread.sees("Which?")
    await thread.reply("ann", "the api")

    await thread.sees("Good.")
    first, second = team.model.requests[1].results
    assert "the api" in first and "Not run" in second
