"""Where GitHub differs from Gitea, and how the client takes a forge's bad days."""

import io
import tarfile
import time

import pytest
from aiohttp import web

from skills.tool import ToolError, Unsure
from tests.forge.github import (
    BOT,
    COMMENT,
    COMMIT,
    FAILED,
    ISSUE,
    JOB,
    OTHER_SHA,
    PAGE,
    PULL,
    REPO,
    RUN,
    SHA,
    WHEN,
    R,
    file,
    hang_up,
    reply,
    serve_github,
)

API = {"repo": "acme/api"}
SEVEN = API | {"number": 7}
NOT_FOUND = reply(404, "Not Found")


@pytest.fixture
async def github():
    async with serve_github() as github:
        github.on(f"GET {R}/commits", [COMMIT])
        github.on(f"GET {R}/pulls/7", PULL)
        github.on(f"GET {R}/commits/{SHA}/status", {"state": "pending", "statuses": []})
        unit = {"name": "unit", "html_url": None} | FAILED
        queued = unit | {"name": "e2e", "status": "queued", "conclusion": None}
        github.on(f"GET {R}/commits/{SHA}/check-runs", {"check_runs": [unit, queued]})
        yield github


@pytest.fixture
def bench(bench_for, github):
    return bench_for(work=github.config())


async def test_a_merge_names_the_head_and_a_method_that_the_repository_allows(bench, github):
    merge = await bench.approve("merge_pull_request", **SEVEN)
    assert "Squash of #7 into main" in merge.card and "5 files, +100 −3" in merge.card
    assert "1 failed, 1 pending. Failed: unit" in merge.card
    moved = reply(409, "Head branch was modified. Review and try the merge again.")
    github.on(f"PUT {R}/pulls/7/merge", moved, {"merged": True, "sha": OTHER_SHA})
    with pytest.raises(ToolError, match=r"Not merged.*Head branch was modified"):
        await merge.run()
    assert "Merged #7" in await merge.run()
    assert github.sent(f"PUT {R}/pulls/7/merge") == [{"sha": SHA, "merge_method": "squash"}] * 2


@pytest.mark.parametrize("trouble", [hang_up, reply(502), b"<html>"])
async def test_a_write_with_an_unknown_outcome_is_sent_once_and_checked_patiently(bench, github, trouble):
    merge = await bench.approve("merge_pull_request", **SEVEN)
    github.on(f"PUT {R}/pulls/7/merge", trouble)
    with pytest.raises(Unsure):
        await merge.run()
    github.on(f"GET {R}/pulls/7", PULL, PULL, PULL | {"merged": True, "state": "closed"})
    assert await merge.happened() is True
    assert len(github.sent(f"PUT {R}/pulls/7/merge")) == 1


@pytest.mark.parametrize(
    "trouble, words",
    [(reply(429, retry_after="1"), "Try again in 1 s"), (reply(301, location="/api/v3/user"), "has moved")],
)
async def test_a_write_that_is_turned_away_has_plainly_failed(bench, github, trouble, words):
    github.on(f"POST {R}/issues", trouble)
    with pytest.raises(ToolError, match=words):
        await bench.call("create_issue", **API, title="x", body="")
    assert len(github.sent(f"POST {R}/issues")) == 1


async def test_a_read_waits_out_a_short_limit_and_reports_a_long_one(bench, github):
    secondary = reply(403, "You have exceeded a secondary rate limit.", retry_after="1")
    github.on(f"GET {R}/commits", reply(503), secondary, [COMMIT])
    began = time.monotonic()
    assert await bench.call("list_commits", **API) == f"{SHA[:10]} Fix it (Ann, 2027-01-04)"
    assert time.monotonic() - began >= 1

    reset = str(int(time.time()) + 950)
    spent = reply(403, "API rate limit exceeded", x_ratelimit_remaining="0", x_ratelimit_reset=reset)
    github.on(f"GET {R}/commits", spent)
    github.on("GET user", spent)
    with pytest.raises(ToolError, match=r"Try again in 9\d\d seconds"):
        await bench.call("list_commits", **API)
    assert await bench.forge.check() is None


async def test_a_search_cannot_leave_its_repository(bench, github):
    github.on("GET search/issues", {"items": [ISSUE | {"pull_request": {"merged_at": WHEN}}]})
    found = await bench.call("search_issues", **API, text='a" repo:acme/secret', kind="pulls", state="all")
    assert '"state": "merged"' in found and "a deleted user" in found
    assert github.sent("GET search/issues")[0]["q"] == 'repo:acme/api is:pr "a" "repo:acme/secret"'


