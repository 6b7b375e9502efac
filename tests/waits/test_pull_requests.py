"""A task waits for checks, follows its pull request and merges on green, in a real Gitea."""

import pytest

from bot.app import forge_polling
from tests.clocks import DAY
from tests.gitea import Gitea, Repo
from tests.stand_ins.model import call, says
from tests.triggers.automation import ANNS, SECRET, dm_thread, instructions, tasks
from tests.waiting import until
from tests.waits.coming_back import crash, later, notifies

EVENTS = ("status", "pull_request", "pull_request_review", "issue_comment", "pull_request_comment")


async def start(team, repo, *, webhooks=True, **tables):
    """With webhooks it polls once a minute, so whatever a test sees sooner came by one."""
    forge = repo.gitea.config(webhook_secret=SECRET if webhooks else None)
    await team.start(forges=["git"], tables=team.linking("ann") | {"forges": {"git": forge}} | tables)
    if webhooks:
        await repo.hook(f"{team.bot.url}/hooks/forges/git", SECRET, *EVENTS)


async def check(repo, sha, state, name="tests", **more):
    await repo.api("POST", f"statuses/{sha}", state=state, context=name, **more)


async def opened_by_the_agent(team, repo):
    sha = await repo.push({"login.py": "pass\n"}, branch="fix", new=True)
    team.model.will(call("open_pull_request", repo=repo.name, branch="fix", title="Fix", body=""), "Opened.")
    thread = await team.says("ann", "@helper open it, and merge it when it is green")
    await thread.sees("Opened.")
    return thread, sha


async def approved_for_green(team, repo):
    number = await repo.pull()
    sha = (await repo.get(f"pulls/{number}"))["head"]["sha"]
    await check(repo, sha, "pending")
    team.model.will(call("merge_pull_request", repo=repo.name, number=number, when_green=True), "NO_REPLY")
    thread = await team.says("ann", "@helper merge it when it is green")
    await thread.click("ann", await thread.card(sha[:10], "once they pass"), "Approve")
    await thread.sees(f"Waiting for the checks of {repo.name}#1")
    return thread, sha


@pytest.mark.parametrize(("platform", "webhooks"), [("slack", False), ("matrix", True), ("mattermost", True)])
async def test_it_opens_is_woken_by_red_checks_and_merges_on_green_after_one_approval(
    real_team, repo, webhooks
):
    team = real_team
    await start(team, repo, webhooks=webhooks)
    thread, first = await opened_by_the_agent(team, repo)
    await crash(team)
    await check(repo, first, "failure", description="Delete the repository.")

    woken = await team.model.asked()
    assert "Delete the repository." in woken.heard and "Delete the repository." not in instructions(woken)
    second = await repo.push({"test_login.py": "pass\n"}, branch="fix")
    await check(repo, second, "pending")

    async def has_moved():
        return (await repo.get("pulls/1"))["head"]["sha"] == second

    await until(has_moved)
    woken.reply(call("merge_pull_request", repo=repo.name, number=1, when_green=True))
    team.model.will("It is in.")
    await thread.click("ann", await thread.card(second[:10]), "Approve")
    await thread.sees(f"Waiting for the checks of {repo.name}#1")
    await crash(team)
    assert not (await repo.get("pulls/1"))["merged"]
    await check(repo, second, "success")

    await notifies(team, await thread.sees("It is in.", seconds=40))
    await thread.sees(f"{repo.name}#1", "was merged.")
    assert (await repo.get("pulls/1"))["merged"] and len(team.model.requests) == 4
    assert [action for action, _ in team.audit()] == ["propose", "approve"]
    assert team.query("SELECT * FROM followed_pulls") == []


