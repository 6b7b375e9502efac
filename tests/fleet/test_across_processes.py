import asyncio

import aiohttp
import pytest

from tests.console.visitors import Visitor
from tests.stand_ins.model import call, says
from tests.waiting import until


@pytest.fixture
def team(fleet_team):
    return fleet_team


async def test_a_worker_gets_attachments_corrections_and_a_stop_from_the_gateway(team):
    await team.start()
    await team.says("bob", "the api is slow again")
    team.model.will(call("read_file", path="inbox/notes.txt"), says(call("ops__lookup", service="api")))
    with team.ops.holding():
        thread = await team.says("ann", "@helper look into it", files={"notes.txt": b"since Friday"})
        await team.ops.started("lookup api")
        await team.heard(await thread.reply("ann", "and the worker too"))
    request = await team.model.asked()
    assert all(text in request.heard for text in ("slow again", "since Friday", "and the worker too"))

    team.model.will("I got as far as the api.")
    await thread.reply("ann", "stop")
    await thread.sees("Stopped by Ann", "as far as the api")
    assert request.closed and not team.query("SELECT 1 FROM errands")
    assert not list((team.bot.folder / "data" / "errands").iterdir())


async def test_the_console_shows_a_workers_progress_live(team):
    await team.start(tables=team.linking("ann"))
    await team.says("ann", "@helper think")
    request, ann = await team.model.asked(), await Visitor.signed_in(team, "ann")
    [(task,)] = team.query("SELECT id FROM tasks")
    async with aiohttp.request("GET", f"{team.bot.url}/live?task={task}", headers=ann.headers) as stream:
        await stream.content.readuntil(b"data: here")
        request.reply("Forty-two.")
        async with asyncio.timeout(15):
            await stream.content.readuntil(b"data: here")
            while "Forty-two." not in (await ann.get(f"/tasks/{task}")).text:
                await stream.content.readuntil(b"data: here")


@pytest.mark.parametrize("platform", ["matrix-encrypted"])
async def test_a_standby_takes_over_an_encrypted_account(team):
    await team.start()
    await (standby := team.bot.add("gateway")).start(saying="standing by")
    assert (await standby.health())[0] == 503
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    card = await thread.card()
    await team.bot.gateway.kill()

    await thread.click("ann", card, "Approve")
    await thread.sees("It is live.", "Finished")
    await standby.says("ok\n")
    assert team.ops.ledger == ["deploy api"]
    assert sum("It is live." in post.text for post in await thread.posts()) == 1


async def test_a_frozen_gateway_wakes_as_the_standby_and_a_schedule_fires_once(team):
    daily = {"agent": "helper", "owner": "ann", "prompt": "Triage", "cron": "0 9 * * *"}
    await team.start(tables=team.linking("ann") | {"schedules": {"triage": daily}})
    await (standby := team.bot.add("gateway")).start(saying="standing by")
    team.model.answer = lambda request: says("Two are urgent.")
    with team.bot.gateway.frozen():
        assert team.query("UPDATE triggers SET due_at = (strftime('%s', 'now') - 1) * 1000 RETURNING id")
        await team.gets_dm("ann", "Two are urgent.")
    await team.bot.gateway.says("standing by")
    await standby.stop()
    await team.bot.gateway.says("ok\n")

    await team.settle()
    assert team.query("SELECT origin FROM tasks") == [("schedule",)] and len(team.model.requests) == 1
    assert sum("Two are urgent." in message.text for message in await team.chat.dms("ann")) == 1


async def test_a_frozen_worker_is_replaced_and_hands_in_what_its_tool_did(team):
    first, second = team.bot.workers
    await team.start()
    await second.stop()
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    with team.ops.holding():
        await thread.click("ann", await thread.card(), "Approve")
        await team.ops.started("deploy api")
        await second.start()
        with first.frozen():
            await thread.sees("Did this happen?")

    await thread.sees("It is live.", "Finished")
    await team.idle()
    assert team.ops.ledger == ["deploy api"] and len(team.model.requests) == 2


async def test_a_worker_that_is_shut_down_passes_its_task_on(team):
    first, second = team.bot.workers
    await team.start()
    await second.stop()
    thread = await team.says("ann", "@helper think")
    request = await team.model.asked()
    await second.start()
    assert await first.stop() == 0

    (await team.model.asked()).reply("Forty-two.")
    await thread.sees("Forty-two.", "Finished")
    await until(lambda: request.closed)