async def test_code_is_searched_in_the_archive_unless_the_repository_is_large(bench, github):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        member = tarfile.TarInfo("acme-api-6dcb09b/app.py")
        member.size = len(content := b"\nport = 80\n")
        tar.addfile(member, io.BytesIO(content))
    github.on(f"GET {R}/tarball/{SHA}", github.stored(archive.getvalue()))
    assert await bench.call("search_code", **API, text="PORT") == "app.py:2: port = 80"

    github.on(f"GET {R}", REPO | {"size": 900_000})
    hit = {
        "path": "app.py",
        "repository": {"full_name": "acme/api"},
        "text_matches": [{"fragment": "port\n= 80"}],
    }
    stray = hit | {"repository": {"full_name": "acme/secret"}}
    answers = {"items": [hit, stray], "incomplete_results": False}, {"items": [], "incomplete_results": True}
    github.on("GET search/code", *answers, accept="application/vnd.github.text-match+json")
    assert await bench.call("search_code", **API, text="port") == "app.py: port = 80"
    assert "may be missing" in await bench.call("search_code", **API, text="port")


async def test_large_files_and_diffs(bench, github):
    github.on(f"GET {R}/contents/a%20%23.txt", file("a #.txt", "", size=2_000_000, encoding="none"))
    github.on(f"GET {R}/git/blobs/{OTHER_SHA}", {"content": "aGVs\nbG8=\n"})
    assert (await bench.call("read_code", **API, path="a #.txt")).endswith("1\thello")
    for path, which in [
        ("pulls/7", {"pull": 7}),
        (f"commits/{SHA}", {"commit": "fix"}),
        (f"compare/v1...{SHA}", {"since": "v1"}),
    ]:
        github.on(f"GET {R}/{path}", path.encode(), accept="application/vnd.github.diff")
        assert await bench.call("read_diff", **API, **which) == path

    too_large = reply(406, "Sorry, the diff exceeded the maximum number of files (300).")
    github.on(f"GET {R}/pulls/7", too_large, accept="application/vnd.github.diff")
    moved = {"filename": "b", "previous_filename": "a", "status": "renamed", "patch": "@@ -1 +1 @@\n-x\n+y"}
    github.on(f"GET {R}/pulls/7/files", [moved, {"filename": "c.png", "status": "added"}])
    diff = await bench.call("read_diff", **API, pull=7)
    assert diff.startswith("--- a/a\n+++ b/b\n@@ -1 +1 @@\n-x\n+y\n") and "b/c.png\n[added;" in diff

    github.on(f"GET {R}/contents/many", [{"path": f"many/{n}", "type": "file"} for n in range(1000)])
    assert "lists no more" in await bench.call("read_code", **API, path="many")


async def test_what_github_may_leave_null(bench, github):
    github.on(f"GET {R}/commits", [COMMIT | {"commit": COMMIT["commit"] | {"author": None}}])
    assert await bench.call("list_commits", **API) == f"{SHA[:10]} Fix it"
    github.on(f"GET {R}/commits/{SHA}/check-runs", reply(403, "Resource not accessible"))
    github.on(f"GET {R}/actions/runs", {"workflow_runs": [RUN | {"name": None}]})
    assert "Failed: ci.yml" in (await bench.approve("merge_pull_request", **SEVEN)).card


async def test_a_pull_request_is_read_across_pages(bench, github):
    link = {"Link": f'<{github.storage_url}/?page=2>; rel="next"'}
    github.on(f"GET {R}/issues/7", ISSUE | {"pull_request": {"merged_at": None}})
    github.on(
        f"GET {R}/issues/7/comments",
        lambda request: web.json_response([COMMENT], headers=link),
        [COMMENT | {"body": "Because."}],
    )
    review = {"user": BOT, "body": "", "state": "APPROVED", "submitted_at": WHEN}
    github.on(f"GET {R}/pulls/7/reviews", [review, {"user": BOT, "body": "Unsent", "state": "PENDING"}])
    github.on(f"GET {R}/pulls/7/comments", [COMMENT | {"path": "app.py", "line": 12, "position": 3}])
    read = await bench.call("read_issue", **SEVEN)
    for part in ("Why?", "Because.", '"review": "approved"', "app.py:12", "not known yet", "asked of: ann"):
        assert part in read
    assert "Unsent" not in read
    assert [query["page"] for query in github.sent(f"GET {R}/issues/7/comments")] == ["1", "2"]


async def test_issues_pull_requests_and_suggestions_use_githubs_fields(bench, github):
    github.on(f"GET {R}/labels", [{"id": 1, "name": "Bug"}])
    github.on(f"POST {R}/issues", ISSUE)
    create = await bench.approve("create_issue", **API, title="x", body="y", labels=["bug"])
    assert "labels were not set" in await create.run()
    (sent,) = github.sent(f"POST {R}/issues")
    github.on(f"GET {R}/issues", [ISSUE, ISSUE | {"body": sent["body"]}])
    assert sent["labels"] == ["Bug"] and await create.happened() is True
    assert github.sent(f"GET {R}/issues")[0]["creator"] == "helper"

    github.on(f"PATCH {R}/issues/7", ISSUE)
    assert await bench.call("update_issue", **SEVEN, labels=[]) == f"Updated {ISSUE['html_url']}"
    assert github.sent(f"PATCH {R}/issues/7") == [{"labels": []}]

    github.on(f"POST {R}/pulls", PULL)
    await bench.call("open_pull_request", **API, branch="fix", title="x", body="", draft=True)
    assert github.sent(f"POST {R}/pulls")[0].items() >= {"title": "x", "draft": True, "base": "main"}.items()

    github.on(f"GET {R}/contents/a.md", file("a.md", "one\ntwo\n"))
    github.on(f"POST {R}/pulls/7/comments", COMMENT)
    await bench.call("comment_on_issue", **SEVEN, body="So:", path="a.md", line=2, suggestion="```py")
    (sent,) = github.sent(f"POST {R}/pulls/7/comments")
    assert sent.pop("body").startswith("So:\n\n````suggestion\n```py\n````\n")
    assert sent == {"commit_id": SHA, "path": "a.md", "line": 2, "side": "RIGHT"}


