import pytest

from adapters.errors import Gone, RateLimited, Refused, Unavailable
from adapters.interface import Found, Place
from adapters.posts import SHORTCODES, Post

ANSWER = Post("answer", text="Done.")


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_post_whose_receipt_was_lost_is_found_under_later_ones(chat, agent, room, in_thread):
    root = await chat.say("ann", room, "@helper go") if in_thread else None
    chat.lose_next_receipt()
    with pytest.raises(Unavailable):
        await agent.show(room, ANSWER, root)
    [post] = [row for row in chat.site.rows[room] if row["user_id"] == agent.me.id]
    for _ in range(250):
        chat.site.create_post(chat.ids["bob"], {"channel_id": room, "root_id": root, "props": post["props"]})
    assert await agent.writer.find(Place(room, root), "key") == Found(post["id"], post["create_at"])
    assert await agent.writer.find(Place(room, root), "other") is None


async def test_a_post_sent_again_at_once_appears_once(chat, agent, room):
    assert await agent.show(room, ANSWER) == await agent.show(room, ANSWER)
    assert len(await chat.messages(room)) == 1


@pytest.mark.parametrize("status", [404, 502])
async def test_a_search_that_a_proxy_fails_is_not_taken_for_absence(chat, agent, room, status):
    chat.server.failing["channel_posts"] = status
    with pytest.raises(Unavailable):
        await agent.writer.find(Place(room), "key")


async def test_an_edit_keeps_the_mark_and_takes_the_buttons_away(chat, agent, room):
    message = await agent.show(room, Post("progress", text="Looking", buttons=("stop",), status="Working"))
    assert chat.seen(message).buttons == {"Stop"}
    await agent.change(room, message, ANSWER)
    assert (chat.seen(message).text, chat.seen(message).buttons) == ("Done.", set())
    assert (await agent.writer.find(Place(room), "key")).id == message


async def test_only_notify_pings_and_it_follows_a_changed_username(chat, agent, room):
    ann = await agent.directory.person(chat.ids["ann"])
    chat.site.rename(ann.id, "anna")
    await chat.say("ann", room, "new name")
    await agent.events(1)
    message = await agent.show(room, Post("answer", text="@bob @channel\n```", notify=(ann,)))
    assert chat.seen(message).notified == {"anna"}


@pytest.mark.parametrize(("version", "quiet"), [("11.10.0", True), ("11.9.3", False), ("9.11.0", False)])
async def test_only_progress_that_will_not_become_the_answer_is_silent(chat, running, version, quiet):
    chat.site.version = version
    async with running() as agent:
        room = await chat.dm("ann")
        for post in (ANSWER, Post("notice", text="Paused."), Post("card", "Question"), Post("progress")):
            await agent.show(room, post)
        await agent.writer.upload(Place(room), "mark", "report.csv", b"a,b")
        passing = await agent.show(room, Post("progress", text="Still working", passing=True))
        assert chat.site.silent == ({passing} if quiet else set())


async def test_a_long_answer_continues_within_an_old_servers_limit(chat, running, room):
    chat.site.max_post_size = 4000
    lines = [f"Line {number} for @here." for number in range(600)]
    async with running() as agent:
        pages = agent.writer.render("key", Post("answer", text="\n\n".join(lines), buttons=("stop",)))
        for number, page in enumerate(pages):
            await agent.writer.post(Place(room), f"key:{number}", page)
    seen = await chat.messages(room)
    assert [line for message in seen for line in message.text.splitlines()] == lines
    assert [message.buttons for message in seen] == [*[set()] * (len(seen) - 1), {"Stop"}]


async def test_a_file_goes_into_the_thread_and_can_be_found(chat, agent, room):
    place = Place(room, await chat.say("ann", room, "@helper report"))
    await agent.writer.upload(place, "file", "résumé.md", b"# Report")
    seen = chat.seen((await agent.writer.find(place, "file")).id)
    assert (seen.thread, seen.files) == (place.thread, {"résumé.md": b"# Report"})
    chat.site.max_file_size = 1
    with pytest.raises(Refused):
        await agent.writer.upload(place, "large", "large.md", b"# Report")


async def test_every_reaction_can_be_added_twice_and_removed(chat, agent, room):
    message = await chat.say("ann", room, "@helper go")
    added = [await agent.writer.react(room, message, emoji) for emoji in [*SHORTCODES, "👀"]]
    assert chat.seen(message).reactions == set(SHORTCODES)
    for reaction in added:
        await agent.writer.unreact(room, message, reaction)
    assert chat.seen(message).reactions == set()


async def test_a_deleted_message_is_gone_for_every_purpose(agent, room):
    message = await agent.show(room, ANSWER)
    for _ in range(2):
        await agent.writer.delete(room, message)
    with pytest.raises(Gone):
        await agent.change(room, message, ANSWER)
    with pytest.raises(Gone):
        await agent.show(room, ANSWER, thread=message, key="reply")


async def test_a_message_past_the_edit_time_limit_is_gone(chat, agent, room):
    message = await agent.show(room, ANSWER)
    chat.site.edit_time_limit, chat.site.skew = 300, 301_000
    with pytest.raises(Gone):
        await agent.change(room, message, ANSWER)


async def test_a_room_the_agent_was_put_out_of_refuses(chat, agent, room):
    await chat.remove(room)
    with pytest.raises(Refused) as raised:
        await agent.show(room, ANSWER)
    assert not isinstance(raised.value, Gone)


async def test_an_outage_and_a_rate_limit_are_raised_and_not_retried(chat, agent, room):
    with chat.refusing_posts(), pytest.raises(Unavailable):
        await agent.show(room, ANSWER)
    chat.server.failing["create_post"] = 429
    with pytest.raises(RateLimited) as raised:
        await agent.show(room, ANSWER)
    assert (raised.value.retry_after, chat.server.requests["create_post"]) == (1, 2)
