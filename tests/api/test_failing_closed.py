"""Whatever cannot be looked up allows nothing."""

import pytest

from tests.api.client import as_person
from tests.console.visitors import Visitor, issued
from tests.stand_ins.model import call
from tests.waiting import until

DEPLOY = call("ops__deploy", service="api")


async def with_a_card(team, **settings):
    await team.start(**settings)
    team.model.will(DEPLOY, "It is live.")
    thread = await team.says("ann", "@helper ship it")
    card = await thread.card()
    [(task, seq)] = team.query("SELECT id, length - 1 FROM tasks")
    return thread, card, f"/api/tasks/{task}/cards/{seq}"


@pytest.mark.parametrize("status", [429, 503])
async def test_a_token_does_nothing_while_the_platform_cannot_vouch_for_its_holder(team, status):
    _, _, card = await with_a_card(team)
    ann, approve = await as_person(team, "ann"), {"verdict": "approve"}
    team.chat.site.update_user(team.chat.ids["ann"], delete_at=1)
    team.chat.server.failing["user"] = status

    for path, body in (("/api/tasks", {"agent": "helper", "prompt": "Go."}), (card, approve)):
        answer = await ann.request("POST", path, body)
        assert answer == (
            503,
            {"error": "I cannot ask Mattermost whether Ann is a member. Try again shortly."},
        )
    team.chat.server.failing.clear()
    assert (await ann.request("POST", card, approve))[0] == 403
    assert team.ops.ledger == [] and team.query("SELECT state FROM tasks") == [("approval",)]


async def test_a_token_does_nothing_before_its_platform_has_signed_in_or_after_it_has_left_the_config(team):
    await team.start()
    ann = await as_person(team, "ann")
    await team.bot.stop()
    team.chat.server.away = True
    await team.bot.launch()

    async def listening():
        return (await team.bot.health())[0]

    await until(listening)
    assert (await ann.request("GET", "/api/tasks"))[0] == 503
    await team.restart(mattermost=None)
    assert (await ann.request("GET", "/api/tasks"))[0] == 403


async def test_a_sign_in_link_outlasts_an_outage(team):
    await team.start()
    visitor, link = Visitor(team.bot.url), f"/sign-in/{await issued(team, 'link', 'ada')}"
    team.chat.server.failing["user"] = 503
    answer = await visitor.post(link)
    assert answer.status == 503 and "Try again" in answer.text

    team.chat.server.failing.clear()
    assert (await visitor.post(link)).status == 303


async def test_nobody_decides_for_an_agent_that_is_missing_from_the_config(team):
    thread, _, card = await with_a_card(team, approvers=["bob"], tables=team.linking("bob"))
    ann, settings = await as_person(team, "ann"), team.bot.config["agents"]["helper"]
    await team.restart({"agents": {"helper": None, "renamed": settings}})
    status, answer = await ann.request("POST", card, {"verdict": "approve"})
    assert status == 409 and "helper is no longer one of the agents" in answer["error"]

    await team.restart({"agents": {"renamed": None}}, **settings)
    await team.settle()
    await thread.card("from Bob")
    assert team.ops.ledger == []


async def test_a_first_approval_lapses_when_its_giver_may_no_longer_approve(team):
    approvers = {"approvers": ["ann", "bob"], "two_approvals": ["ops__deploy"]}
    thread, card, _ = await with_a_card(team, **approvers, tables=team.linking("ann", "bob"))
    await thread.click("ann", card, "Approve")
    await thread.sees("Approved by Ann")
    await team.restart(approvers=["bob"])
    await thread.click("bob", card, "Approve")
    await thread.sees("Approved by Bob", "Waiting for a second person")
    assert team.ops.ledger == []

    await thread.click("ada", card, "Approve")
    await thread.sees("It is live.")
