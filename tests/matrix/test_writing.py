import pytest

from adapters.errors import RateLimited, Refused, Unavailable
from adapters.interface import Place
from adapters.posts import Post


async def test_in_a_dm_only_a_post_that_names_someone_makes_a_sound(chat, agent):
    room = await chat.dm("ann")
    ann = (await agent.reads(await chat.say("ann", room, "hello"))).author
    for kind in ("progress", "notice", "answer", "card"):
        await agent.show(room, Post(kind, text="Ann, @room"))
    loud = await agent.show(room, Post("answer", text="Done", notify=(ann,)))
    [page] = agent.writer.render("key", Post("answer", text="Done, really", notify=(ann,)))
    await agent.writer.edit(Place(room), loud, "mark", page)

    notifications = (await chat.users["ann"].request("GET", "/notifications"))["notifications"]
    assert [notification["event"]["event_id"] for notification in notifications] == [loud]


async def test_a_rate_limit_is_raised_with_its_delay_and_nothing_is_posted(chat, agent, room):
    await chat.limit_rate("helper", per_second=1, burst=1)
    posted = 0
    with pytest.raises(RateLimited) as raised:
        while posted < 50:
            await agent.show(room, Post("answer", text="again"))
            posted += 1
    assert 0 < raised.value.retry_after <= 1
    assert len(await chat.messages(room)) == posted
    assert not agent.writer.limit("post", room).certain

    await chat.limit_rate("helper", per_second=0, burst=0)
    for _ in range(3):
        await agent.show(room, Post("answer", text="lifted"))


async def test_a_server_that_is_down_is_worth_another_try(chat, agent, room):
    with chat.refusing_posts(), pytest.raises(Unavailable, match="503"):
        await agent.show(room, Post("answer", text="later"), mark="mark")
    for wait in ("null", "-1"):
        chat.proxy.refusal = {"status": 429, "text": f'{{"retry_after_ms": {wait}}}'}
        with chat.refusing_posts(), pytest.raises(RateLimited, match="for 5 s"):
            await agent.show(room, Post("answer", text="later"), mark="mark")
    await agent.show(room, Post("answer", text="later"), mark="mark")
    assert [seen.text for seen in await chat.messages(room)] == ["later"]


async def test_a_room_it_was_put_out_of_refuses_it(chat, agent, room):
    message = await agent.show(room, Post("progress", text="Working"))
    await chat.remove(room)
    with pytest.raises(Refused):
        await agent.show(room, Post("answer", text="Done"))
    with pytest.raises(Refused):
        await agent.writer.react(room, message, "🏁")


async def test_a_file_over_the_homeservers_limit_is_refused(agent, room):
    with pytest.raises(Refused, match="larger"):
        await agent.writer.upload(Place(room), "mark", "big.bin", bytes(11 * 2**20))
