"""The same conversation in a plain room and in an encrypted one."""

import pytest

from adapters.errors import Gone, Refused, Unavailable
from adapters.events import Click, Deleted
from adapters.interface import Place
from adapters.posts import Post

pytestmark = pytest.mark.parametrize("encrypted", [False, True], ids=["plain", "encrypted"])


async def test_a_mention_is_answered_in_its_thread_and_a_reaction_is_a_click(chat, agent, room):
    root = await chat.say("ann", room, "@helper ask @bob about **this**")
    asked = await agent.reads(root)
    assert asked.text == "@helper ask @Bob about **this**"
    assert asked.mentions == (agent.me.id, chat.reference("bob"))
    assert (asked.author.name, asked.author.standing, asked.thread) == ("Ann", "member", None)

    card = Post("card", title="Restart?", notify=(asked.author,), buttons=("approve", "reject"))
    message = await agent.show(room, card, root, key="card/1")
    offered = await agent.writer.react(room, message, "✅")
    assert await agent.writer.react(room, message, "✅") == offered
    _, seen = await chat.messages(room)
    assert (seen.thread, seen.notified, seen.buttons) == (root, {"ann"}, {"Approve"})

    await chat.click("ann", room, message, "Approve")
    _, click = await agent.events(2)
    assert click == Click(room, root, "card/1", asked.author, "approve", route="reaction")

    [decided] = agent.writer.render("card/1", Post("card", title="Approved", notify=(asked.author,)))
    await agent.writer.edit(Place(room, root), message, "mark", decided)
    await agent.writer.unreact(room, message, offered)
    _, seen = await chat.messages(room)
    assert (seen.text, seen.buttons, seen.edits) == ("Approved\nAnn", set(), 1)

    await chat.click("bob", room, message, "Reject")
    *_, late = await agent.events(3)
    assert (late.key, late.person.name, late.control) == ("card/1", "Bob", "reject")


async def test_edits_say_whom_they_added_and_history_reads_as_it_does_now(chat, agent, room):
    root = await chat.say("ann", room, "@bob look")
    await chat.edit("ann", room, root, "@bob @helper look")
    await chat.edit("ann", room, root, "@bob @helper look here")
    wrong = await chat.say("ann", room, "wrong room", root)
    await agent.reads(wrong)
    await chat.delete("ann", room, wrong)
    await agent.show(room, Post("answer", text="Looked."), root)

    _, first, second, _, deleted = await agent.events(5)
    assert (first.message.id, first.added, second.added) == (root, (agent.me.id,), ())
    assert deleted == Deleted(room, wrong)
    history = await agent.directory.history(Place(room, root), None, 20)
    assert [(message.author.standing, message.text) for message in history] == [
        ("member", "@Bob @helper look here"),
        ("bot", "Looked."),
    ]


async def test_files_go_both_ways(chat, agent, room, encrypted):
    root = await chat.say("ann", room, "@helper read this", files={"notes.txt": b"secret plan"})
    asked = await agent.reads(root)
    [attachment] = asked.attachments
    assert (asked.text, attachment.name) == ("@helper read this", "notes.txt")
    assert await agent.directory.download(attachment, 11) == b"secret plan"
    with pytest.raises(Refused, match="larger than 10 bytes"):
        await agent.directory.download(attachment, 10)

    await agent.writer.upload(Place(room, root), "upload", "résumé 1.md", b"# Summary")
    _, seen = await chat.messages(room)
    assert (seen.files, seen.thread) == ({"résumé 1.md": b"# Summary"}, root)
    assert (await agent.writer.find(Place(room, root), "upload")).id == seen.id
    assert ("résumé" in str(await chat.users["ann"].events(room))) is not encrypted


async def test_a_post_whose_receipt_was_lost_is_found_and_never_doubled(chat, agent, room):
    root = await chat.say("ann", room, "@helper go")
    for mark, thread in [("task/1 in thread", root), ("task/2 on top", None)]:
        assert await agent.writer.find(Place(room, thread), mark) is None
        chat.lose_next_receipt()
        with pytest.raises(Unavailable):
            await agent.show(room, Post("answer", text=mark), thread, mark=mark)
        found = await agent.writer.find(Place(room, thread), mark)
        assert await agent.show(room, Post("answer", text=mark), thread, mark=mark) == found.id
    assert [seen.text for seen in await chat.messages(room)][1:] == ["task/1 in thread", "task/2 on top"]


async def test_the_fullest_page_can_be_posted_edited_deleted_and_posted_again(chat, agent, room):
    page, *_ = agent.writer.render("key", Post("answer", text='語"<& ' * 3000))
    message = await agent.writer.post(Place(room), "mark", page)
    await agent.writer.edit(Place(room), message, "mark", page)
    await agent.writer.delete(room, message)
    with pytest.raises(Gone):
        await agent.writer.edit(Place(room), message, "mark", page)

    again = await agent.writer.post(Place(room), "mark", page)
    assert [seen.id for seen in await chat.messages(room)] == [again]


async def test_a_dm_is_direct_whoever_opens_it(chat, agent, encrypted):
    from_ann = await chat.dm("ann")
    hello = await agent.reads(await chat.say("ann", from_ann, "hello, before you joined"))
    assert (hello.text, hello.direct) == ("hello, before you joined", True)
    assert await agent.directory.dm(chat.reference("ann")) == from_ann

    to_bob = await agent.directory.dm(chat.reference("bob"))
    await agent.show(to_bob, Post("answer", text="Your report"))
    assert [seen.text for seen in await chat.dms("bob")] == ["Your report"]
    assert (await agent.reads(await chat.say("bob", to_bob, "thanks"))).direct
    assert await agent.directory.dm(chat.reference("bob")) == to_bob
    assert ("Your report" in str(await chat.users["bob"].events(to_bob))) is not encrypted


async def test_malformed_events_mean_nothing_and_the_stream_goes_on(chat, agent, room):
    await chat.garble(room)
    assert await agent.texts_up_to(await chat.say("ann", room, "still here")) == ["still here"]
