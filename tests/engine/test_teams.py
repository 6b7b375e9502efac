import re

import pytest

from bot.core.config.load import load
from bot.core.workspace import opened
from bot.operations import sagas
from bot.operations.caller import Caller
from gate.roles import OPERATOR
from tests.stand_ins.model import call, says
from tests.team import Thread
from tests.waiting import until


def node(id, *needs, **more):
    return {"id": id, "task": f"Do part {id}.", "needs": list(needs), **more}


def part(request):
    """The node that a request is for, or None for the parent."""
    return match[1] if (match := re.search(r"Do part (\w+)\.", request.turns[0]["text"])) else None


async def asked_for(team, *ids):
    """Requests that are all open at the same time."""
    requests = {part(request): request for request in [await team.model.asked() for _ in ids]}
    assert requests.keys() == set(ids)
    return requests


async def test_a_childs_proposal_goes_to_the_requester_in_the_roots_thread(team):
    await team.start(agents=("helper", "scout"))
    team.model.will(call("delegate", agent="scout", task="Ship the api."), call("ops__deploy", service="api"))
    thread = await team.says("ann", "@helper the code word is heron; have it shipped")
    await thread.card("From scout", "Deploy (ops)")
    await thread.marked("✋")
    await team.dms("ann", "tasks")
    assert "Working" not in (await team.gets_dm("ann", "Waiting on you: 1")).text
    child = team.model.requests[1]
    assert "@scout," in child.system and "heron" not in child.heard and "ask_person" not in child.tools

    team.model.will("Shipped.", "Scout shipped it.")
    await thread.reply("ann", "approve")
    await thread.sees("Scout shipped it.", "Finished")
    assert team.model.requests[-1].results == ["Shipped."] and team.ops.ledger == ["deploy api"]
    assert sorted(team.query("SELECT origin FROM tasks")) == [("delegation",), ("mention",)]


async def test_a_parent_does_not_wait_for_an_agent_that_has_left_the_config(team):
    await team.start(agents=("helper", "scout"))
    team.model.will(call("delegate", agent="scout", task="Look into it."))
    thread = await team.says("ann", "@helper go")
    await team.model.asked()
    team.model.will("Scout has gone.")
    await team.restart({"agents": {"scout": None}})

    await thread.sees("Scout has gone.", "Finished")
    assert "no longer one of the agents" in team.model.requests[-1].results[0]


async def test_a_typed_decision_with_two_cards_waiting_is_asked_which(team):
    await team.start()
    team.model.will(call("plan", nodes=[node("a"), node("b")]))
    team.model.answer = lambda request: says(call("ops__deploy", service=part(request)))
    thread = await team.says("ann", "@helper go")
    await thread.card("service: a"), await thread.card("service: b")
    await thread.reply("ann", "approve")

    await thread.sees("Which one?")
    assert team.ops.ledger == []


async def test_a_plan_runs_branches_side_by_side_and_sends_work_back(team):
    await team.start()
    team.model.will(
        call("plan", nodes=[node("a"), node("b"), node("check", reviews="a"), node("sum", "a", "b")])
    )
    thread = await team.says("ann", "@helper go")
    first = await asked_for(team, "a", "b")
    await thread.sees("a working", "b working", "sum waiting · after a, b", "check waiting · reviews a")
    first["a"].reply("Draft one.")
    first["b"].reply("B is done.")
    (await asked_for(team, "check"))["check"].reply("REWORK: too short")
    again = (await asked_for(team, "a"))["a"]
    assert "Draft one." in again.heard and "too short" in again.heard
    again.reply("Draft two.")
    (await asked_for(team, "check"))["check"].reply("**ACCEPT**")
    last = (await asked_for(team, "sum"))["sum"]
    assert "Draft two." in last.heard and "B is done." in last.heard
    team.model.will("All done.")
    last.reply("Summed.")

    await thread.sees("All done.", "Finished")
    assert "## sum: done\nSummed." in team.model.requests[-1].results[0]


async def test_a_reply_under_a_childs_card_holds_up_no_node_and_is_read_after_the_decision(team):
    await team.start()
    team.model.will(call("plan", nodes=[node("a"), node("b"), node("c", "b"), node("d", "a")]))
    thread = await team.says("ann", "@helper go")
    running = await asked_for(team, "a", "b")
    running["a"].reply(call("ops__deploy", service="api"))
    card = await thread.card()
    await thread.reply("bob", "then leave d out")
    await thread.reply("ann", "yes, leave it out")
    await thread.sees("comes first")
    running["b"].reply("B.")
    (await asked_for(team, "c"))["c"].reply("C.")
    await thread.sees("c done")

    team.model.will("Shipped.", "I left d out.")
    await thread.click("ann", card, "Approve")

    await thread.sees("I left d out.", "Finished")
    news = team.model.requests[-1].news
    assert re.findall(r"## \w+: (.*)", news) == ["done", "done", "done", "not started"]
    assert "then leave d out" in news
    assert sum("comes first" in post.text for post in await thread.posts()) == 1