async def test_a_commit_makes_its_branch_and_knows_a_renamed_default_branch(bench, github):
    change = API | {"path": "a.md", "message": "Add", "content": "hello"}
    github.on(f"GET {R}/branches/new", NOT_FOUND)
    github.on(f"GET {R}/contents/a.md", NOT_FOUND)
    github.on(f"POST {R}/git/refs", {"ref": "refs/heads/new"})
    github.on(f"PUT {R}/contents/a.md", {"content": {"html_url": PAGE}, "commit": {"sha": OTHER_SHA}})
    await bench.call("commit_file", **change, branch="new")
    assert github.sent(f"POST {R}/git/refs") == [{"ref": "refs/heads/new", "sha": SHA}]
    assert (
        github.sent(f"PUT {R}/contents/a.md")[0].items() >= {"branch": "new", "content": "aGVsbG8="}.items()
    )

    github.on(f"GET {R}/branches/master", reply(301, location=f"/api/v3/{R}/branches/main"))
    github.on(f"GET {R}/branches/main", {"name": "main"})
    with pytest.raises(ToolError, match="default branch"):
        await bench.call("commit_file", **change, branch="master")


async def test_logs_come_from_another_origin_without_the_token(bench, github):
    lines = [
        "##[group]Run pip install", "error: a harmless one", "##[group]Run pytest", "E   KeyError: 'port'",
        *["." * 300] * 200, "##[error]Process completed with exit code 1.", *["Post job cleanup."] * 50,
    ]  # fmt: skip
    log = "\ufeff" + "".join(f"2027-01-04T10:00:00.1234567Z {line}\r\n" for line in lines)
    github.on(f"GET {R}/commits/{SHA}/check-runs", reply(403, "Resource not accessible"))
    github.on(f"GET {R}/actions/runs", {"workflow_runs": [RUN]})
    github.on(f"GET {R}/actions/runs/30/jobs", {"jobs": [JOB]})
    github.on(f"GET {R}/actions/jobs/40/logs", github.stored(log.encode()), reply(410, "Gone"))

    result = await bench.call("read_ci", **API, pull=7)
    assert "Failed: CI" in result and "at “Run pytest”:\n…\n3\t##[group]Run pytest\n4\tE   KeyError" in result
    assert "exit code 1" in result and "harmless" not in result and "cleanup" not in result
    assert len(result) < 6000
    assert "Its log cannot be read" in await bench.call("read_ci", **API, pull=7)


async def test_starting_and_rerunning_a_pipeline(bench, github):
    github.on(f"GET {R}/actions/workflows/ci.yml", {"path": RUN["path"]})
    github.on(f"GET {R}/actions/runs", {"workflow_runs": [RUN]})
    github.on(f"POST {R}/actions/workflows/ci.yml/dispatches", lambda request: web.Response(status=204))
    start = await bench.approve("start_pipeline", **API, workflow="ci.yml", inputs={"env": "prod"})
    await start.run()
    assert github.sent(f"POST {R}/actions/workflows/ci.yml/dispatches") == [
        {"ref": "main", "inputs": {"env": "prod"}}
    ]
    for actor, verdict in [({"login": "ann"}, None), (BOT, True)]:
        github.on(f"GET {R}/actions/runs", {"workflow_runs": [RUN | {"id": 31, "actor": actor}, RUN]})
        assert await start.happened() is verdict

    github.on(f"GET {R}/actions/runs/30", RUN)
    github.on(f"POST {R}/actions/runs/30/rerun-failed-jobs", b"")
    rerun = await bench.approve("rerun_pipeline", **API, run=30)
    assert await rerun.happened() is False and "running again" in await rerun.run()
    github.on(f"GET {R}/actions/runs/30", RUN | {"run_attempt": 2})
    assert await rerun.happened() is True


async def test_a_release_at_a_new_tag(bench, github):
    github.on(f"GET {R}/releases/tags/v1", NOT_FOUND)
    github.on(f"GET {R}/commits", NOT_FOUND, [COMMIT], reply(422, "No commit found for SHA: v1"))
    github.on(f"POST {R}/releases", {"html_url": f"{PAGE}/releases/v1"})
    await bench.call("publish_release", **API, tag="v1", title="First", notes="")
    assert github.sent(f"POST {R}/releases")[0]["target_commitish"] == SHA