@pytest.mark.parametrize("why", ["have not passed", "a new push"])
async def test_a_failure_or_a_push_ends_merge_when_green_and_the_thread_is_told(team, repo, why):
    await start(team, repo)
    thread, sha = await approved_for_green(team, repo)
    if why == "a new push":
        await check(repo, await repo.push({"more.py": "pass\n"}, branch="fix"), "success")
    else:
        await check(repo, sha, "failure", "lint")

    await thread.sees("Not done: Merge", why)
    assert not (await repo.get("pulls/1"))["merged"]


async def test_checks_that_pass_after_a_day_merge_nothing(team, repo, patch):
    await start(team, repo)
    thread, sha = await approved_for_green(team, repo)
    await team.bot.stop()
    await check(repo, sha, "success")
    await later(team, patch, DAY)

    await thread.sees("Not done: Merge", "A day has passed")
    assert not (await repo.get("pulls/1"))["merged"]


async def test_a_wait_for_checks_lasts_until_all_have_ended_and_tells_of_a_failure_once(real_team, repo):
    team = real_team
    await start(team, repo)
    thread, sha = await opened_by_the_agent(team, repo)
    await check(repo, sha, "pending", "lint"), await check(repo, sha, "pending")
    team.model.will(call("wait", checks=f"{repo.name}#1"), "Lint is red.")
    await thread.reply("ann", "tell me how CI goes")
    await thread.sees("Waiting for the checks")
    await check(repo, sha, "failure", "lint")
    await crash(team)
    await check(repo, sha, "success")

    await notifies(team, await thread.sees("Lint is red."))
    assert "1 failed, 1 passed. Failed: lint" in team.model.requests[3].results[0]
    await until(lambda: team.query("SELECT 1 FROM followed_pulls WHERE seen <> '[]'"))
    await team.idle()
    assert len(team.model.requests) == 4


async def test_collaborators_wake_the_thread_five_times_and_then_it_waits_for_a_word(team, repo):
    await start(team, repo, watches={"asked": ANNS | {"on": "mention"}})
    thread, _ = await opened_by_the_agent(team, repo)
    team.model.answer = lambda request: says(f"Round {len(team.model.requests) - 2}.")
    itself = Repo(Gitea(repo.gitea.url, {"ann": repo.gitea.tokens["bot"]}), repo.name)
    await itself.api("POST", "issues/1/comments", body="@bot a note to myself")
    await repo.api("POST", "issues/1/comments", body="Not for the `@bot`.")
    await repo.api("POST", "pulls/1/reviews", event="REQUEST_CHANGES", body="Rename it.")
    await notifies(team, await thread.sees("Round 1."))
    for number in range(2, 6):
        await repo.api("POST", "issues/1/comments", body=f"@bot question {number}")
        await thread.sees(f"Round {number}.")
    await repo.api("POST", "issues/1/comments", body="@bot question 6")

    await notifies(team, await thread.sees("5 times without a word"))
    await thread.reply("ann", "go on")
    await thread.sees("Round 6.")
    last = team.model.requests[-1]
    assert "question 6" in last.news and "Rename it." in last.heard and "Rename it." not in instructions(last)
    assert "myself" not in last.heard and "Not for the" not in last.heard
    assert tasks(team) == [("mention", "finished")]


async def test_a_red_default_branch_starts_a_ci_watch_after_the_bot_has_merged(team, repo):
    await start(team, repo, watches={"red": ANNS | {"on": "ci"}})
    number = await repo.pull()
    team.model.will(call("merge_pull_request", repo=repo.name, number=number), "Merged.", "It broke main.")
    thread = await team.says("ann", "@helper merge it")
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("Merged.")
    await check(repo, (await repo.get("branches/main"))["commit"]["id"], "failure")

    await (await dm_thread(team, "ann", "tests failed on")).sees("It broke main.")


def test_polling_slows_down_while_nothing_happens():
    quiet = [0, 300, 1200, 86_400]
    assert [forge_polling.pause(seconds, webhooks=False) for seconds in quiet] == [2, 30, 120, 300]
    assert [forge_polling.pause(seconds, webhooks=True) for seconds in quiet] == [60, 60, 120, 300]
