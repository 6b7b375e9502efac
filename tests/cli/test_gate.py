"""Picks, edits and allowances from the command line, and what it says about the rules."""

import pytest

from tests.api.client import as_person
from tests.rollbacks import rollback, rollbacks
from tests.stand_ins.model import says

__all__ = ["rollbacks"]

CONFIG = """[people.ann]
admin = true
[groups.oncall]
people = ["ann"]
[models.default]
model = "m"
api_key = "sk-0123456789"
[tools.deploy]
description = "Deploy it."
url = "http://127.0.0.1:9/"
parameters.properties.version.type = "string"
[agents.helper]
tools = [
    "*",
    "deploy",
]
[agents.helper.approvals.deploy]
approvers = [
    "oncall",
]
expires_seconds = 3600
[agents.helper.grants.deploy]
granted_by = "ann"
runs_without_asking = true
when = { version = "staging-*" }
"""


async def test_gate_explain_says_what_a_call_needs_and_which_line_says_so(cli, tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    assert await cli("gate", "explain", "helper", "deploy", "version=staging-2") == (
        "It runs unasked, under a grant from ann. (config.toml:22, agents.helper.grants.deploy)"
    )
    lines = (await cli("gate", "explain", "helper", "deploy", "version=2")).splitlines()
    assert [(line.split()[:4], line.split()[-2]) for line in lines] == [
        (["It", "needs", "one", "approval,"], "(config.toml:8,"),
        (["The", "grant", "does", "not"], "(config.toml:25,"),
        (["It", "is", "for", "oncall"], "(config.toml:18,"),
        (["Its", "card", "expires", "after"], "(config.toml:21,"),
    ]
    assert "did you mean deploy?" in (await cli.run("gate", "explain", "helper", "deplyo")).err


async def test_gate_explain_asks_an_mcp_server_for_its_tools(team, cli):
    team.configure()
    assert "its class is read. (config.toml:" in await cli(
        "gate", "explain", "helper", "ops__lookup", "service=a"
    )


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (
            {"approvals": {"ops__deplyo": {}}},
            "approvals: it has no tool ops__deplyo; did you mean ops__deploy?",
        ),
        ({"approvals": {"ops__deploy": {"escalate_to": ["rota"]}}}, "no [people.rota] or [groups.rota]"),
        (
            {
                "grants": {
                    "ops__deploy": {"granted_by": "ada", "runs_without_asking": True, "when": {"servce": "a"}}
                }
            },
            "when: it has no argument servce; did you mean service?",
        ),
    ],
)
async def test_a_rule_that_names_no_tool_group_or_argument_is_refused(team, cli, settings, problem):
    team.configure(**settings)
    ran = await cli.run("run")
    assert ran.code == 2 and problem in ran.err


async def test_a_batch_is_approved_with_other_arguments_and_without_one_call(team, cli, rollbacks):
    await team.start(tools=["rollback"], tables=rollbacks.config)
    team.model.will(says(*map(rollback, "abc")), "Over.")
    thread = await team.says("ann", "@helper roll back")
    await thread.card()
    ann = await as_person(team, "ann")
    [card] = await ann.ok("GET", "waiting")
    body = {"verdict": "approve", "call": 2, "arguments": {"service": "b", "version": 7}}
    status, answer = await ann.request("POST", f"/api/tasks/{card['task']}/cards/{card['number']}", body)
    assert status == 400 and "version: 7 is not of type 'string'" in str(answer)

    arguments = '{"service": "b", "version": "1.41"}'
    await cli("task", "approve", card["task"], "--only", "1", "2", "--call", "2", "--arguments", arguments)
    await thread.sees("Over.")
    await thread.sees("Roll back b to 1.41", "Approved by The operator")
    assert rollbacks.ledger == ["a 1.40", "b 1.41"]


async def test_a_tool_is_allowed_for_a_task_and_that_is_taken_back(team, cli, rollbacks):
    await team.start(
        tools=["rollback"], tables=rollbacks.config, approvals={"rollback": {"allow_for_task": True}}
    )
    team.model.will(rollback("a"), rollback("b"), "Over.")
    thread = await team.says("ann", "@helper roll back")
    await thread.sees("Proposal")
    [(id,)] = team.query("SELECT id FROM tasks")
    await cli("task", "approve", id, "--for-task")
    await thread.sees("Over.")
    assert rollbacks.ledger == ["a 1.40", "b 1.40"]
    await cli("task", "revoke", id)
    await thread.sees("Taken back by The operator")


@pytest.mark.parametrize("platform", ["slack", "mattermost"])
async def test_the_doctor_names_a_group_that_the_platform_does_not_have(team, cli, platform):
    team.chat.group("oncall", "bob")
    team.configure(tables={"groups": {"found": {platform: "oncall"}, "lost": {platform: "rota"}}})
    team.model.will("OK.")
    report = (await cli.run("doctor")).out
    assert f"groups.lost.{platform}" in report and "groups.found" not in report
