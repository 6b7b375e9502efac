"""The whole job, through the bot and a real Gitea. The model's part is scripted."""

import asyncio
import zipfile

import pytest

from bot.app.upkeep import housekeeping
from bot.core.config.load import load
from bot.core.workspace import opened
from tests.cli.conftest import Cli
from tests.forge.checkouts import TESTS, stalling
from tests.programs import program
from tests.stand_ins.model import call, says
from tests.waiting import until


async def start(team, table, **settings):
    program("bwrap")
    tables = {"forges": {"work": table}}
    return await team.start(tables=tables, forges=["work"], tools=["*", "push_changes"], **settings)


def fixing(repo):
    name = repo.name.partition("/")[2]
    return [
        call("checkout", repo=repo.name),
        call("shell", command=f"cd {name} && {TESTS}"),
        call("edit_file", path=f"{name}/tally.py", old="prices[1:]", new="prices"),
        call("shell", command=f"cd {name} && {TESTS}"),
    ]


def pushing(repo):
    return [
        says("The tests pass.", call("push_changes", repo=repo.name, branch="fix", message="Count them all")),
        call("open_pull_request", repo=repo.name, branch="fix", title="Count them all", body="Tested."),
        "I opened #1.",
    ]


async def test_a_mention_becomes_a_tested_pull_request_and_a_reply_adds_to_it(team, gitea, project, ann):
    await start(team, gitea.config(), ask=["push_changes"])
    team.model.will(call("read_skill", name="fix-in-code"), *fixing(project), *pushing(project))
    thread = await team.says("ann", "@helper the tests fail on main, fix it")
    card = await thread.card("1 file changed", "Exit status 0", TESTS, "+    return sum(prices)")
    assert "AssertionError: 2 != 3" in team.model.requests[3].news
    assert await ann.does("git branch -r --list origin/fix") == ""
    await thread.click("ann", card, "Approve")
    await thread.sees("I opened #1.")

    notes = f"{project.name.partition('/')[2]}/NOTES"
    team.model.will(
        call("write_file", path=notes, content="Fixed.\n"),
        call("push_changes", repo=project.name, branch="fix", message="Add a note"),
        "I added it.",
    )
    await thread.reply("ann", "add a note too")
    card = await thread.card("+Fixed.", "No command")
    (next((team.bot.folder / "data" / "tasks").glob(f"*/{notes}"))).write_text("Something else.\n")
    await thread.click("ann", card, "Approve")
    await thread.click("ann", await thread.card("Changed since you saw it", "+Something else."), "Approve")
    await thread.sees("I added it.")
    assert (
        await ann.does("git log --format=%s origin/main..refs/remotes/origin/fix")
        == "Add a note\nCount them all"
    )
    assert (await project.get("pulls/1"))["head"]["sha"] == await ann.does("git rev-parse origin/fix")


async def test_a_kill_inside_the_push_is_settled_with_no_human_and_no_second_push(
    real_team, gitea, project, ann
):
    async with stalling(gitea, delivers=True) as (url, pushes):
        team = await start(real_team, gitea.config(url=url))
        push, *rest = pushing(project)
        team.model.will(*fixing(project), push, push, *rest)
        thread = await team.says("ann", "@helper the tests fail on main, fix it")
        await until(lambda: pushes, "the push", seconds=60)
        await team.bot.kill()
        await team.bot.start()
        await thread.sees("I opened #1.")

    assert "A check shows that it took effect" in team.model.requests[-3].news
    assert "Nothing to push" in team.model.requests[-2].news
    assert len(pushes) == 1 and await ann.does("git rev-list --count origin/main..origin/fix") == "1"


async def test_a_push_that_never_arrived_can_be_made_again(worker_for, gitea, project, ann):
    async with stalling(gitea, delivers=False) as (url, pushes):
        worker = worker_for(project, url=url)
        await worker.checkout()
        await worker.runs("echo new > new")
        approved = await worker.approved()
        running = asyncio.create_task(approved.run())
        await until(lambda: pushes, "the push")
        running.cancel()
        await asyncio.wait([running])
        assert await approved.happened() is False
        await worker.push()
    assert await ann.does("git rev-list --count origin/main..origin/fix") == "1"


async def test_pushing_is_off_until_it_is_named_and_the_forges_members_hold(team, gitea, project):
    tables = team.linking("ann") | {"forges": {"work": gitea.config(members=["ann"])}}
    await team.start(tables=tables, forges=["work"])
    team.model.will(pushing(project)[0], "No.", call("checkout", repo=project.name), "No.")
    await (await team.says("ann", "@helper push it")).sees("No.")
    await (await team.says("bob", "@helper get it")).sees("No.")
    assert "There is no tool push_changes" in team.model.requests[1].news
    assert "There is no tool checkout" in team.model.requests[3].news


@pytest.fixture
async def edited(team, gitea, project):
    """A thread whose task has ended with a fix that is not pushed."""
    await start(team, gitea.config())
    team.model.will(*fixing(project)[::2], "It is fixed here.")
    thread = await team.says("ann", "@helper fix it")
    await thread.sees("It is fixed here.")
    await team.idle()
    return thread


async def pushes_later(team, thread, project, ann):
    team.model.will(call("checkout", repo=project.name), *pushing(project))
    await thread.reply("ann", "push it")
    await thread.sees("I opened #1.")
    assert (await ann.does("git show origin/fix:tally.py")).endswith("return sum(prices)")


def copies(team, name):
    return list((team.bot.folder / "data").rglob(name))


async def test_a_backup_holds_only_the_changes_that_were_not_pushed(team, edited, project, ann, tmp_path):
    await team.bot.stop()
    cli = Cli(team.bot.folder)
    await cli("backup", tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        names = [
            name.rpartition("/")[2] for name in backup.namelist() if name.startswith(("tasks", "mirrors"))
        ]
    assert sorted(names) == ["state.json", "unpushed.patch"]
    await cli("restore", tmp_path / "backup.zip")
    await team.bot.start()
    await pushes_later(team, edited, project, ann)


async def test_a_checkout_goes_a_week_after_its_task_ends_and_its_changes_stay(team, edited, project, ann):
    await team.bot.stop()
    for days, left in ((6, 1), (2, 0)):
        team.query("UPDATE tasks SET updated_at = updated_at - ? * 86400000", days)
        async with opened(load(team.bot.path)) as workspace:
            await housekeeping.expire(workspace)
        assert len(copies(team, "tally.py")) == left
    await team.bot.start()
    await pushes_later(team, edited, project, ann)


async def test_a_branch_gets_the_checkout_and_a_deletion_takes_all_of_it(team, edited, project, ann):
    [(original,)] = team.query("SELECT id FROM tasks")
    cli = Cli(team.bot.folder)
    await cli("task", "branch", original)
    [(branch,)] = team.query("SELECT id FROM tasks WHERE id != ?", original)
    await cli("delete", "task", original, "--yes")
    assert not copies(team, f"{original}*")

    team.model.will(*pushing(project))
    await cli("task", "reply", branch, "push it")
    await until(lambda: ann.does("git branch -r --list origin/fix"), "the push")