async def test_rework_is_bounded(team):
    await team.start()
    team.model.will(
        call("plan", nodes=[node("a"), node("check", reviews="a", max_rounds=2), node("use", "a")])
    )
    team.model.answer = lambda request: says(
        {"a": "Draft.", "check": "Not good.", None: "It failed."}[part(request)]
    )
    await (await team.says("ann", "@helper go")).sees("It failed.")

    assert [part(request) for request in team.model.requests] == [None, "a", "check", "a", "check", None]
    assert "## use: skipped" in team.model.requests[-1].results[0]


@pytest.mark.parametrize(
    ("on_failure", "slow", "later"),
    [("continue", "done", "done"), ("stop", "done", "not started"), ("abort", "stopped", "skipped")],
)
async def test_on_failure(team, on_failure, slow, later):
    await team.start()
    team.model.will(
        call("plan", on_failure=on_failure, nodes=[node("bad"), node("slow"), node("later", "slow")])
    )
    thread = await team.says("ann", "@helper go")
    running = await asked_for(team, "bad", "slow")
    team.model.answer = lambda request: says("Over.")
    running["bad"].reply(stop="refusal")
    await until(lambda: team.query("SELECT 1 FROM tasks WHERE state = 'failed'"))
    if on_failure != "abort":
        running["slow"].reply("Slow is done.")
    await thread.sees("Over.", "Finished")

    states = re.findall(r"## \w+: (.*)", team.model.requests[-1].results[0])
    assert states == ["failed", slow, later]


async def test_a_wave_waits_for_its_slowest_node(team):
    await team.start()
    team.model.will(call("plan", mode="wave", nodes=[node("quick"), node("slow"), node("next", "quick")]))
    thread = await team.says("ann", "@helper go")
    wave = await asked_for(team, "quick", "slow")
    wave["quick"].reply("Quick.")
    await thread.sees("quick done", "next waiting")
    wave["slow"].reply("Slow.")

    assert await asked_for(team, "next")


@pytest.mark.parametrize(
    ("nodes", "error"),
    [
        ([node("a", "b"), node("b", "a")], "cycle"),
        ([node("a", "nobody")], "not in the plan"),
        ([node("a"), node("a")], "Two nodes"),
        ([node("a", agent="ghost")], "not an agent"),
        ([node(f"n{number}") for number in range(51)], "50"),
    ],
)
async def test_a_bad_plan_goes_back_to_the_model(team, nodes, error):
    await team.start()
    team.model.will(call("plan", nodes=nodes), "I will do it myself.")
    await (await team.says("ann", "@helper go")).sees("myself")

    assert error in team.model.requests[1].results[0]


async def test_depth_and_turns_are_bounded(team):
    await team.start()
    team.model.answer = lambda r: says("Over.") if r.results else says(call("delegate", task="Pass it on."))
    await (await team.says("ann", "@helper go")).sees("Over.", "Finished")
    assert "cannot be delegated further" in team.model.requests[3].results[0]

    team.model.will(
        call("delegate", task="Look.", max_turns=2), *[call("list_files")] * 2, "I only looked.", "Capped."
    )
    await (await team.says("ann", "@helper go")).sees("Capped.")
    assert "all the turns" in team.model.requests[-1].results[0]


async def test_stop_reaches_every_child_and_names_their_changes(team):
    await team.start()
    team.model.will(call("plan", nodes=[node("a"), node("b"), node("c", "a")]))
    thread = await team.says("ann", "@helper go")
    running = await asked_for(team, "a", "b")
    running["a"].reply(call("ops__annotate", service="api", note="x"))
    (await team.model.asked()).reply(call("ops__deploy", service="api"))
    await thread.card()
    team.model.will("Stopped halfway.")
    await thread.reply("ada", "stop")

    await thread.sees("Stopped by Ada", "These changes stay", "Annotate (ops)")
    await thread.sees("Deploy (ops)", "task was stopped", buttons=set())
    assert running["b"].closed
    assert team.query("SELECT state FROM tasks") == [("stopped",)] * 3


async def test_childrens_spend_counts_toward_the_roots_cap(team):
    await team.start(max_cost=2.5, tables={"models": {"default": {"prices": {"input": 10_000, "output": 0}}}})
    team.model.will(call("delegate", task="Look."))
    team.model.answer = lambda request: says(call("list_files"))

    await (await team.says("ann", "@helper go")).sees("spent its budget")
    assert len(team.model.requests) == 3


