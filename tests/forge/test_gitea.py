"""Every tool against a real Gitea."""

import json

import pytest

from skills.forge import client
from skills.forge.tools import TOOLS
from skills.tool import ToolError
from tests.ops import free_port
from tests.waiting import until

WORKFLOW = """
on: [{event}]
jobs:
  unit:
    runs-on: test
    steps:
      - run: pytest
"""


@pytest.fixture
def bench(bench_for, gitea, repo):
    return bench_for(work=gitea.config(documents=f"{repo.name}/decisions"))


async def test_a_bad_token_or_address_is_named(bench_for, gitea):
    good = bench_for(work=gitea.config()).forge
    assert await good.check() is None and await good.login() == "bot"
    for key, wrong in [
        ("token", {"token": "not-a-token"}),
        ("url", {"url": f"{gitea.url}/ann"}),
        ("url", {"kind": "github"}),
        ("url", {"url": f"http://127.0.0.1:{free_port()}"}),
    ]:
        assert (await bench_for(work=gitea.config(**wrong)).forge.check())[0] == key


async def test_only_allowed_repositories_are_reached(bench_for, gitea, repo):
    secret = await gitea.repo()
    bench = bench_for(work=gitea.config(repos=[repo.name.upper()]))
    listed = await bench.call("list_repos")
    assert f"{repo.name} (private" in listed and f"{secret.name} " not in listed
    with pytest.raises(ToolError, match="not among the repositories"):
        await bench.call("read_code", repo=secret.name)
    with pytest.raises(ToolError, match="not a plain path"):
        await bench.call("read_code", repo=repo.name, path=f"../../../{secret.name}/contents")

    await gitea.api("PATCH", f"repos/{repo.name}", name="elsewhere")
    with pytest.raises(ToolError, match="has moved"):
        await bench.call("read_code", repo=repo.name)


async def test_a_repository_that_two_forges_allow_needs_the_forges_name(bench_for, gitea, repo):
    bench = bench_for(work=gitea.config(), home=gitea.config())
    with pytest.raises(ToolError, match=f"work:{repo.name} or home:{repo.name}"):
        await bench.call("read_code", repo=repo.name)
    assert await bench.call("read_code", repo=f"home:{repo.name}") == "README.md"
    assert "publish_document" not in bench.tools


async def test_reading_and_searching_code(bench, repo):
    odd, name = "docs/C# & 100% né?.md", repo.name
    first = await repo.push({odd: "one\r\nThe Needle\r\n", "long.txt": "row\n" * 9000, "a.bin": "\0needle"})
    await repo.push({"src/new.py": "needle = 1\n"}, branch="feature/x", new=True, message="Add a needle")
    await repo.push({"src/more.py": "thread = 2\n"}, branch="feature/x")

    assert "docs/" in (await bench.call("read_code", repo=name)).splitlines()
    assert (await bench.call("read_code", repo=name, path=odd)).endswith("1\tone\n2\tThe Needle")
    assert "Read on with line=" in await bench.call("read_code", repo=name, path="long.txt")
    assert (await bench.call("read_code", repo=name, path="long.txt", line=9000)).endswith("\n9000\trow")
    with pytest.raises(ToolError, match="not text"):
        await bench.call("read_code", repo=name, path="a.bin")
    assert await bench.call("search_code", repo=name, text="needle") == f"{odd}:2: The Needle"
    found = await bench.call("search_code", repo=name, text="needle", ref="feature/x", path="src")
    assert found == "src/new.py:1: needle = 1"
    assert "There are more" in await bench.call("search_code", repo=name, text="row")
    with pytest.raises(ToolError, match="no branch, tag or commit nope"):
        await bench.call("search_code", repo=name, text="row", ref="nope")

    assert "Add a needle (ann" in await bench.call(
        "list_commits", repo=name, ref="feature/x", path="src/new.py"
    )
    assert "+The Needle" in await bench.call("read_diff", repo=name, commit=first[:10])
    both = await bench.call("read_diff", repo=name, commit="feature/x", since="main")
    assert both.index("+needle = 1") < both.index("+thread = 2")


