"""Input far past each limit, and one person who floods a room."""

import resource

import aiohttp
import pytest

from benchmarks.limits import MCP, Inputs, chatter, replies, requests, text
from tests.programs import program
from tests.reliability import firehose
from tests.reliability.firehose import ENDLESS
from tests.stand_ins.model import says
from tests.waiting import until

MEMORY_CAP = 512 * 2**20


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can cap another process")
async def test_under_a_memory_cap_endless_input_is_refused_and_the_next_message_is_answered(real_team):
    program("bwrap")
    team = real_team
    async with firehose.serving() as host:
        await (inputs := Inputs(team, host)).start()
        resource.prlimit(team.bot.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, resource.RLIM_INFINITY))

        await (await team.dms("ann", text(2_000_000))).sees("limit of 200,000 characters")
        assert "larger than 50,000,000 bytes" in await inputs.attachment(ENDLESS)
        body = firehose.flowing(firehose.pieces(ENDLESS))
        async with aiohttp.request("POST", f"{team.bot.url}/hooks/alerts", data=body) as response:
            assert response.status == 413 and "5000000" in await response.text()
        assert "more than 32 MB" in await inputs.tool("stdio__pour", ENDLESS)
        assert "more than 32 MB" in await inputs.tool("json__pour", ENDLESS)
        assert "32000000 byte limit" in await inputs.tool("events__pour", ENDLESS)
        assert "printed more than 2 MB" in await inputs.tool("program", ENDLESS)
        assert "too long to keep" in await inputs.tool("request", ENDLESS)
        assert "printed more than 2 MB" in await inputs.shell(ENDLESS)
        assert "larger than 20 MB" in await inputs.page(ENDLESS)
        assert (await inputs.nesting(2000)).count("deep") == 4

        for kind in MCP:
            assert await inputs.tool(f"{kind}__pour", 10) == text(10) + "\n"
    assert "MemoryError" not in team.bot.log


async def test_a_flood_of_messages_replies_and_tasks_keeps_nobody_else_from_an_answer(team):
    await team.start(provider="openai", tables={"limits": {"tasks_per_minute": 20}})
    await chatter(team, 50)
    await replies(team, 50)
    await requests(team, 20)
    bobs = await team.says("bob", "@helper my turn")

    asked = [await team.model.asked() for _ in range(21)]
    [turn] = [request for request in asked if "my turn" in request.news]
    turn.reply(says("For Bob."))
    await bobs.sees("For Bob.")
    await (await team.says("ann", "@helper one more")).sees("20 tasks in a minute")
    assert team.query("SELECT count(*) FROM tasks WHERE state = 'working'") == [(20,)]


@pytest.mark.parametrize("platform", ["slack"])
async def test_under_a_rate_limit_one_answer_goes_ahead_of_a_busy_persons_many(team, monkeypatch):
    monkeypatch.setattr("bot.app.gateway.FLUSH_SECONDS", 0)
    await team.start(provider="openai")
    team.model.answer = lambda request: says("For Bob." if "my turn" in request.news else "For Ann.")
    await requests(team, 40)
    await until(lambda: team.query("SELECT count(*) FROM tasks WHERE state = 'finished'") == [(40,)])
    await (await team.says("bob", "@helper my turn")).sees("For Bob.")

    texts = [message.text for message in await team.chat.messages(team.room)]
    asked, answered = ([words in each for each in texts].index(True) for words in ("my turn", "For Bob."))
    assert answered - asked <= 5
