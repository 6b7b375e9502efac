"""A config may name a room or a person that the platform does not know, or not yet."""

import pytest

from tests.stand_ins.model import call
from tests.triggers.automation import SECRET, deliver, make_due

NOBODY = {"slack": "U0NOBODY", "matrix": "@nobody:localhost", "mattermost": "nobody"}


@pytest.fixture(params=["slack", "matrix", "mattermost"])
def platform(request):
    return request.param


def later(team):
    return f"{team.chat.platform}:#later"


async def test_the_bot_works_without_a_room_and_takes_it_up_once_invited(real_team):
    team, chat = real_team, real_team.chat
    rule = {"agent": "helper", "owner": "ada", "room": later(team), "contains": ["help"], "prompt": "Help."}
    await team.start(tables={"rules": {"incoming": rule}}, notify=[later(team)])
    assert "agents.helper.notify: helper is in no room #later" in team.bot.log
    team.model.will(call("ops__deploy", service="api"), "It is live.", "Try turning it off.")
    thread = await team.says("ann", "@helper ship the api")
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("It is live.")

    room = await chat.room("ada", "bob", name="later")
    await (await team.says("bob", "help, it is broken", room=room)).sees("Try turning it off.")
    assert "Traceback" not in team.bot.log


async def test_an_agent_kept_to_a_missing_room_works_nowhere_else(team):
    await team.start(rooms=[later(team)])
    team.model.will("Hello.")
    await (await team.says("ann", "@helper hello")).sees("Ask an admin")
    await (await team.dms("ann", "hello")).sees("Ask an admin")
    assert not team.model.requests

    room = await team.chat.room("ann", name="later")
    await (await team.says("ann", "@helper hello", room=room)).sees("Hello.")


async def test_a_missing_approvers_say_does_not_pass_to_the_requester(team):
    people = {"people": {"nobody": {team.chat.platform: NOBODY[team.chat.platform]}}}
    await team.start(tables=people, approvers=["nobody"])
    team.model.will(call("ops__deploy", service="api"))
    thread = await team.says("ann", "@helper ship the api")
    await thread.click("ann", await thread.card(), "Approve")
    await thread.sees("This waits for Nobody")
    assert team.ops.ledger == []

    await team.restart(members=["nobody"])
    await (await team.says("ann", "@helper hello")).sees("Ask an admin")


@pytest.mark.parametrize("platform", ["matrix"])
async def test_a_room_or_person_on_a_server_that_is_away_holds_up_nothing(team):
    people = {"people": {"far": {"matrix": "@far:away.test"}}}
    await team.start(tables=people, notify=["matrix:#ops:away.test"])
    team.model.will("Hello.")
    await (await team.says("ann", "@helper hello")).sees("Hello.")


@pytest.mark.parametrize("platform", ["mattermost"])
async def test_without_its_room_a_schedule_tells_its_owner_and_a_watch_loses_no_event(team):
    table = {"agent": "helper", "owner": "ada", "room": later(team), "prompt": "Look."}
    watch, schedule = table | {"on": "webhook", "secret": SECRET}, table | {"cron": "0 9 * * *"}
    await team.start(tables={"watches": {"alerts": watch}, "schedules": {"daily": schedule}})
    team.model.will("The disk is full.")
    make_due(team)
    await team.gets_dm("ada", "helper is in no room mattermost:#later")

    assert await deliver(team, "alerts", {"disk": "full"}) == 202
    await team.gets_dm("ada", "The disk is full.")