async def test_a_handoff_starts_a_task_in_the_requesters_dm_in_the_same_saga(team):
    await team.start(agents=("helper", "scout"))
    team.model.will(call("handoff", agent="scout", task="Research Acme."))
    team.model.answer = lambda request: says(
        "Acme makes anvils." if "@scout," in request.system else "Handed over."
    )
    thread = await team.says("ann", "@helper who is Acme?")
    await thread.click("ann", await thread.card("Hand off to scout"), "Approve")
    await thread.sees("Handed over.", "Finished")

    root = await until(lambda: team.chat.dms("ann", "scout"))
    assert "Handed over by helper" in root[0].text
    await Thread(team.chat, await team.chat.dm("ann", "scout"), root[0].id).sees(
        "anvils", "Finished", agent="scout"
    )
    await (await team.says("bob", "@helper a stray one")).sees("Finished")
    async with opened(load(team.bot.path)) as workspace:
        [saga] = await sagas.list_sagas(access := Caller(workspace, OPERATOR, "cli"))
        assert ([task.origin for task in saga.tasks], saga.approvals) == (["mention", "handoff"], 1)
        assert saga.tokens == 360 and saga.worked and saga.cost == sum(task.cost for task in saga.tasks) > 0
        [(stray,)] = team.query("SELECT id FROM tasks WHERE title = 'a stray one'")
        await sagas.rename_saga(access, saga.id, "Acme")
        await sagas.merge_sagas(access, stray, saga.id)
        assert [(each.name, len(each.tasks)) for each in await sagas.list_sagas(access)] == [("Acme", 3)]


async def test_an_amendment_reaches_the_earlier_task_and_lists_no_private_one(team):
    await team.start()
    team.model.will("Booked for Monday.", "Noted.", call("my_tasks"))
    earlier = await team.says("ann", "@helper book the room")
    await earlier.sees("Monday", "Finished")
    await (await team.dms("ann", "my secret plan")).sees("Noted.", "Finished")
    thread = await team.says("ann", "@helper change what I asked earlier to Tuesday")
    request = await team.model.asked()
    assert "secret plan" not in request.results[0] and "1 more" in request.results[0]
    request.reply(
        call("amend_task", id=re.search(r"[0-9a-f]{16}", request.results[0])[0], message="Make it Tuesday")
    )
    team.model.answer = lambda r: says("Passed on." if r.results else "Moved to Tuesday.")
    await thread.click("ann", await thread.card("book the room"), "Approve")

    await earlier.sees("Ann, from another thread: Make it Tuesday")
    await earlier.sees("Moved to Tuesday.")


async def test_an_amendment_in_anothers_thread_finds_the_speakers_tasks(team):
    await team.start()
    team.model.will("Booked for Monday.", "Noted.", "Noon.", "Hello.", call("my_tasks"))
    earlier = await team.says("bob", "@helper book the room")
    await earlier.sees("Monday", "Finished")
    await (await team.dms("bob", "my secret plan")).sees("Noted.", "Finished")
    await (await team.says("ann", "@helper when is lunch?")).sees("Noon.", "Finished")
    thread = await team.says("ann", "@helper hi")
    await thread.sees("Hello.", "Finished")

    await thread.reply("bob", "change what I asked earlier to Tuesday")

    request = await team.model.asked()
    [found] = request.results
    assert "book the room" in found and "1 more" in found and "lunch" not in found and "secret" not in found
    request.reply(call("amend_task", id=re.search(r"[0-9a-f]{16}", found)[0], message="Make it Tuesday"))
    team.model.answer = lambda r: says("Passed on." if r.results else "Moved to Tuesday.")
    await thread.click("ann", await thread.card("book the room", "Asked for by", "Bob"), "Approve")
    await earlier.sees("Moved to Tuesday.")


async def test_a_ten_node_plan_survives_a_kill_at_each_of_its_stages(real_team):
    team = await real_team.start(provider="openai")
    nodes = [node(id) for id in "abc"] + [node("draft", "a", "b"), node("review", reviews="draft")]
    nodes += [
        node("x", "draft"),
        node("y", "draft", "c"),
        node("ship", "x", "y"),
        node("z", "ship"),
        node("w", "ship"),
    ]
    team.model.will(call("plan", nodes=nodes))
    thread = await team.says("ann", "@helper release it")

    async def stage(**replies):
        await asked_for(team, *replies)
        await team.bot.kill()
        await team.bot.start()
        for id, request in (await asked_for(team, *replies)).items():
            request.reply(replies[id])

    await stage(a="A.", b="B.", c="C.")
    await stage(draft="First.")
    await stage(review="REWORK: again")
    await stage(draft="Second.")
    await stage(review="ACCEPT")
    await stage(x="X.", y="Y.")
    await stage(ship=call("ops__deploy", service="api"))
    card = await thread.card()
    await team.bot.kill()
    await team.bot.start()
    await thread.click("ann", card, "Approve")
    await stage(ship="Shipped.")
    await stage(z="Z.", w="W.")
    request = await team.model.asked()
    assert (
        re.findall(r"## \w+: (\w+)", request.results[0]) == ["done"] * 10 and "Second." in request.results[0]
    )
    request.reply("Released.")

    await thread.sees("Released.", "Finished")
    assert team.ops.ledger == ["deploy api"]
    assert team.query("SELECT count(*) FROM tasks WHERE state = 'finished'") == [(13,)]