async def test_an_issue_from_opening_to_closing(bench, repo):
    name = repo.name
    for label in ("Bug", "urgent"):
        await repo.api("POST", "labels", name=label, color="#ff0000")
    with pytest.raises(ToolError, match=r"no label bugg. It has: Bug, urgent"):
        await bench.call("create_issue", repo=name, title="x", body="", labels=["bugg"])
    fields = {
        "repo": name,
        "title": "Login fails",
        "body": "On Safari.",
        "labels": ["bug"],
        "assignees": ["ann"],
    }
    assert not await bench.asks("create_issue", **fields)
    assert (await (await bench.approve("create_issue", **fields)).run_and_check()).endswith("/issues/1")
    assert await (await bench.approve("create_issue", **fields)).happened() is False

    await (await bench.approve("comment_on_issue", repo=name, number=1, body="Firefox too.")).run_and_check()
    read = await bench.call("read_issue", repo=name, number=1)
    assert all(
        part in read for part in ("On Safari.", "chat.example.org/thread/1", "Firefox too.", '["Bug"]')
    )
    assert "Threadwork-Call" not in read

    async def indexed():
        return "Login fails" in await bench.call("search_issues", repo=name, text="safari", label="Bug")

    await until(indexed)
    update = await bench.approve("update_issue", repo=name, number=1, state="closed", labels=["urgent"])
    assert "-state: open" in update.card and "+state: closed" in update.card
    assert (await update.run_and_check()).endswith("/issues/1")
    assert await bench.call("search_issues", repo=name) == "[None.]"
    assert (await repo.get("issues/1"))["assignee"]["login"] == "ann"


async def test_long_lists_come_in_pages(bench, owner, repo, monkeypatch):
    monkeypatch.setattr(client, "PAGE", 2)
    for count in range(3):
        await repo.api("POST", "issues", title=f"Issue {count}")
        await repo.api("POST", "labels", name=f"label{count}", color="#ff0000")
        await repo.api("POST", "issues/1/comments", body=f"Comment {count}")
        await repo.api("POST", "statuses/main", context=f"check{count}", state="success")
    assert "more on page=2" in await bench.call("search_issues", repo=repo.name)
    last = await bench.call("search_issues", repo=repo.name, page=2)
    assert "Issue 0" in last and "more" not in last
    assert (await bench.call("read_issue", repo=repo.name, number=1)).count("Comment ") == 3
    assert await bench.call("search_issues", repo=repo.name, label="label2") == "[None.]"
    assert "3 passed" in (passing := await bench.call("read_ci", repo=repo.name)) and "[" not in passing

    jobs = {name: {"runs-on": "idle", "steps": [{"run": "true"}]} for name in ("one", "two", "three")}
    await repo.push({".gitea/workflows/ci.yml": json.dumps({"on": "push", "jobs": jobs})})

    async def all_jobs_show():
        return (await owner.call("read_ci", repo=repo.name)).count("job=") == 3

    await until(all_jobs_show)


async def test_every_write_to_a_public_repository_asks(bench, gitea):
    name = (await gitea.repo(private=False)).name
    calls = {
        "create_issue": {"title": "x", "body": ""},
        "update_issue": {"number": 1, "state": "closed"},
        "comment_on_issue": {"number": 1, "body": "x"},
        "open_pull_request": {"branch": "x", "title": "x", "body": ""},
        "commit_file": {"branch": "x", "path": "x", "message": "x", "content": "x"},
    }
    tested_apart = {"checkout", "push_changes"}  # The first writes nothing to the forge.
    assert set(calls) == {tool.name for tool in TOOLS if tool.effect == "write"} - tested_apart
    for tool, arguments in calls.items():
        assert await bench.asks(tool, repo=name, **arguments)
    card = (await bench.approve("create_issue", repo=name, title="x", body="")).card
    assert "a public repository" in card and "Links back to: https://chat.example.org" in card


