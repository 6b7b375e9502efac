"""Whatever is stored reads back, and a task that does not takes nothing else with it."""

import json

import aiohttp
import pytest

from storage import database, steps
from tests.api.client import AGENT_TOKEN, as_person, claimed
from tests.console.visitors import Visitor
from tests.stand_ins.model import Call, call, says
from tests.upkeep.test_restoring import DOUBT, go_back


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


async def waiting_task(team, service):
    team.model.will(call("ops__deploy", service=service))
    thread = await team.says("ann", f"@helper ship the {service}")
    await thread.card()
    await team.idle()
    return thread, team.query("SELECT id FROM tasks WHERE thread = ?", thread.root)[0][0]


def edit_steps(team, task, old, new):
    sql = "UPDATE steps SET body = replace(body, ?, ?) WHERE task = ? AND instr(body, ?) RETURNING seq"
    return min(team.query(sql, old, new, task, old))[0]


async def everything_opens(team, cli, task):
    api, visitor = await as_person(team, "ann"), await Visitor.signed_in(team, "ann")
    for path in ("tasks", "sagas", f"sagas/{task}", f"tasks/{task}", f"tasks/{task}/steps"):
        await api.ok("GET", path)
    for path in ("/activity", "/waiting", "/memory", f"/sagas/{task}", f"/tasks/{task}"):
        assert (await visitor.get(path)).status == 200, path
    for words in (("list",), ("view", task), ("steps", task)):
        await cli("task", *words)
    return {card["task"] for card in await api.ok("GET", "waiting")}


@pytest.mark.parametrize(
    "value", ["[" * 198 + "]" * 198, "[" * 150 + "]" * 150, "1e999", "NaN", "9" * 4000], ids=len
)
async def test_a_models_call_that_could_not_be_read_back_is_not_made(team, value):
    await team.start()
    team.model.will(says(Call("ops__deploy", f'{{"service": "api", "more": {value}}}')), "Sorry.", "Yes.")
    thread = await team.says("ann", "@helper ship it")
    await thread.sees("Sorry.")
    await team.restart()
    await thread.reply("ann", "still there?")
    await thread.sees("Yes.")
    assert "Call again" in team.model.requests[-1].heard and not team.ops.ledger


async def test_an_external_agent_is_told_what_is_wrong_with_such_a_call(team):
    await team.start(token=AGENT_TOKEN)
    await team.dms("ann", "ship it")
    held = await claimed(team)
    for value, problem in (
        ("[" * 197 + "]" * 197, "100 levels"),
        ("1e999", "infinite"),
        ("9" * 4000, "digits"),
    ):
        body = f'{{"id": "a", "seen": {held.seen}, "tool": "ops__deploy", "arguments": {{"more": {value}}}}}'
        headers = {"Authorization": f"Bearer {held.token}"}
        async with aiohttp.request(
            "POST", f"{team.bot.url}/api/harness/tool", data=body, headers=headers
        ) as got:
            assert got.status == 400 and problem in await got.text()


async def test_deep_arguments_that_the_last_release_stored_open_and_are_restored(team, cli):
    await team.start(tables=team.linking("ann"))
    thread, task = await waiting_task(team, "api")
    await team.bot.stop()
    edit_steps(team, task, '{"service":"api"}', json.dumps({"service": "api", "more": nested(199)}))
    team.query("UPDATE steps SET version = 1")
    await team.bot.start()
    assert await everything_opens(team, cli, task) == {task}
    await cli("backup", "backup.zip")
    await go_back(team, cli)
    await thread.sees("Did this happen?", buttons=DOUBT)


@pytest.mark.parametrize("damage", [('"kind":"proposed"', '"kind":'), ('"call":"', '"call":"no such ')])
async def test_a_task_that_cannot_be_read_fails_alone(team, cli, damage):
    await team.start(approvers=["ann"], tables=team.linking("ann", "bob"))
    (broken, task), (sound, other) = await waiting_task(team, "api"), await waiting_task(team, "db")
    await team.bot.stop()
    problem = f"Step {edit_steps(team, task, *damage)} of this task cannot be read"
    stored = team.query("SELECT body FROM steps WHERE task = ?", task)
    await team.bot.start()
    assert await everything_opens(team, cli, task) == {other}
    assert problem in await cli("task", "view", task)
    for command in (("reply", task, "go on"), ("branch", task)):
        assert problem in (await cli.run("task", *command)).err
    await cli("backup", "backup.zip")

    await go_back(team, cli)
    await sound.sees("Did this happen?", buttons=DOUBT)
    await broken.sees(problem)
    await broken.reply("ann", "ship it anyway")
    await team.settle()
    assert sum(problem in post.text for post in await broken.posts()) == 2
    assert team.query("SELECT body FROM steps WHERE task = ?", task) == stored and not team.ops.ledger
    await cli("delete", "person", "bob", "--yes")
    await cli("delete", "task", task, "--yes")


async def test_a_task_does_not_wait_for_ever_on_a_subtask_that_cannot_be_read(team):
    await team.start()
    team.model.will(call("delegate", task="Ship it"), call("ops__deploy", service="api"), "It broke.")
    thread = await team.says("ann", "@helper ship it")
    card = await thread.card()
    await team.bot.stop()
    edit_steps(team, team.query("SELECT id FROM tasks WHERE parent IS NOT NULL")[0][0], '"proposed"', "")
    await team.bot.start()
    await thread.click("ann", card, "Approve")
    await thread.sees("It broke.")
    assert "cannot be read" in team.model.requests[-1].heard and not team.ops.ledger


async def test_a_choice_that_the_last_release_blotted_out_is_mended(team, cli):
    await team.start()
    thread, task = await waiting_task(team, "api")
    team.model.will("It is live.")
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("It is live.")
    await team.bot.stop()
    edit_steps(team, task, "irreversible", "[deleted]")
    team.query("DROP INDEX steps_after_version_2")
    team.query("DELETE FROM migrations WHERE name = '12_step_versions'")
    assert "It is live." in await cli("task", "view", task)


async def test_steps_of_a_later_release_are_refused_in_a_database_and_in_a_backup(team, cli):
    await team.start()
    await waiting_task(team, "api")
    await team.bot.stop()
    assert team.query("SELECT DISTINCT version FROM steps") == [(2,)]
    team.query("UPDATE steps SET version = ? WHERE seq = 1", steps.VERSION + 1)
    await cli("backup", "backup.zip")
    for command in ("run", "task list", "restore backup.zip"):
        ran = await cli.run(*command.split())
        assert ran.code == 1 and "written by a newer Threadwork" in ran.err
    [(*_, plan)] = team.query(f"EXPLAIN QUERY PLAN {database.NEWER_STEPS}")
    assert "INDEX" in plan, "give this version its own index, or each start reads every step"
