"""What a search of the chat covers, and what it never gives away."""

import asyncio
import sys
from datetime import UTC, datetime, timedelta

import pytest

from adapters.errors import RateLimited
from adapters.mattermost.directory import Directory
from bot.engine.search import filling
from tests.search.asking import indexed, lines, result, threads
from tests.waiting import until


def day(ago):
    return (datetime.now(UTC) - timedelta(days=ago)).date().isoformat()


async def with_history(team, *said, **settings):
    """Each is an age in days, a person and a text, said before the bot's first start. Returns their ids."""
    chat, ids = team.chat, []
    room = await chat.room("ann", "bob", "ada", agents=())
    for days, person, text in said:
        ids.append(await chat.say(person, room, text))
        chat.site.posts[ids[-1]]["create_at"] -= days * filling.A_DAY
    chat.site.join(room, chat.ids["helper"], added_by=chat.ids["ann"])
    await team.start(**settings)
    team.room = room
    return ids


async def test_it_narrows_by_date_and_person_and_read_thread_pages_by_date(team):
    chatter = [(5, "bob", f"chatter {number}") for number in range(420)]
    said = (
        (40, "ada", "The budget is ten."),
        (20, "bob", "The budget is twenty."),
        (1, "ada", "Budget: thirty."),
    )
    old, middle, *_, new = await with_history(team, *said[:2], *chatter, said[2])

    async def found(**narrowing):
        return set(threads(await result(team, "search_chat", query="budget", **narrowing)))

    assert await found() == {old, middle, new}
    assert await found(after=day(30), before=day(10)) == {middle}
    assert await found(person="@ada") == {old, new}
    assert await found(person="Nobody") == set()
    assert "is not a date" in await result(team, "search_chat", query="budget", after="last week")
    page = lines(await result(team, "read_thread", where="room", before=day(10)))
    assert [line["id"] for line in page] == [old, middle]


async def test_earlier_messages_reach_the_model_with_their_times(team):
    await with_history(team, (3, "bob", "It broke."))
    await result(team, "list_files")
    assert day(3) in lines(team.model.requests[0].heard)[0]["at"]


async def test_an_earlier_question_to_the_agent_ranks_below_its_answer(team):
    [decided] = await with_history(
        team, (1, "bob", "After a long talk with legal, the launch moves to June.")
    )
    team.model.will("I do not know.")
    await (await team.says("ann", "@helper when is the launch?")).sees("I do not know.")
    assert threads(await result(team, "search_chat", query="when is the launch?"))[0] == decided


async def test_another_room_counts_only_while_everyone_here_can_read_it(team):
    site, ids = team.chat.site, team.chat.ids
    board, unnamed = [await team.chat.room("ann", "bob", name=name) for name in ("board", "unnamed")]
    await team.start(reads=["mattermost:board"])
    team.room = await team.chat.room("ann", "bob")
    for room in (board, unnamed, team.room):
        site.channels[room]["type"] = "P"
    plan = await team.says("bob", "We will buy Initech.", room=board)
    other = await team.says("bob", "We will buy Globex.", room=unnamed)
    assert "Globex" in await result(team, "search_chat", query="buy", at=unnamed)

    assert threads(await result(team, "search_chat", query="buy")) == [plan.root]
    assert "Initech" in await result(team, "read_thread", where="mattermost:board", thread=plan.root)
    assert "Globex" not in await result(team, "read_thread", thread=other.root)
    assert "can search only" in await result(team, "search_chat", query="buy", room=unnamed)
    assert "Initech" in await result(team, "search_chat", query="buy", dm="bob")
    assert "Initech" not in await result(team, "search_chat", query="buy", dm="ada")

    site.join(team.room, ids["ada"], added_by=ids["ann"])
    assert "Initech" not in await result(team, "search_chat", query="buy")
    assert "Initech" not in await result(team, "search_chat", query="buy", room="mattermost:board")
    assert "Initech" not in await result(team, "read_thread", where="mattermost:board", thread=plan.root)

    await team.chat.remove(board)
    assert "Initech" not in await result(team, "search_chat", query="buy", dm="bob")
    await until(lambda: "Initech" not in indexed(team), "its index to go")


async def test_tasks_in_one_dm_still_share_nothing(team):
    await team.start()
    team.model.will("Noted.")
    first = await team.dms("ann", "The code is 4711.")
    await first.sees("Noted.")
    assert "4711" not in await result(team, "search_chat", query="code", dm="ann")
    assert "4711" not in await result(team, "read_thread", thread=first.root, dm="ann")


async def test_a_deletion_that_the_platform_never_reported_is_found_out_before_a_hit_is_shown(team):
    gone, kept = await with_history(team, (0, "bob", "The password is swordfish."), (0, "bob", "A password."))
    assert set(threads(await result(team, "search_chat", query="password"))) == {gone, kept}
    await team.bot.stop()
    team.chat.site.posts[gone]["delete_at"] = 1
    await team.bot.start()
    assert threads(await result(team, "search_chat", query="password")) == [kept]
    assert "swordfish" not in indexed(team)