async def test_reviewing_a_pull_request(bench, repo):
    where = {"repo": repo.name, "number": await repo.pull()}
    assert "+    return True" in await bench.call("read_diff", repo=repo.name, pull=1)
    note = {"body": "Always true.", "path": "login.py", "suggestion": "    return check()"}
    with pytest.raises(ToolError, match=r"no line 3 in login.py"):
        await bench.call("comment_on_issue", **where, **note, line=3)
    await (await bench.approve("comment_on_issue", **where, **note, line=2)).run_and_check()

    read = await bench.call("read_issue", **where)
    assert "from fix" in read and "1 file, +2 −0" in read
    assert '"on": "login.py:2"' in read and r"```suggestion\n    return check()\n```" in read
    assert "Fix the login" in await bench.call("search_issues", repo=repo.name, kind="pulls")


async def test_committing_to_a_branch_and_opening_a_pull_request(bench, repo):
    await repo.push({"a b.txt": "one\r\ntwo\r\n"})
    to = {"repo": repo.name, "branch": "fix/it", "message": "Fix it"}
    assert bench.tools["commit_file"].opt_in and not await bench.asks(
        "commit_file", **to, path="a", content=""
    )
    for change in (
        {"path": "a b.txt", "old": "one\ntwo", "content": "one\n2"},
        {"path": "src/new.py", "content": "é\n"},
        {"path": "README.md", "delete": True},
    ):
        await (await bench.approve("commit_file", **to, **change)).run_and_check()
    assert await repo.text("a b.txt", "fix/it") == "one\r\n2\r\n"
    assert await bench.call("read_code", repo=repo.name, ref="fix/it") == "a b.txt\nsrc/"
    assert await repo.text("a b.txt") == "one\r\ntwo\r\n"

    pull = {"repo": repo.name, "branch": "fix/it", "title": "Fix it", "body": "", "draft": True}
    await (await bench.approve("open_pull_request", **pull)).run_and_check()
    with pytest.raises(ToolError, match="already exists"):
        await bench.call("open_pull_request", **pull)
    with pytest.raises(ToolError, match="is a draft"):
        await bench.call("merge_pull_request", repo=repo.name, number=1)


async def test_commits_stay_off_the_default_branch_and_workflow_files_ask(bench, repo):
    change = {"repo": repo.name, "message": "x", "content": "x"}
    for branch in ("main", "MAIN", "refs/heads/main", "heads/main", "HEAD", "main ", "x/../main"):
        with pytest.raises(ToolError, match=r"default branch|plain"):
            await bench.call("commit_file", **change, branch=branch, path="x")
    for path in (".gitea/workflows/ci.yml", ".GitHub/workflows/ci.yml", ".woodpecker.yml", "ci/action.yml"):
        assert await bench.asks("commit_file", **change, branch="x", path=path)
    for path in (
        "./.gitea/workflows/a",
        "/.gitea/workflows/a",
        " .gitea/workflows/a",
        ".gitea\\workflows\\a",
    ):
        with pytest.raises(ToolError, match=r"plain path|Take it out"):
            await bench.call("commit_file", **change, branch="x", path=path)
    assert [branch["name"] for branch in await repo.get("branches")] == ["main"]
    assert len(await repo.get("commits")) == 1


async def test_the_forge_itself_refuses_a_merge_past_the_approved_head(bench, repo):
    where = {"repo": repo.name, "number": await repo.pull()}
    await repo.api("POST", "statuses/fix", context="lint", state="failure")
    stale = await bench.approve("merge_pull_request", **where)
    assert "1 failed. Failed: lint" in stale.card and "1 file, +2 −0" in stale.card
    head = await repo.push({"late.py": "surprise\n"}, branch="fix")
    with pytest.raises(ToolError, match=f"Not merged.*head is now {head[:10]}.*409"):
        await stale.run()
    assert await stale.happened() is False

    await (await bench.approve("merge_pull_request", **where, method="squash")).run_and_check()
    assert await stale.happened() is None
    with pytest.raises(ToolError, match="already merged"):
        await bench.call("merge_pull_request", **where)


