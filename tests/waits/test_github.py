"""Checks and reviews as GitHub gives them, from a stand-in."""

import pytest
from aiohttp import web

from skills.forge.awaiting import Awaited, is_over, verdict
from skills.forge.ci import Check
from skills.forge.client import Forge
from skills.forge.repo import Repo
from skills.forge.settings import Settings
from tests.forge.github import COMMENT, COMMIT, PULL, RUN, SHA, R, reply, serve_github
from tests.stand_ins.model import call
from tests.triggers.automation import ANNS, SECRET, deliver, dm_thread


@pytest.fixture
async def github():
    async with serve_github() as github:
        github.on(f"GET {R}/commits/{SHA}/status", {"statuses": []})
        github.on(f"GET {R}/commits/{SHA}/check-runs", {"check_runs": [RUN | {"conclusion": "success"}]})
        yield github


@pytest.mark.parametrize(
    ("states", "at_the_end", "at_once"),
    [
        ("", "none", "none"),
        ("skipped", "none", "none"),
        ("passed skipped", "passed", "passed"),
        ("passed pending", "pending", "pending"),
        ("failed pending", "pending", "failed"),
        ("passed cancelled", "failed", "failed"),
    ],
)
def test_only_checks_that_all_passed_are_green(states, at_the_end, at_once):
    found = [Check(state, "", "") for state in states.split()]
    assert (verdict(found, to_the_end=True), verdict(found, to_the_end=False)) == (at_the_end, at_once)


async def test_polls_are_conditional_and_a_run_with_jobs_to_come_is_not_green(github):
    statuses = []

    def runs(request):
        statuses.append(304 if request.headers.get("If-None-Match") == 'W/"1"' else 200)
        body = {"workflow_runs": [RUN | {"status": "in_progress", "conclusion": None}]}
        return (
            web.Response(status=304)
            if statuses[-1] == 304
            else web.json_response(body, headers={"ETag": 'W/"1"'})
        )

    github.on(f"GET {R}/actions/runs", runs, runs, {"workflow_runs": [RUN | {"conclusion": "success"}]})
    forge = Forge("hub", Settings(**github.config()), conditional=True)
    repo = await Repo.open([forge], "acme/api")
    looks = [await is_over(repo, Awaited("hub", "acme/api", SHA)) for _ in range(3)]
    await forge.close()
    assert (looks, statuses) == ([False, False, True], [200, 304])


async def test_a_strangers_review_wakes_nothing_and_a_collaborators_does(team, github):
    def review(id, by):
        return COMMENT | {
            "id": id,
            "state": "CHANGES_REQUESTED",
            "user": {"login": by},
            "body": f"From {by}.",
        }

    github.on(f"GET {R}/commits", [COMMIT])
    github.on(f"POST {R}/pulls", PULL)
    github.on(f"GET {R}/pulls/7", PULL)
    github.on(f"GET {R}/pulls/7/reviews", [review(1, "eve"), review(2, "bob")])
    github.on(f"GET {R}/pulls/7/comments", [])
    github.on(f"GET {R}/assignees/eve", reply(404))
    github.on(f"GET {R}/assignees/bob", lambda request: web.Response(status=204))
    await team.start(forges=["hub"], tables={"forges": {"hub": github.config()}})
    team.model.will(
        call("open_pull_request", repo="acme/api", branch="fix", title="Fix", body=""), "Opened.", "On it."
    )
    thread = await team.says("ann", "@helper open it")

    await thread.sees("On it.")
    assert "From bob." in team.model.requests[2].heard and "From eve." not in team.model.requests[2].heard
    github.on(f"GET {R}/pulls/7", PULL | {"state": "closed"})
    await thread.sees("was closed without a merge")


async def test_a_run_that_the_bots_merge_set_off_starts_a_ci_watch_only_on_the_default_branch(team, github):
    tables = {
        "forges": {"hub": github.config(webhook_secret=SECRET)},
        "watches": {"red": ANNS | {"on": "ci"}},
    }
    await team.start(forges=["hub"], tables=team.linking("ann") | tables)
    team.model.will("It broke main.")
    for branch in ("fix", "main"):
        body = {
            "action": "completed",
            "sender": {"login": "helper"},
            "workflow_run": RUN | {"head_branch": branch},
        }
        body["repository"] = {"full_name": "acme/api", "default_branch": "main"}
        await deliver(team, "forges/hub", body, event="workflow_run")

    await (await dm_thread(team, "ann", "CI failed on main")).sees("It broke main.")
    assert len(team.query("SELECT id FROM tasks")) == 1
