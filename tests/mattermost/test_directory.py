from adapters.interface import Place
from adapters.posts import Post


async def history(agent, place, before, limit):
    return [message.text for message in await agent.directory.history(place, before, limit)]


async def test_a_rooms_history_is_its_top_level_as_it_reads_now(chat, agent, room):
    said = [await chat.say("ann", room, text) for text in ("old", "tpyo", "oops")]
    await chat.edit("ann", room, said[1], "typo")
    await chat.delete("ann", room, said[2])
    await chat.say("bob", room, "a reply", thread=said[0])
    await agent.show(room, Post("answer", text="Ask @ann"))
    asked = await chat.say("ann", room, "@helper now")
    assert await history(agent, Place(room), asked, 2) == ["typo", "Ask @ann"]
    assert await history(agent, Place(room), None, 20) == ["old", "typo", "Ask @ann", "@helper now"]


async def test_a_long_threads_history_starts_with_its_root(chat, agent, room):
    root = await chat.say("ann", room, "root")
    replies = [await chat.say("bob", room, str(number), thread=root) for number in range(450)]
    assert await history(agent, Place(room, root), replies[-1], 2) == ["root", "447", "448"]
    assert await history(agent, Place(room, root), None, 0) == ["root"]


async def test_a_thread_cannot_be_read_through_another_room(chat, agent, room):
    secret = await chat.say("bob", await chat.dm("bob"), "the code word")
    assert await history(agent, Place(room, secret), None, 20) == []


async def test_a_large_rooms_members_are_all_known_by_id_and_name(chat, agent, room):
    crowd = {chat.site.add_user(f"user{number}") for number in range(450)}
    chat.site.members[room] |= crowd
    assert await agent.directory.members(room) == chat.site.members[room]
    chat.site.update_user(last := max(crowd), first_name="Zoë", last_name="Day")
    for name in (last, "@" + chat.site.users[last]["username"].upper(), "zoë day"):
        assert [person.id for person in await agent.directory.named(room, name)] == [last]
    assert await agent.directory.named(room, "ada") == []


async def test_only_an_open_channel_is_public(chat, agent, room):
    private = chat.site.add_channel("secret", [agent.me.id], "P")
    rooms = room, private, await agent.directory.dm(chat.ids["ann"])
    assert [await agent.directory.is_public(each) for each in rooms] == [True, False, False]
    assert rooms[2] == await chat.dm("ann")


async def test_a_room_given_by_name_is_resolved_or_unknown(chat, agent):
    room = chat.site.add_channel("on-call", [agent.me.id])
    chat.site.add_channel("elsewhere", [])
    for reference in (room, "on-call", "~on-call", "#On-Call", "acme/on-call"):
        assert await agent.directory.room(reference) == room
    chat.site.add_channel("on-call", [agent.me.id])
    for reference in ("elsewhere", "other/on-call", "", "on-call"):
        assert await agent.directory.room(reference) is None


async def test_a_reused_username_inherits_nothing(chat, running, host):
    host.people = ["ann"]
    async with running():
        pass
    chat.site.rename(chat.ids["ann"], "anna")
    chat.site.rename(chat.ids["bob"], "ann")
    async with running() as agent:
        assert (await agent.directory.person("ann")).id == chat.ids["ann"]


async def test_the_deactivated_are_guests_and_strangers_are_nobody(chat, agent):
    chat.site.update_user(chat.ids["bob"], delete_at=1)
    assert (await agent.directory.person(chat.ids["bob"])).standing == "guest"
    for reference in ("x" * 26, "ann", "../users/me", ""):
        assert await agent.directory.person(reference) is None