async def test_a_release_is_made_at_the_commit_on_its_card(bench, repo):
    release = {"repo": repo.name, "title": "First", "notes": "It works."}
    shown = await repo.push({"a": "a"})
    first, second = [await bench.approve("publish_release", **release, tag=tag) for tag in ("v1", "v2")]
    await repo.push({"b": "b"})
    await first.run_and_check()
    assert (await repo.get("tags/v1"))["commit"]["sha"] == shown
    with pytest.raises(ToolError, match="already has a release"):
        await bench.call("publish_release", **release, tag="v1")

    await repo.api("POST", "tags", tag_name="v2", target="main", message="Annotated")
    with pytest.raises(ToolError, match="put on another commit"):
        await second.run()
    again = await bench.approve("publish_release", **release, tag="v2")
    assert "Existing tag at" in again.card
    await again.run_and_check()


async def test_documents_go_only_to_their_folder(bench, repo):
    first, rival = [await bench.approve("publish_document", name="w1.md", content=text) for text in "AB"]
    await first.run_and_check()
    with pytest.raises(ToolError, match="changed since the approval"):
        await rival.run()
    assert await repo.text("decisions/w1.md") == "A"
    assert "-A\n+B" in (await bench.approve("publish_document", name="w1.md", content="B")).card
    with pytest.raises(ToolError, match="not a plain path"):
        await bench.call("publish_document", name="../README.md", content="x")


@pytest.fixture
def owner(bench_for, gitea):
    """Gitea lists a repository's runs only for its owners."""
    return bench_for(work=gitea.config(token=gitea.tokens["ann"]))


async def test_a_failed_build_shows_its_error_first(bench, owner, repo):
    await repo.push({".gitea/workflows/ci.yml": WORKFLOW.format(event="push")})
    noise = [f"step {count} is fine" for count in range(2000)]
    await repo.run_job("\n".join([*noise, "\x1b[31mE   KeyError: 'port'\x1b[0m", *noise, "1 failed"]))

    unprivileged = await bench.call("read_ci", repo=repo.name)
    assert (
        "1 failed" in unprivileged and "Reproduce the failure" in unprivileged and "403" not in unprivileged
    )
    result = await owner.call("read_ci", repo=repo.name)
    assert "2001\tE   KeyError: 'port'\n" in result[:700] and len(result) < 4000
    assert "failed: ci.yml" in result
    (run,) = (await repo.get("actions/runs"))["workflow_runs"]
    (job,) = (await repo.get("actions/jobs"))["jobs"]
    assert await bench.call("read_ci", repo=repo.name, run=run["id"]) == result
    assert (await bench.call("read_ci", repo=repo.name, job=job["id"])).count("step 1000 is") == 2


async def test_starting_a_pipeline(bench, owner, repo):
    await repo.push({".gitea/workflows/deploy.yml": WORKFLOW.format(event="workflow_dispatch")})
    start = {"repo": repo.name, "workflow": "deploy.yml"}
    with pytest.raises(ToolError, match=r"no workflow nope.yml"):
        await bench.call("start_pipeline", repo=repo.name, workflow="nope.yml")
    stale = await bench.approve("start_pipeline", **start)
    await repo.push({"late.py": "surprise\n"})
    with pytest.raises(ToolError, match="new commits since the approval"):
        await stale.run()

    assert "Started" in await bench.call("start_pipeline", **start)
    await (await owner.approve("start_pipeline", **start)).run_and_check()
    assert await (await owner.approve("start_pipeline", **start)).happened() is None
    assert (await repo.get("actions/runs"))["total_count"] == 2


async def test_a_wrong_number_is_named_and_leaves_nothing_in_doubt(bench, repo):
    for tool, arguments in [
        ("comment_on_issue", {"number": 8, "body": "Hello"}),
        ("update_issue", {"number": 8, "state": "closed"}),
        ("read_issue", {"number": 8}),
        ("read_diff", {"pull": 8}),
        ("read_ci", {"pull": 8}),
    ]:
        with pytest.raises(ToolError, match="pull request #8"):
            await bench.call(tool, repo=repo.name, **arguments)
