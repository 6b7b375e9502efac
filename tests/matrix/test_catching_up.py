import time

from adapters.matrix import homeserver, listening
from storage.database import StorageError
from tests.waiting import until


async def test_history_from_before_the_very_first_start_is_never_work(chat, running):
    room = await chat.create("ann", ["helper"])
    await chat.users["helper"].request("POST", f"/join/{room}", {})
    invited = await chat.create("ann", ["helper"])
    for each in (room, invited):
        await chat.say("ann", each, "@helper long ago")

    async with running() as agent:
        await agent.reads(await chat.say("ann", invited, "first"))
        assert await agent.texts_up_to(await chat.say("ann", room, "second")) == ["first", "second"]


async def test_no_start_is_handed_the_answer_that_an_earlier_one_got(chat, host, running):
    room = await chat.create("ann", ["helper"])
    await chat.users["helper"].request("POST", f"/join/{room}", {})
    for number in range(30):
        host.noted.clear()
        host.deliveries.clear()
        async with running() as agent:
            assert await agent.texts_up_to(await chat.say("ann", room, str(number))) == [str(number)]


async def test_a_gap_of_several_pages_is_filled_in_order(chat, running, monkeypatch):
    monkeypatch.setattr(homeserver, "PAGE_SIZE", 4)
    monkeypatch.setitem(listening._ROOM["timeline"], "limit", 3)
    async with running() as agent:
        room = await chat.room("ann")
        root = await chat.say("ann", room, "root")
        await agent.reads(root)
    for number in range(14):
        last = await chat.say("ann", room, str(number), root if number % 2 else None)

    async with running() as agent:
        assert await agent.texts_up_to(last) == ["root", *map(str, range(14))]


async def test_a_handled_message_is_not_delivered_again_after_a_restart(chat, host, running):
    async with running() as agent:
        room = await chat.room("ann")
        await agent.reads(await chat.say("ann", room, "handled"))
    host.deliveries.clear()

    async with running() as agent:
        assert await agent.texts_up_to(await chat.say("ann", room, "new")) == ["new"]


async def test_a_message_that_could_not_be_committed_is_delivered_again(
    chat, agent, room, monkeypatch, caplog
):
    async def disk_full(*_):
        raise StorageError("disk full")

    with monkeypatch.context() as patch:
        patch.setattr(agent.host, "accept", disk_full)
        message = await chat.say("ann", room, "keep me")
        await until(lambda: agent.listener.problem == "disk full")
    assert await agent.texts_up_to(message) == ["keep me"]
    assert "disk full" in caplog.text and "Traceback" not in caplog.text


async def test_nothing_is_dropped_when_the_clock_is_ten_minutes_ahead(chat, running, monkeypatch):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 600)
    async with running() as agent:
        room = await chat.room("ann")
        assert await agent.texts_up_to(await chat.say("ann", room, "now")) == ["now"]


async def test_it_is_unhealthy_while_the_server_is_away_and_then_catches_up(chat, agent, room):
    async with chat.cut_off():
        await until(lambda: agent.listener.problem)
        root = await chat.say("ann", room, "one")
        last = await chat.say("bob", room, "two", root)
    assert await agent.texts_up_to(last) == ["one", "two"]
    await agent.healthy()


async def test_a_connection_that_stays_open_and_says_nothing_is_noticed(chat, agent, room, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(homeserver, "SILENCE_SECONDS", 0.3)
        await agent.reads(await chat.say("ann", room, "one"))
        chat.proxy.silent = True
        last = await chat.say("ann", room, "two")
        await until(lambda: agent.listener.problem)
    chat.proxy.silent = False
    assert await agent.texts_up_to(last) == ["one", "two"]


async def test_invited_while_down_it_reads_what_followed_the_invitation(chat, running):
    async with running():
        room = await chat.create("ann", [])
    await chat.say("ann", room, "before the invitation")
    await chat.users["ann"].request("POST", f"/rooms/{room}/invite", {"user_id": chat.reference("helper")})
    last = await chat.say("ann", room, "after it")

    async with running() as agent:
        assert await agent.texts_up_to(last) == ["after it"]


async def test_an_invitation_it_could_not_answer_survives_a_restart(chat, host, running):
    async with running():
        with chat.refusing_posts():
            room = await chat.dm("ann")
            await until(lambda: room in host.noted.get("invitations", ""))
            message = await chat.say("ann", room, "hello")
            assert await chat.joined(room) == {"ann"}
    async with running() as agent:
        assert (await agent.reads(message)).direct


async def test_reading_a_message_in_a_known_room_costs_no_request(chat, agent, room):
    root = await chat.say("ann", room, "@helper one")
    await agent.reads(root)
    chat.proxy.paths.clear()
    await agent.reads(await chat.say("ann", room, "@helper two"))
    await agent.reads(await chat.say("ann", room, "three", root))
    assert set(chat.proxy.paths) == {"/_matrix/client/v3/sync"}
