"""From a mention to a change in a real Gitea."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.stand_ins.model import call, says


@asynccontextmanager
async def relay(gitea, after_write):
    """Stands in front of Gitea. Once it has done a write, `after_write` answers in its place."""

    async def forward(request):
        headers = {name: request.headers.get(name, "") for name in ("Authorization", "Content-Type")}
        url, data = gitea.url + request.raw_path, await request.read()
        async with aiohttp.request(request.method, url, headers=headers, data=data) as response:
            answer = web.Response(status=response.status, body=await response.read())
        return answer if request.method == "GET" else await after_write()

    async with RawTestServer(forward) as server:
        yield f"http://127.0.0.1:{server.port}"


async def start(team, table, **settings):
    return await team.start(tables={"forges": {"work": table}}, forges=["work"], **settings)


async def merges(repo):
    return [commit for commit in await repo.get("commits") if len(commit["parents"]) == 2]


async def test_a_thread_becomes_an_issue_that_links_back(team, gitea, repo):
    await start(team, gitea.config())
    team.model.will(
        call("read_skill", name="issue-from-discussion"),
        call("create_issue", repo=repo.name, title="Login fails on Safari", body="Since Monday."),
        "I filed it.",
    )
    thread = await team.says("bob", "Login fails on Safari since Monday")
    await thread.reply("ann", "@helper file this")
    await thread.sees("I filed it.")

    (issue,) = await repo.get("issues")
    assert issue["body"].startswith("Since Monday.") and thread.root in issue["body"]
    assert "search_issues" in team.model.requests[1].news
    assert issue["html_url"] in team.model.requests[2].news


async def test_an_issue_whose_answer_is_lost_is_found_by_its_marker(team, gitea, repo):
    async def bad_gateway():
        return web.Response(status=502)

    async with relay(gitea, bad_gateway) as url:
        await start(team, gitea.config(url=url))
        team.model.will(call("create_issue", repo=repo.name, title="Login fails", body=""), "I filed it.")
        await (await team.says("ann", "@helper file this")).sees("I filed it.")
    assert "A check shows that it took effect" in team.model.requests[-1].news
    assert len(await repo.get("issues")) == 1


async def test_an_issue_in_a_public_repository_waits_for_approval(team, gitea):
    repo = await gitea.repo(private=False)
    await start(team, gitea.config())
    team.model.will(call("create_issue", repo=repo.name, title="Login fails", body=""), "I filed it.")
    thread = await team.says("ann", "@helper file this")
    card = await thread.card("a public repository")
    assert not await repo.get("issues")

    await thread.click("ann", card, "Approve")
    await thread.sees("I filed it.")
    assert len(await repo.get("issues")) == 1


async def test_committing_is_off_until_it_is_granted(team, gitea, repo):
    await start(team, gitea.config())
    team.model.will(
        call("commit_file", repo=repo.name, branch="b", path="a", message="a", content="a"), "No."
    )
    await (await team.says("ann", "@helper commit it")).sees("No.")
    assert "There is no tool commit_file" in team.model.requests[-1].news


async def test_from_a_branch_to_one_approved_merge(team, gitea, repo):
    await start(team, gitea.config(), tools=["*", "commit_file"])
    team.model.will(
        call("commit_file", repo=repo.name, branch="fix", path="login.py", message="Fix", content="ok\n"),
        call("open_pull_request", repo=repo.name, branch="fix", title="Fix the login", body=""),
        says("It is ready.", call("merge_pull_request", repo=repo.name, number=1)),
        "It is merged.",
    )
    thread = await team.says("ann", "@helper fix the login and merge it")
    card = await thread.card("It is ready.", "Fix the login", "1 file, +1 −0")
    pull = await repo.get("pulls/1")
    assert pull["head"]["sha"][:10] in card.text and not pull["merged"]

    await thread.click("ann", card, "Approve")
    await thread.sees("It is merged.")
    await thread.click("ada", card, "Approve")
    await thread.sees("already settled")
    assert len(await merges(repo)) == 1 and await repo.text("login.py") == "ok\n"


async def test_a_push_after_the_card_takes_a_new_approval(team, gitea, repo):
    await start(team, gitea.config())
    team.model.will(call("merge_pull_request", repo=repo.name, number=await repo.pull()), "It is merged.")
    thread = await team.says("ann", "@helper merge it")
    card = await thread.card("1 file")
    head = await repo.push({"late.py": "surprise\n"}, branch="fix")

    await thread.click("ann", card, "Approve")
    again = await thread.card("Changed since you saw it", head[:10])
    assert not await merges(repo)
    await thread.click("ann", again, "Approve")
    await thread.sees("It is merged.")
    assert len(await merges(repo)) == 1


async def test_a_kill_during_the_merge_is_settled_with_no_human(real_team, gitea, repo):
    writes, merged = [], asyncio.Event()

    async def never_answer():
        writes.append("merge")
        merged.set()
        await asyncio.Future()

    async with relay(gitea, never_answer) as url:
        team = await start(real_team, gitea.config(url=url))
        team.model.will(call("merge_pull_request", repo=repo.name, number=await repo.pull()), "It is merged.")
        thread = await team.says("ann", "@helper merge it")
        await thread.click("ann", await thread.card(), "Approve")
        await asyncio.wait_for(merged.wait(), 30)
        await team.bot.kill()
        await team.bot.start()
        await thread.sees("It is merged.")

    assert "A check shows that it took effect" in team.model.requests[-1].news
    assert not any("Did this happen" in post.text for post in await thread.posts())
    assert writes == ["merge"] and len(await merges(repo)) == 1
