import pytest

from adapters.interface import Place
from adapters.posts import Post
from tests.host import RecordingHost
from tests.waiting import until


async def membership(chat, room):
    state = f"/rooms/{room}/state/m.room.member/{chat.reference('helper')}"
    return (await chat.owners[room].request("GET", state))["membership"]


async def test_an_outsiders_invitation_is_declined(chat, agent):
    room = await chat.create("gus", ["helper"])

    async def declined():
        return await membership(chat, room) == "leave"

    await until(declined)
    assert not agent.host.deliveries


async def test_without_members_only_the_listed_people_count(chat, host, running):
    host.people = [chat.reference("ann")]
    async with running(members=[]) as agent:
        room = await chat.room("ann", "bob", "robo")
        for person in ("ann", "bob", "robo"):
            await chat.say(person, room, "@helper hello")
        assert [message.author.standing for message in await agent.events(3)] == ["member", "guest", "bot"]


async def test_another_agents_posts_are_a_bots_and_its_edits_are_not_even_stored(chat, running, tmp_path):
    async with running() as helper, running("scout", RecordingHost(tmp_path, "scout")) as scout:
        room = await chat.room("ann", agents=("helper", "scout"))
        theirs = await scout.show(room, Post("answer", text="Ask the helper", notify=(helper.me,)))
        [page] = scout.writer.render("key", Post("answer", text="Ask again"))
        await scout.writer.edit(Place(room), theirs, "mark", page)
        await helper.reads(await chat.say("ann", room, "hello"))
        assert [message.author.standing for message in await helper.events(2)] == ["bot", "member"]


async def test_an_ordinary_room_of_two_is_not_a_dm(chat, agent):
    room = await chat.room("ann")
    assert not (await agent.reads(await chat.say("ann", room, "hello"))).direct
    assert await agent.directory.dm(chat.reference("ann")) != room


async def test_a_dm_that_gains_a_member_is_a_dm_no_more(chat, agent):
    room = await chat.dm("ann")
    assert (await agent.reads(await chat.say("ann", room, "just us"))).direct
    await chat.users["ann"].request("POST", f"/rooms/{room}/invite", {"user_id": chat.reference("bob")})
    assert not (await agent.reads(await chat.say("ann", room, "and Bob"))).direct
    assert await agent.directory.dm(chat.reference("ann")) != room


@pytest.mark.parametrize(("version", "names_a_server"), [("10", True), ("12", False)])
async def test_room_ids_are_kept_as_they_are(chat, agent, version, names_a_server):
    room = await chat.create("ann", ["helper"], room_version=version)
    assert (":" in room, room != room.lower()) == (names_a_server, True)
    message = await chat.say("ann", room, "oops")
    assert (await agent.reads(message)).room == await agent.directory.room(room) == room
    assert await agent.directory.link(room, message) == f"https://matrix.to/#/{room}/{message}?via=localhost"
    await chat.delete("ann", room, message)
    assert (await agent.events(2))[1].id == message


@pytest.mark.parametrize("preset", ["public_chat", "private_chat"])
async def test_it_follows_a_room_that_a_member_upgrades(chat, agent, preset):
    ann = chat.users["ann"]
    old = await chat.create("ann", ["helper"], room_version="10", preset=preset, name="Ops")
    await agent.reads(await chat.say("ann", old, "in the old room"))
    new = (await ann.request("POST", f"/rooms/{old}/upgrade", {"new_version": "12"}))["replacement_room"]
    if preset == "private_chat":
        await ann.request("POST", f"/rooms/{new}/invite", {"user_id": agent.me.id})

    last = await chat.say("ann", new, "in the new room")
    assert await agent.texts_up_to(last) == ["in the old room", "in the new room"]
    assert await agent.directory.room(old) == await agent.directory.room("ops") == new


async def test_a_room_is_found_by_alias_or_by_a_name_that_only_it_has(chat, agent):
    ops = await chat.create("ann", ["helper"], name="Ops", room_alias_name=chat.team)
    await agent.reads(await chat.say("ann", ops, "hello"))
    for reference in (f"#{chat.team}:localhost", "#ops", "OPS"):
        assert await agent.directory.room(reference) == ops
    for reference in ("#nowhere:localhost", "!nowhere", "sales", ""):
        assert await agent.directory.room(reference) is None

    await agent.reads(await chat.say("ann", await chat.create("ann", ["helper"], name="ops"), "hello"))
    assert await agent.directory.room("ops") is None


async def test_a_room_is_public_if_anyone_can_join_it_or_read_it(chat, agent, room):
    async def public_with(kind, **content):
        await chat.users["ann"].request("PUT", f"/rooms/{room}/state/m.room.{kind}", content)
        return await agent.directory.is_public(room)

    assert not await agent.directory.is_public(room)
    assert await public_with("join_rules", join_rule="public")
    assert await public_with("join_rules", join_rule="restricted", allow=[]) is None
    assert await public_with("join_rules", join_rule="knock") is False
    assert await public_with("history_visibility", history_visibility="world_readable")


async def test_people_are_found_by_id_username_or_display_name(chat, agent, room):
    bob = await agent.directory.person(chat.reference("bob"))
    for name in (bob.id, chat.users["bob"].localpart, "BOB", "@Bob"):
        assert await agent.directory.named(room, name) == [bob]
    assert await agent.directory.named(room, "Ada") == []
    assert await agent.directory.person("@nobody:localhost") is None
    assert await agent.directory.members(room) == set(map(chat.reference, ("ann", "bob", "helper")))


async def test_history_ends_before_a_message_and_keeps_threads_apart(chat, agent, room):
    root = await chat.say("ann", room, "root")
    replies = [await chat.say("bob", room, f"reply {number}", root) for number in range(4)]
    await chat.say("ann", room, "other")
    last = await chat.say("ann", room, "last")

    async def texts(thread, before, limit):
        return [message.text for message in await agent.directory.history(Place(room, thread), before, limit)]

    assert await texts(root, replies[3], 2) == ["root", "reply 1", "reply 2"]
    assert await texts(root, replies[0], 2) == await texts(root, None, 0) == ["root"]
    assert await texts(None, last, 20) == ["root", "other"]
    assert await texts(None, None, 1) == ["last"]
