import pytest

from adapters.events import Click, Deleted, Edited
from adapters.mattermost import catching_up, listening
from adapters.posts import Post
from storage import retrying
from storage.database import StorageError
from tests.waiting import until

CARD = Post("card", title="Deploy?", buttons=("approve", "reject"))


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(listening, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(catching_up, "FIRST_PAUSE", 0.01)


@pytest.fixture
async def stopped(running, room):
    """The bot has run before, and is down now."""
    async with running():
        pass


async def test_history_from_before_the_first_start_is_never_work(chat, running, room):
    await chat.say("ann", room, "@helper long ago")
    for _ in range(2):
        async with running() as agent:
            assert await agent.events() == []


@pytest.mark.parametrize("skew", [0, -600_000, 600_000])
async def test_what_was_said_while_down_arrives_once_whatever_the_clocks_say(chat, running, skew):
    chat.site.skew = skew
    room = await chat.room("ann")
    async with running() as agent:
        root = await chat.say("ann", room, "@helper one")
        await agent.events(1)
    await chat.say("ann", room, "two", thread=root)
    await chat.say("ann", room, "@helper three")
    for _ in range(2):
        async with running() as agent:
            assert await agent.texts() == ["@helper one", "two", "@helper three"]


async def test_a_dm_opened_while_down_is_found(chat, running, stopped):
    await chat.say("bob", await chat.dm("bob"), "hello")
    async with running() as agent:
        assert [(message.text, message.direct) for message in await agent.events()] == [("hello", True)]


async def test_an_account_that_is_in_no_channel_yet_starts_healthy(running, caplog):
    async with running() as agent:
        assert await agent.directory.room("ops") is None
    assert "Could not catch up" not in caplog.text


async def test_what_a_channel_said_before_the_agent_joined_is_not_work(chat, running, stopped):
    room = await chat.room("ann", agents=())
    await chat.say("ann", room, "@helper before")
    chat.site.join(room, chat.ids["helper"], added_by=chat.ids["ann"])
    await chat.say("ann", room, "@helper after")
    async with running() as agent:
        assert await agent.texts() == ["@helper after"]


async def test_edits_deletions_and_reactions_made_while_down_arrive_in_order(chat, running, room):
    async with running() as agent:
        edited, deleted = await chat.say("ann", room, "look"), await chat.say("ann", room, "oops")
        card = await agent.show(room, CARD, edited)
        await agent.events(2)
    await chat.edit("ann", room, edited, "@helper look")
    chat.site.react(chat.ids["ann"], card, "white_check_mark")
    await chat.delete("ann", room, deleted)
    async with running() as agent:
        edit, click, deletion = (await agent.events())[2:]
    assert (edit.added, click.control, deletion) == ((agent.me.id,), "approve", Deleted(room, deleted))


async def test_a_message_edited_into_approve_while_down_is_still_an_edit(chat, running, room, stopped):
    await chat.edit("ann", room, await chat.say("ann", room, "hm"), "approve")
    async with running() as agent:
        message, edit = await agent.events()
    assert (message.text, edit.message.text) == ("(edited) approve", "approve")


async def test_more_than_one_answer_can_hold_is_paged_with_no_holes(chat, running, host, room):
    async with running() as agent:
        root = await chat.say("ann", room, "look")
        cards = [await agent.show(room, CARD, root, key=f"card{n}") for n in range(20)]
        await agent.events(1)
    host.known_threads[room] = [root]
    chat.site.skew += 60_000
    await chat.edit("ann", room, root, "look again")
    for card in cards:
        chat.site.react(chat.ids["ann"], card, "x")
    for number in range(1500):
        await chat.say("bob", room, str(number), thread=root if number % 2 else None)
    async with running() as agent:
        events = await agent.events()
    assert [type(event) for event in events[1:22]] == [Edited, *[Click] * 20]
    assert [message.text for message in events[22:]] == [str(number) for number in range(1500)]


async def test_a_dropped_socket_resumes_with_no_request(chat, agent, room):
    chat.site.sockets.drop()
    chat.server.requests.clear()
    await chat.say("ann", room, "meanwhile")
    await until(lambda: agent.host.deliveries)
    assert (chat.site.sockets.resumed, set(chat.server.requests)) == (1, {"websocket"})
    assert await agent.texts() == ["meanwhile"]


async def test_more_than_the_server_keeps_for_resuming_is_fetched(chat, agent, room):
    chat.site.sockets.drop()
    for number in range(200):
        await chat.say("ann", room, str(number))
    assert await agent.texts(200) == [str(number) for number in range(200)]
    assert chat.site.sockets.resumed == 0


async def test_an_event_that_could_not_be_committed_comes_again(chat, agent, host, room, caplog):
    async def full_disk(*_):
        del host.accept
        raise StorageError("the disk is full")

    host.accept = full_disk
    await chat.say("ann", room, "keep this")
    assert await agent.texts(1) == ["keep this"]
    assert "the disk is full" in caplog.text and "Traceback" not in caplog.text


async def test_a_socket_that_stays_open_and_silent_is_noticed_and_replaced(chat, running, room):
    async with running(heartbeat_seconds=0.2) as agent:
        chat.site.sockets.go_silent()
        chat.server.failing["websocket"] = 502
        await chat.say("ann", room, "anyone?")
        await until(lambda: agent.listener.problem)
        chat.server.failing.clear()
        assert await agent.texts(1) == ["anyone?"]
        await agent.healthy()


async def test_a_server_that_is_away_is_dialled_ever_more_slowly_until_it_is_back(
    chat, agent, room, monkeypatch
):
    pauses, backoff = [], retrying.backoff
    monkeypatch.setattr(retrying, "backoff", lambda *given: pauses.append(backoff(*given)) or 0)
    async with chat.cut_off():
        await chat.say("ann", room, "meanwhile")
        await until(lambda: sum(pauses) > 120)
        assert "no connection" in agent.listener.problem
    assert pauses[0] < 1 and listening.LONGEST_PAUSE / 2 < pauses[-1] <= listening.LONGEST_PAUSE
    assert await agent.texts(1) == ["meanwhile"]
    await agent.healthy()


async def test_a_failed_catch_up_is_unhealthy_and_live_messages_do_not_hide_the_gap(chat, running, room):
    async with running() as agent:
        async with chat.cut_off():
            await chat.say("ann", room, "missed")
            chat.server.failing["channel_posts"] = 500
        await until(lambda: "not caught up" in (agent.listener.problem or ""))
        chat.site.skew += 60_000
        await chat.say("ann", room, "live")
        assert await agent.texts(1) == ["live"]
    chat.server.failing.clear()
    async with running() as agent:
        assert await agent.texts() == ["live", "missed"]


async def test_a_channel_that_may_not_be_read_holds_nothing_up(chat, running, room, stopped):
    chat.server.failing["channel_posts"] = 403
    async with running() as agent:
        await chat.say("ann", room, "live")
        assert await agent.texts(1) == ["live"]


async def test_an_older_server_lists_its_channels_by_team(chat, running, room, stopped):
    chat.server.failing["my_channels"] = 404
    await chat.say("ann", room, "missed")
    async with running() as agent:
        assert await agent.texts() == ["missed"]
