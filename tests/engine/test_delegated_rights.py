"""Handing work to a subtask never widens what runs unasked."""

import pytest

from tests.stand_ins.model import call
from tests.team import Thread

DEPLOY = call("ops__deploy", service="api")
GRANT = {"grants": {"ops__deploy": {"granted_by": "ada", "runs_without_asking": True}}}


def to(agent):
    return call("delegate", agent=agent, task="Ship the api.")


async def start(team, **agents):
    """Only helper needs an account."""
    await team.start(tables={"agents": {name: {"mcp": ["ops"]} | table for name, table in agents.items()}})


async def test_a_subtask_asks_for_what_the_agent_above_it_would(team):
    await start(team, helper={"ask": ["write_file"], "mcp": []}, scout={})
    team.model.will(to("scout"), call("write_file", path="notes", content=""))
    thread = await team.says("ann", "@helper go")

    await thread.card("From scout", "notes")
    assert not list(team.bot.folder.glob("data/tasks/*/notes"))


async def test_a_subtask_does_not_hand_the_approvers_decision_to_the_requester(team):
    agents = {"helper": {"approvers": ["bob"]}, "scout": {"mcp": ["ops"]}}
    await team.start(tables={"agents": agents} | team.linking("bob"))
    team.model.will(to("scout"), DEPLOY, "Shipped.", "All shipped.")
    thread = await team.says("ann", "@helper go")
    card = await thread.card("From scout")
    await thread.click("ann", card, "Approve")
    await team.settle()
    assert team.ops.ledger == []

    await thread.click("bob", card, "Approve")
    await thread.sees("All shipped.")
    assert team.ops.ledger == ["deploy api"]


async def test_two_approvals_reach_every_level_below(team):
    await start(team, helper={"two_approvals": ["ops__deploy"], "delegates": ["scout"]}, scout=GRANT)
    team.model.will(to("scout"), to("scout"), DEPLOY)
    thread = await team.says("ann", "@helper go")
    await thread.click("ann", await thread.card("Needs two people"), "Approve")

    await thread.sees("Waiting for a second person")
    assert team.ops.ledger == []


@pytest.mark.parametrize(
    ("helper", "scout", "asks"),
    [
        ([], [], True),
        (["scout"], ["shipper"], True),
        (["shipper"], [], True),
        (["shipper"], ["shipper"], False),
    ],
)
async def test_a_grant_counts_only_if_each_agent_above_names_its_holder(team, helper, scout, asks):
    await start(team, helper={"delegates": helper, "mcp": []}, scout={"delegates": scout}, shipper=GRANT)
    team.model.will(to("scout"), to("shipper"), DEPLOY, "Shipped.", "It shipped.", "All shipped.")
    thread = await team.says("ann", "@helper go")

    await (thread.card("From shipper") if asks else thread.sees("All shipped."))
    assert team.ops.ledger == ([] if asks else ["deploy api"])


async def test_a_subtask_does_nothing_more_once_an_agent_above_it_has_left_the_config(team):
    await start(team, helper={"ask": ["write_file"]}, scout={}, digger={})
    team.model.will(to("scout"), to("digger"))
    thread = await team.says("ann", "@helper go")
    await team.model.asked()
    team.model.will("Scout has gone.")
    await team.restart({"agents": {"scout": None}})

    await thread.sees("Scout has gone.")
    await team.idle()
    assert team.query("SELECT state FROM tasks WHERE agent = 'digger'") == [("failed",)]


async def stopped_in_doubt(team):
    """A subtask's granted call is unconfirmed, and then the whole task is stopped."""
    await start(team, helper=GRANT)
    team.model.will(to("helper"), DEPLOY)
    with team.ops.holding():
        thread = await team.says("ann", "@helper go")
        await team.ops.started("deploy api")
        await team.bot.kill()
    await team.bot.start()
    await thread.sees("Did this happen?")
    team.model.will("I stopped.")
    await thread.reply("ann", "stop")
    await thread.sees("Stopped by Ann", "(outcome unknown)")
    return thread


@pytest.mark.parametrize("again", [[DEPLOY], [to("helper"), DEPLOY]], ids=["the parent", "a new subtask"])
async def test_a_subtasks_doubtful_call_asks_first_in_its_whole_family(real_team, again):
    thread = await stopped_in_doubt(real_team)
    real_team.model.will(*again)
    await thread.reply("ann", "continue")

    await thread.card("Deploy (ops)")
    assert real_team.ops.ledger == ["deploy api"]


async def test_a_subtasks_doubtful_call_asks_first_in_a_branch(real_team):
    team = real_team
    await (await stopped_in_doubt(team)).reply("ann", "branch")
    await team.settle()
    [(room, root)] = team.query("SELECT room, thread FROM tasks WHERE origin = 'branch'")
    team.model.will(DEPLOY)
    await (branch := Thread(team.chat, room, root)).reply("ann", "try again")

    await branch.card("Deploy (ops)")
    assert team.ops.ledger == ["deploy api"]


async def test_a_stopped_subtask_is_not_called_not_run_and_its_changes_reach_the_model(team):
    await team.start()
    team.model.will(to("helper"), call("write_file", path="notes", content=""))
    thread = await team.says("ann", "@helper go")
    await team.model.asked()
    team.model.will("I stopped.")
    await thread.reply("ann", "stop")

    ending = await thread.sees("Stopped by Ann", "These changes stay")
    assert "not run" not in ending.text + await thread.unfold(ending)
    assert "These changes stay: Write notes" in team.model.requests[-1].results[0]
