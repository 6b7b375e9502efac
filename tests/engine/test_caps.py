"""A cap is passed by one model call at most, however the work is spread."""

import asyncio

import pytest

from bot.core.config.load import load
from bot.core.workspace import opened
from bot.operations import keys
from bot.operations.caller import Caller
from gate.roles import OPERATOR
from tests.stand_ins.model import KEY, Reply, call, says
from tests.waiting import until

CENT = 10_000
PRICED = {"prices": {"input": 0, "output": 500}, "max_tokens": 20}
"""A reply of the stand-in has 20 tokens, so each call costs a cent, which is also its worst case."""
A_CENT_A_CALL = {"models": {"default": PRICED}}


def spent(team):
    return team.query("SELECT sum(cost) FROM spend")[0][0]


def plan(prefix, size):
    return call("plan", nodes=[{"id": f"n{n}", "task": f"{prefix} {n}."} for n in range(size)])


async def test_a_roll_over_does_not_renew_the_money(team):
    await team.start(max_cost=0.025, max_steps=2, auto_continue=9, tables=A_CENT_A_CALL)
    team.model.answer = lambda request: says(call("ops__lookup", service=str(len(request.turns))))
    thread = await team.says("ann", "@helper go on and on")

    await thread.sees("This run has spent its budget.")
    assert len(team.model.requests) == 3 and spent(team) == 3 * CENT


async def test_a_plan_of_plans_shares_one_cap(team):
    def answer(request):
        if "Branch" in request.turns[0]["text"] and not request.results:
            return says(plan("Leaf", 8), delay=0.05)
        return says(call("ops__lookup", service="more"), delay=0.05)

    await team.start(max_cost=0.125, tables=A_CENT_A_CALL)
    team.model.will(plan("Branch", 8))
    team.model.answer = answer
    thread = await team.says("ann", "@helper go wide")

    await thread.sees("This run has spent its budget.", seconds=60)
    assert len(team.model.requests) == 13 and spent(team) == 13 * CENT


async def test_a_subtasks_own_cap_covers_what_it_delegates(team):
    await team.start(
        agents=("helper", "scout"), tables=A_CENT_A_CALL | {"agents": {"scout": {"max_cost": 0.025}}}
    )
    team.model.will(
        call("delegate", agent="scout", task="Look."), call("delegate", agent="helper", task="Dig.")
    )
    team.model.answer = lambda request: (
        says("Scout ran out.") if "go deep" in request.heard else says(call("ops__lookup", service="more"))
    )
    thread = await team.says("ann", "@helper go deep")

    await thread.sees("Scout ran out.")
    assert spent(team) == (2 + 3) * CENT


async def test_tasks_that_start_together_wait_for_room_under_the_monthly_cap(team):
    await team.start(tables=A_CENT_A_CALL | {"limits": {"monthly_cost": 0.025}})
    threads = [await team.says("ann", f"@helper job {number}") for number in range(12)]
    first = [await team.model.asked() for _ in range(3)]
    await asyncio.gather(*(thread.sees("Working") for thread in threads))
    assert len(team.model.requests) == 3

    for request in first:
        request.reply("Done.")
    await until(lambda: not team.query("SELECT 1 FROM tasks WHERE state = 'working'"), "all to end")
    states = team.query("SELECT state, count(*) FROM tasks GROUP BY state ORDER BY state")
    assert states == [("finished", 3), ("out_of_budget", 9)] and spent(team) == 3 * CENT


async def test_a_call_that_was_held_goes_on_when_the_others_cost_less_than_feared(team):
    roomy = {"models": {"default": PRICED | {"max_tokens": 2000}}, "limits": {"monthly_cost": 0.5}}
    await team.start(tables=roomy)
    team.model.answer = lambda request: says("Done.", delay=0.05)
    threads = [await team.says("ann", f"@helper job {number}") for number in range(6)]

    for thread in threads:
        await thread.sees("Done.", "Finished")
    assert not team.query("SELECT 1 FROM reservations")


async def test_a_task_that_waits_for_room_can_be_stopped(team):
    await team.start(tables=A_CENT_A_CALL | {"limits": {"monthly_cost": 0.005}})
    await team.says("bob", "@helper first")
    await team.model.asked()
    thread = await team.says("ann", "@helper second")
    await thread.click("ann", await thread.sees("Working"), "Stop")

    await thread.sees("Stopped by Ann")
    assert len(team.model.requests) == 1


async def test_attempts_that_break_off_count_toward_the_cap(team):
    dear_input = {"models": {"default": {"prices": {"input": 100, "output": 0}}}}
    await team.start(max_cost=0.015, tables=dear_input)
    team.model.answer = lambda request: Reply("Half", cut_off=True)
    thread = await team.says("ann", "@helper go")

    await thread.sees("Failed")
    assert len(team.model.requests) == 2 and spent(team) == 2 * CENT


async def test_a_call_that_a_crash_cut_off_counts_its_input_and_holds_nobody_up(real_team):
    team = real_team
    prices = {"models": {"default": {"prices": {"input": 1, "output": 100}}}}
    await team.start(tables=prices | {"limits": {"monthly_cost": 1}})
    thread = await team.says("ann", "@helper go")
    lost = await team.model.asked()
    await team.bot.kill()
    team.model.will("Done.")
    await team.bot.start()

    await thread.sees("Done.", "Finished")
    assert lost.size / 8 < spent(team) - (100 + 20 * 100) < lost.size / 2


@pytest.mark.parametrize("own_model_fails", [False, True])
async def test_an_own_key_lifts_the_monthly_cap_but_not_for_a_fallback_on_the_shared_key(
    team, own_model_fails
):
    models = {"default": PRICED | {"fallback": "spare"}, "spare": team.model.config() | PRICED}
    await team.start(tables={"models": models, "limits": {"monthly_cost": 0.005}})
    team.model.will("That was the month's budget.")
    await (await team.says("ann", "@helper one")).sees("Finished")
    async with opened(load(team.bot.path)) as workspace:
        await keys.set_key(Caller(workspace, OPERATOR, "cli"), "default", f"{KEY}-own")

    team.model.will(Reply("no", status=400) if own_model_fails else "On our own key.", "On the shared key.")
    thread = await team.says("ann", "@helper two")
    await thread.sees("Failed" if own_model_fails else "On our own key.")
    assert len(team.model.requests) == 2


async def test_under_a_cap_no_work_goes_to_a_model_without_a_price(team):
    local = team.model.config() | {"model": "homegrown"}
    agents = {"helper": {"max_cost": 1}, "scout": {"model": "local"}}
    await team.start(agents=("helper", "scout"), tables={"models": {"local": local}, "agents": agents})
    team.model.will(call("delegate", agent="scout", task="Look."), "I will do it myself.")

    await (await team.says("ann", "@helper go")).sees("do it myself")
    assert "scout is not an agent that may work here" in team.model.requests[1].results[0]