async def test_replies_go_with_a_root_whose_deletion_takes_them(team):
    [root] = await with_history(team, (0, "bob", "A question."))
    await team.chat.say("ada", team.room, "The heron is fed.", thread=root)
    assert threads(await result(team, "search_chat", query="heron")) == [root]
    await team.chat.delete("bob", team.room, root)
    await until(lambda: "heron" not in indexed(team), "the reply to go")


async def test_retention_reaches_the_index(team):
    _, new = await with_history(team, (40, "bob", "The heron is old."), (1, "bob", "The heron is new."))
    assert len(threads(await result(team, "search_chat", query="heron"))) == 2
    await team.restart({"retention": {"task_days": 30}})
    await until(
        lambda: not team.query("SELECT 1 FROM search_messages WHERE text LIKE '%old%'"), "it to expire"
    )
    assert threads(await result(team, "search_chat", query="heron")) == [new]


@pytest.mark.parametrize("searched_before", [True, False])
async def test_a_deleted_person_leaves_the_index_and_history_never_brings_them_back(
    team, cli, searched_before
):
    said = (1, "bob", "My heron is called Zebedee."), (1, "ada", "A heron is a bird.")
    _, kept = await with_history(team, *said, tables=team.linking("ann", "bob"))
    if searched_before:
        assert "Zebedee" in await result(team, "search_chat", query="heron")
    await team.idle()
    await cli("delete", "person", "bob", "--yes")
    assert b"zebede" not in (team.bot.folder / "data/threadwork.db").read_bytes().lower()
    assert threads(await result(team, "search_chat", query="heron Zebedee")) == [kept]


async def test_filling_waits_out_a_rate_limit_and_a_result_says_how_far_it_has_come(team, patch):
    first, *_ = await with_history(team, (9, "bob", "The heron."), *[(2, "bob", "Chatter.")] * 250)
    archive, limited = Directory.archive, True

    async def rationed(self, room, cursor):
        if cursor and limited:
            raise RateLimited(0.05)
        return await archive(self, room, cursor)

    patch(Directory, "archive", rationed)
    patch(filling, "AWAITED_FOR", 0)
    await result(team, "search_chat", query="heron")
    await until(lambda: team.query("SELECT 1 FROM search_indexes WHERE cursor <> ''"), "the first page")
    found = await result(team, "search_chat", query="heron")
    assert day(2) in found and "still being read" in found and not threads(found)
    limited = False
    await team.restart()
    await until(lambda: team.query("SELECT 1 FROM search_indexes WHERE complete = 1"), "the rest")
    assert threads(await result(team, "search_chat", query="heron")) == [first]


@pytest.mark.parametrize("platform", ["slack"])
async def test_slack_is_read_page_by_page_with_each_threads_replies(team):
    room = await team.chat.room("ann", "bob")
    root = await team.chat.say("bob", room, "A question.")
    await team.chat.say("ann", room, "The heron is fed.", thread=root)
    for number in range(210):
        await team.chat.say("bob", room, f"chatter {number}")
    await team.start()
    assert threads(await result(team, "search_chat", query="heron", at=room)) == [root]


async def test_a_worker_searches_what_its_gateway_indexes(fleet_team):
    team = fleet_team
    [old] = await with_history(team, (3, "bob", "The heron is fed."))
    assert threads(await result(team, "search_chat", query="who feeds herons?", person="bob")) == [old]
    await team.chat.delete("bob", team.room, old)
    new = await team.says("ada", "The heron has left.")
    assert threads(await result(team, "search_chat", query="heron", after=day(9))) == [new.root]


async def test_earlier_tasks_are_ranked_for_a_plain_question(team):
    await team.start()
    for answer in ("We picked blue for the logo.", "We picked Postgres as the billing database.", "Sunny."):
        team.model.will(answer)
        await (await team.says("ann", "@helper tell me")).sees(answer)
    found = lines(await result(team, "search_tasks", words="Which database did we pick for invoices?"))
    assert [line["text"].split()[4] for line in found] == ["Postgres", "blue"]


async def test_a_bot_that_never_searches_loads_and_stores_nothing_for_it(team):
    await team.start()
    await result(team, "list_files")
    assert not team.query("SELECT 1 FROM search_indexes UNION SELECT 1 FROM search_messages")
    code = "import sys, bot.app.service; print(*sys.modules)"
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", code, stdout=asyncio.subprocess.PIPE)
    loaded = set((await child.communicate())[0].decode().split())
    assert "bot.operations.tools.searching" in loaded
    assert not {"Stemmer", "bot.engine.search", "storage.fulltext.ranking"} & loaded
